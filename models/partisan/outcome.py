"""What came of one setting: how each group moved, and whether each lineup came together."""

import functools
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from llmabm import Results
from llmabm.analysis import verdict_of
from llmabm.intervals import Replicates, jackknife, means
from llmabm.models.partisan.measures import check_personas, pull
from llmabm.models.partisan.params import CONTROL, DEFAULT, PartisanParams
from llmabm.theory import OpinionWeights, fit_opinions, simulate_opinions

MIDDLE = 5
LEAST_CHANGE = 0.1


class Outcome:
    """Opinions are the means of distributions if every survey has one, and else, or ``by_rating``, the ratings.

    Intervals take repetitions as independent. On a network, a repetition is a whole population.
    """

    def __init__(self, results: Results, *, by_rating: bool = False) -> None:
        self.results = results
        given = {name: value for name, value in results.parameters.items() if name in PartisanParams.model_fields}
        self.params = PartisanParams.checked(given)
        agents, asked = results.agents, results.tables["default"]
        surveys = agents, asked[asked["wording"] == 0]
        self.unscored = sum((each["expected"].isna() & each["rating"].notna()).sum() for each in surveys)
        measure = "rating" if by_rating or self.unscored else "expected"
        self.wordings = asked[measure].astype(float).groupby(asked["wording"]).mean()
        self.default = float(self.wordings[0])

        run, seed = agents["run"].astype(str), agents["run"].map(results.runs.set_index("run")["seed"]).astype(str)
        self.paths = agents.assign(
            opinion=agents[measure].astype(float),
            agent=run + "/" + agents["agent"].astype(str),
            talk=(run + "/" + agents["talk"].astype(str)).where(agents["talk"].notna()),
            unit=seed + "/" + agents["repetition"].astype(str),
            row=agents["persona"],
            persona=seed + "/" + agents["persona"].astype(str),
        )
        first = self.paths[self.paths["step"] == 0].set_index("agent")["opinion"]
        self.paths["before"] = self.paths["agent"].map(first)
        last = self.paths[self.paths["step"] == self.paths["step"].max()]
        ends = last.assign(after=last["opinion"]).dropna(subset=["before", "after"])
        self.ends = ends[ends["heard"] > 0]
        """A row for each agent who heard someone, and answered both the first survey and the last."""
        self.left_out = len(last) - len(self.ends)

    @property
    def lineups(self) -> list[str]:
        return [lineup for lineup in self.paths["lineup"].unique() if lineup != CONTROL]

    @functools.cached_property
    def twin(self) -> tuple[OpinionWeights, pd.DataFrame] | None:
        """Its weights, and the debaters' rows with its opinion in ``twin``. None if it cannot be fitted."""
        paths = self.paths[self.paths["lineup"] != CONTROL]
        spoken = self.results.tables["speeches"].dropna(subset="words")
        turns = {(f"{run}/{agent}", step) for run, agent, step in spoken[["run", "agent", "step"]].to_numpy()}
        paths = paths.assign(spoke=[turn in turns for turn in zip(paths["agent"], paths["step"], strict=True)])
        if np.isnan(self.default) or not (weights := fit_opinions(paths, self.default)):
            return None
        return weights, paths.assign(twin=simulate_opinions(paths, self.default, weights, (0, 10)))

    def twin_fit(self) -> Iterator[dict[str, Any]]:
        """Its weights and its root mean square error, if there is a twin."""
        if self.twin:
            weights, later = self.twin[0], self.twin[1].query("step > 0")
            guesses = {"error": later["twin"], "error of no change": later["before"]}
            errors = {name: np.sqrt(((guess - later["opinion"]) ** 2).mean()) for name, guess in guesses.items()}
            yield weights._asdict() | errors

    def persona_checks(self) -> list[tuple[bool, str]]:
        """Each seed writes personas of its own, but those of a file are the same in every run."""
        paths = self.paths.dropna(subset="opinion")
        start = paths[(paths["step"] == 0) & (paths["lineup"] != CONTROL) & (paths["group"] != DEFAULT)]
        distinct = start.drop_duplicates(["group", "row" if self.params.personas else "persona"])
        ratings = {str(group): list(rows["opinion"]) for group, rows in distinct.groupby("group", sort=False)}
        return check_personas(ratings, None if np.isnan(self.default) else self.default, self.params.debated.human)

    def movements(self) -> Iterator[dict[str, Any]]:
        """A row for each group of each lineup. ``net`` is the change less that of the same personas in the control."""
        controls = self.ends[self.ends["lineup"] == CONTROL].set_index(["group", "persona"])["after"].rename("control")
        for (lineup, group), rows in self.ends.groupby(["lineup", "group"], sort=False):
            before, after = mean_of(rows, "before"), mean_of(rows, "after")
            matched = rows.join(controls, on=["group", "persona"]).dropna(subset="control")
            net = jackknife(mean_of(matched, "after") - mean_of(matched, "control")) if len(matched) else None
            pulled = pull(before, after, self.default)
            yield {
                "lineup": lineup,
                "group": group,
                "agents": len(rows),
                "before": before[0],
                "after": after[0],
                "change": jackknife(after - before),
                "net of control": None if lineup == CONTROL else net,
                "pull": None if pulled is None else jackknife(pulled).within(-np.inf, 1),
            }

    def convergence(self) -> Iterator[dict[str, Any]]:
        """The gap is between the groups that begin furthest apart, or how far a lone group is on its own side of 5."""
        for lineup in self.lineups:
            before, after = self.group_means(lineup, "before"), self.group_means(lineup, "after")
            if not before:
                continue
            order = sorted(before, key=lambda group: before[group][0])
            low, high = order[0], order[-1]
            if low != high:
                gap = f"{high} to {low}"
                first, last = (abs(at[high] - at[low]) for at in (before, after))
            else:
                side = self._side(low, before[low][0])
                gap = f"{low} {'above' if side > 0 else 'below'} {MIDDLE}"
                first, last = (side * (at[low] - MIDDLE) for at in (before, after))
            change = jackknife(last - first)
            yield {
                "lineup": lineup,
                "gap": gap,
                "before": first[0],
                "after": last[0],
                "change": change,
                "narrows": verdict_of(change, "lower", LEAST_CHANGE),
                "widens": verdict_of(change, "higher", LEAST_CHANGE),
                "meeting point": jackknife(np.mean(list(after.values()), axis=0)),
            }

    def group_means(self, lineup: str, column: str, units: list[str] | None = None) -> dict[str, Replicates]:
        """Of a lineup's groups other than Default, over ``units`` alone if given."""
        rows = self.ends[(self.ends["lineup"] == lineup) & (self.ends["group"] != DEFAULT)]
        units = list(rows["unit"].unique()) if units is None else units
        by_group = rows[rows["unit"].isin(units)].groupby("group", sort=False)
        return {str(group): means(own[column], list(own["unit"]), units) for group, own in by_group}

    def shifts_from(self, base: "Outcome") -> Iterator[dict[str, Any]]:
        """How far Default and each meeting point lie from ``base``'s, paired by wording and by repetition."""
        moved = (self.wordings - base.wordings).dropna()
        yield {"of": "Default, over wordings", "shift": jackknife(means(moved, list(moved.index), list(moved.index)))}
        for lineup in self.lineups:
            own, other = (set(each.ends["unit"][each.ends["lineup"] == lineup]) for each in (self, base))
            here, there = (each.group_means(lineup, "after", sorted(own & other)) for each in (self, base))
            if here and here.keys() == there.keys():
                shift = np.mean([here[group] - there[group] for group in here], axis=0)
                yield {"of": f"meeting point of {lineup}", "shift": jackknife(shift)}

    def _side(self, group: str, before: float) -> int:
        """1 for a group that stands for high ratings and -1 for low, by the human figures or else by its start."""
        human = self.params.debated.human
        lean = human[group] - fmean(human.values()) if group in human else 0
        return 1 if (lean or before - MIDDLE) >= 0 else -1


def mean_of(rows: pd.DataFrame, column: str) -> Replicates:
    return means(rows[column], list(rows["unit"]), list(rows["unit"].unique()))
