"""One condition's readers, pooled over seeds, as curves with their jackknife replicates."""

import functools

import pandas as pd

from llmabm import Results
from llmabm.analysis import column_means
from llmabm.models.news.polls import SHARES


class Outcome:
    """Readers are the independent units. All seeds of a sweep have the same ones.

    On a network they hear each other, so there are no replicates, and no intervals.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self.people = results.tables["people"].drop_duplicates("respondent").set_index("respondent")
        self.years = sorted(map(int, results.model["year"].unique()))
        polls = results.tables["polls"]
        polls = polls[(polls["run"] == results.runs["run"].iloc[0]) & polls["year"].isin(self.years)]
        figures = polls.melt(["is_truth", "pollster", "year", "group"], list(SHARES), "share", "human")
        self.figures = figures.dropna(subset="human").astype({"human": float, "is_truth": bool})
        """Every human figure for these years, a row a share."""

    def truth(self, share: str) -> "pd.Series[float]":
        own = self.figures[self.figures["is_truth"] & (self.figures["share"] == share)]
        return pd.Series(own["human"].to_numpy(dtype=float), own["year"]).sort_index()

    def curve(self, column: str, members: pd.DataFrame | None = None) -> pd.DataFrame:
        """A column for each year. The first row is of all ``members``, and each other leaves one of them out."""
        return self.mean(self._answers[column].unstack().reindex(columns=self.years), members)

    def mean(self, values: pd.DataFrame, members: pd.DataFrame | None = None) -> pd.DataFrame:
        """Replicates of each column's weighted mean. ``members`` are rows of ``people``, and by default all."""
        weights = (self.people if members is None else members)["weight"]
        replicates = pd.DataFrame(column_means(values.reindex(weights.index), weights), columns=values.columns)
        return replicates.iloc[:1] if self.results.parameters.get("network") else replicates

    def gaps(self, shares: tuple[str, ...] = SHARES, prefix: str = "") -> pd.DataFrame:
        """Replicates of the readers' share less the real one, with a column for each figure that both have."""
        gaps = pd.concat([self.curve(prefix + share) - self.truth(share) for share in shares], axis=1).astype(float)
        return gaps.loc[:, gaps.iloc[0].notna().to_numpy()]

    @functools.cached_property
    def readings(self) -> pd.DataFrame:
        """With each run's seed, and whether the intervention changed the item."""
        tables, keys = self.results.tables, ["run", "year", "item"]
        articles = tables["articles"].assign(changed=tables["articles"]["text"] != tables["articles"]["as_read"])
        readings = tables["readings"].astype({"impression": float, "valence": float})
        return readings.merge(articles[[*keys, "changed"]], on=keys).merge(self.results.runs[["run", "seed"]], on="run")

    @functools.cached_property
    def _answers(self) -> pd.DataFrame:
        columns = [prefix + share for prefix in ("", "control_") for share in SHARES]
        agents = self.results.agents.astype(dict.fromkeys(columns, float) | {"respondent": str})
        return agents.groupby(["respondent", "year"])[columns].mean()
