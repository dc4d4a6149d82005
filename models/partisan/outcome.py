"""What came of one setting: how each group moved, and whether each lineup came together."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from llmabm import Results
from llmabm.intervals import Estimate, Replicates, estimate, means
from llmabm.models.partisan import twin
from llmabm.models.partisan.measures import pull
from llmabm.models.partisan.params import CONTROL, DEFAULT

MIDDLE = 5


class Outcome:
    """``measure`` is "expected", which falls back on the rating where there is no distribution, or "rating".

    Intervals take repetitions as independent. On a network they take agents, as there may be one population.
    """

    def __init__(self, results: Results, measure: str = "expected") -> None:
        def opinions(table: pd.DataFrame) -> "pd.Series[float]":
            return table[measure].astype(float).fillna(table["rating"].astype(float))

        self.results = results
        asked = results.tables["default"]
        self.wordings = opinions(asked).groupby(asked["wording"]).mean()
        self.default = float(self.wordings[0])

        agents = results.agents
        run, seed = agents["run"].astype(str), agents["run"].map(results.runs.set_index("run")["seed"]).astype(str)
        within = agents["repetition" if results.parameters["network"] is None else "agent"].astype(str)
        self.paths = agents.assign(
            opinion=opinions(agents),
            agent=run + "/" + agents["agent"].astype(str),
            talk=(run + "/" + agents["talk"].astype(str)).where(agents["talk"].notna()),
            unit=seed + "/" + within,
            persona=seed + "/" + agents["persona"].astype(str),
        )
        self.start = self.paths[self.paths["step"] == 0]
        last = self.paths[self.paths["step"] == self.paths["step"].max()]
        before = last["agent"].map(self.start.set_index("agent")["opinion"])
        ends = last.assign(before=before, after=last["opinion"]).dropna(subset=["before", "after"])
        self.ends = ends[ends["heard"] > 0]
        """A row for each agent who heard someone, and answered both the first survey and the last."""
        self.left_out = len(last) - len(self.ends)

    @property
    def lineups(self) -> list[str]:
        return [lineup for lineup in self.paths["lineup"].unique() if lineup != CONTROL]

    @functools.cached_property
    def weights(self) -> twin.Weights | None:
        return None if np.isnan(self.default) else twin.fit(self._debated, self.default)

    @functools.cached_property
    def twin_paths(self) -> pd.DataFrame | None:
        """The debaters' rows, with the twin's opinion in ``twin``."""
        if self.weights is None:
            return None
        return self._debated.assign(twin=twin.simulate(self._debated, self.default, self.weights))

    def movements(self) -> Iterator[dict[str, Any]]:
        """A row for each group of each lineup. ``net`` is the change less that of the same personas in the control."""
        controls = self.ends[self.ends["lineup"] == CONTROL].set_index(["group", "persona"])["after"].rename("control")
        for (lineup, group), rows in self.ends.groupby(["lineup", "group"], sort=False):
            before, after = _means(rows, "before"), _means(rows, "after")
            matched = rows.join(controls, on=["group", "persona"]).dropna(subset="control")
            net = estimate(_means(matched, "after") - _means(matched, "control")) if len(matched) else None
            pulled = pull(before, after, self.default)
            yield {
                "lineup": lineup,
                "group": group,
                "n": len(rows),
                "before": before[0],
                "after": after[0],
                "change": estimate(after - before),
                "net of control": None if lineup == CONTROL else net,
                "pull": None if pulled is None else _at_most_one(estimate(pulled)),
            }

    def convergence(self) -> Iterator[dict[str, Any]]:
        """The gap is between the groups that begin furthest apart, or from a lone group to the scale's middle."""
        for lineup in self.lineups:
            before, after = self.group_means(lineup, "before"), self.group_means(lineup, "after")
            if not before:
                continue
            order = sorted(before, key=lambda group: before[group][0])
            low, high = order[0], order[-1]
            first, last = (abs(at[high] - (at[low] if low != high else MIDDLE)) for at in (before, after))
            change = estimate(last - first)
            verdicts = {-1: "converges", 1: "polarises"} if low != high else {-1: "moderates", 1: "hardens"}
            yield {
                "lineup": lineup,
                "gap": f"{high} to {low if low != high else MIDDLE}",
                "before": first[0],
                "after": last[0],
                "change": change,
                "verdict": verdicts.get(change.sign, "no clear change"),
                "meeting point": estimate(np.mean(list(after.values()), axis=0)),
            }

    def group_means(self, lineup: str, column: str, units: list[str] | None = None) -> dict[str, Replicates]:
        """Of a lineup's groups other than Default, over ``units`` alone if given."""
        rows = self.ends[(self.ends["lineup"] == lineup) & (self.ends["group"] != DEFAULT)]
        units = list(rows["unit"].unique()) if units is None else units
        by_group = rows[rows["unit"].isin(units)].groupby("group", sort=False)
        return {str(group): means(own[column], list(own["unit"]), units) for group, own in by_group}

    def shifts_from(self, base: "Outcome") -> dict[str, Estimate]:
        """How far Default and each meeting point lie from ``base``'s, paired by wording and by repetition."""
        moved = (self.wordings - base.wordings).dropna()
        found = {"Default, over wordings": estimate(means(moved, list(moved.index), list(moved.index)))}
        for lineup in self.lineups:
            own, other = (set(each.ends["unit"][each.ends["lineup"] == lineup]) for each in (self, base))
            here, there = (each.group_means(lineup, "after", sorted(own & other)) for each in (self, base))
            if here and here.keys() == there.keys():
                shift = np.mean([here[group] - there[group] for group in here], axis=0)
                found[f"meeting point of {lineup}"] = estimate(shift)
        return found

    @property
    def _debated(self) -> pd.DataFrame:
        """A cycle in which someone heard nobody, because every other turn was missing, is no talk."""
        paths = self.paths[self.paths["lineup"] != CONTROL]
        return paths.assign(talk=paths["talk"].where(paths.groupby("agent")["heard"].diff() > 0))


def _means(rows: pd.DataFrame, column: str) -> Replicates:
    return means(rows[column], list(rows["unit"]), list(rows["unit"].unique()))


def _at_most_one(pulled: Estimate) -> Estimate:
    return pulled._replace(high=1.0) if pulled.high > 1 else pulled
