"""What came of one setting: how each group moved, and whether each lineup came together."""

import functools
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from llmabm import Results
from llmabm.intervals import Estimate, Replicates, jackknife, means
from llmabm.models.partisan import twin
from llmabm.models.partisan.measures import pull
from llmabm.models.partisan.params import CONTROL, DEFAULT, PartisanParams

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
            net = jackknife(_means(matched, "after") - _means(matched, "control")) if len(matched) else None
            pulled = pull(before, after, self.default)
            yield {
                "lineup": lineup,
                "group": group,
                "agents": len(rows),
                "before": before[0],
                "after": after[0],
                "change": jackknife(after - before),
                "net of control": None if lineup == CONTROL else net,
                "pull": None if pulled is None else _at_most_one(jackknife(pulled)),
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
                gap, verdicts = f"{high} to {low}", {-1: "converges", 1: "polarises"}
                first, last = (abs(at[high] - at[low]) for at in (before, after))
            else:
                side = self._side(low, before[low][0])
                gap, verdicts = f"{low} {'above' if side > 0 else 'below'} {MIDDLE}", {-1: "moderates", 1: "hardens"}
                first, last = (side * (at[low] - MIDDLE) for at in (before, after))
            change = jackknife(last - first)
            sign = change.sign if abs(change.value) >= LEAST_CHANGE else 0
            yield {
                "lineup": lineup,
                "gap": gap,
                "before": first[0],
                "after": last[0],
                "change": change,
                "verdict": "too few to tell" if np.isnan(change.se) else verdicts.get(sign, "no clear change"),
                "meeting point": jackknife(np.mean(list(after.values()), axis=0)),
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
        found = {"Default, over wordings": jackknife(means(moved, list(moved.index), list(moved.index)))}
        for lineup in self.lineups:
            own, other = (set(each.ends["unit"][each.ends["lineup"] == lineup]) for each in (self, base))
            here, there = (each.group_means(lineup, "after", sorted(own & other)) for each in (self, base))
            if here and here.keys() == there.keys():
                shift = np.mean([here[group] - there[group] for group in here], axis=0)
                found[f"meeting point of {lineup}"] = jackknife(shift)
        return found

    @property
    def _debated(self) -> pd.DataFrame:
        paths = self.paths[self.paths["lineup"] != CONTROL]
        spoken = self.results.tables["speeches"].dropna(subset="words")
        turns = {(f"{run}/{agent}", step) for run, agent, step in spoken[["run", "agent", "step"]].to_numpy()}
        return paths.assign(spoke=[turn in turns for turn in zip(paths["agent"], paths["step"], strict=True)])

    def _side(self, group: str, before: float) -> int:
        """1 for a group that stands for high ratings and -1 for low, by the human figures or else by its start."""
        human = self.params.debated.human
        lean = human[group] - fmean(human.values()) if group in human else 0
        return 1 if (lean or before - MIDDLE) >= 0 else -1


def _means(rows: pd.DataFrame, column: str) -> Replicates:
    return means(rows[column], list(rows["unit"]), list(rows["unit"].unique()))


def _at_most_one(pulled: Estimate) -> Estimate:
    return pulled.within(-np.inf, 1)
