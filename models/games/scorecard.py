"""The scorecard's rows: how far play is from people's, how it moves by round, and what a treatment does to it."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from llmabm.intervals import Estimate
from llmabm.models.games import measures
from llmabm.models.games.game import Game
from llmabm.models.games.people import Figures, People, as_estimate, contrast_name

BASELINES = {"rule": "twin", "selfish": "selfish", "random": "random"}
TOO_FEW = "too few groups to tell"
UNKNOWN = Estimate(math.nan, math.nan, math.nan, math.nan)
Measured = Mapping[str, pd.DataFrame]
Row = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Cell:
    """The runs that differ only in their seeds. ``setting`` names any varied ones besides game, treatment and form."""

    game: type[Game]
    params: Any
    setting: str
    values: Measured
    baselines: Mapping[str, Measured]
    people: People | None
    quiz: pd.DataFrame

    @property
    def names(self) -> Row:
        names = {"game": self.game.name, "treatment": self.params.treatment, "form": self.params.form}
        return names | {"setting": self.setting}

    def human(self, measure: str) -> Figures | None:
        return self.people.figures.get(self.params.treatment, {}).get(measure) if self.people else None


def distances(cell: Cell) -> Iterator[Row]:
    for name in (name for name in cell.game.compared if name in cell.values):
        values, human = cell.values[name], cell.human(name)
        row: Row = {**cell.names, "measure": name, "groups": values["group"].nunique()}
        row["mean"] = measures.mean(values).within(0, 1)
        if not human:
            yield from [] if cell.people else [row | {"verdict": "no people to compare"}]
            continue
        row |= {"people": as_estimate(human.mean), "distance": measures.distance_to(values, human.shares)}
        row |= _yardsticks(human, row["groups"], len(values))
        for kind, own in cell.baselines.items():
            row[BASELINES[kind]] = measures.distance_to(own[name], human.shares).value if name in own else math.nan
        yield row | {"verdict": _likeness(row["distance"], row["limit"], row["random"], bool(human.span))}


def means(cell: Cell) -> Iterator[Row]:
    for name, values in cell.values.items():
        human, twin = cell.human(name), cell.baselines["rule"].get(name)
        mean = measures.mean(values).within(0, 1) if name in cell.game.compared else measures.mean(values)
        row = {"measure": name, "groups": values["group"].nunique(), "mean": mean}
        row["people"] = as_estimate(human.mean) if human else UNKNOWN
        yield cell.names | row | {"twin": math.nan if twin is None else float(twin["value"].mean())}


def paths(cell: Cell) -> Iterator[Row]:
    name, human = cell.game.path, cell.human(cell.game.path)
    if cell.params.rounds > 1 and name in cell.values:
        twin = measures.path(cell.baselines["rule"][name]) if name in cell.baselines["rule"] else {}
        for step, own in measures.path(cell.values[name]).items():
            people = as_estimate(human.path[step]) if human and step in human.path else UNKNOWN
            yield cell.names | {
                "measure": name,
                "round": step,
                "mean": own,
                "people": people,
                "twin": twin.get(step, UNKNOWN).value,
            }


def effects(cells: Sequence[Cell]) -> Iterator[Row]:
    by_names = {tuple(cell.names.values()): cell for cell in cells}
    for cell in cells:
        for contrast in (each for each in cell.game.contrasts if each.treatment == cell.params.treatment):
            control, name = (
                by_names.get(tuple((cell.names | {"treatment": contrast.control}).values())),
                contrast.measure,
            )
            if not control or name not in cell.values or name not in control.values:
                continue
            if cell.params.committed is not None and cell.params.committed == control.params.committed:
                continue  # The two minorities are of one size, so the treatments are the same.
            own, key = measures.effect(cell.values[name], control.values[name]), contrast_name(contrast)
            twins = [each.baselines["rule"].get(name) for each in (cell, control)]
            twin = math.nan if twins[0] is None or twins[1] is None else measures.effect(twins[0], twins[1]).value
            known, rises = (cell.people.effects, cell.people.rises) if cell.people else ({}, {})
            people = as_estimate(known[key]) if key in known else rises.get(key, UNKNOWN)
            names = {each: value for each, value in cell.names.items() if each != "treatment"}
            yield names | {"contrast": key, "effect": own, "people": people, "twin": twin, "verdict": _way(own, people)}


def disguises(cells: Sequence[Cell]) -> Iterator[Row]:
    """What the other story and stakes do to each compared measure."""
    plain = {tuple(cell.names.values()): cell for cell in cells}
    for cell in (cell for cell in cells if cell.params.form == "disguised"):
        other = plain.get(tuple((cell.names | {"form": "plain"}).values()))
        for name in cell.game.compared:
            if other and name in cell.values and name in other.values:
                names = {each: value for each, value in cell.names.items() if each != "form"}
                yield names | {
                    "measure": name,
                    "disguised less plain": measures.effect(cell.values[name], other.values[name]),
                }


def _yardsticks(human: Figures, groups: int, values: int) -> Row:
    """``limit`` is the distance that 95% of human samples of this size stay within, or half of the published range."""
    if human.span:
        return {"halves": math.nan, "this size": math.nan, "limit": (human.span[1] - human.span[0]) / 2}
    halves = human.halves or [math.nan, math.nan]
    size = min(groups, values * human.groups / human.values)  # Smaller groups than people's count for less.
    typical, limit = (measures.at_size(each, human.groups, size) for each in halves)
    return {"halves": halves[0], "this size": typical, "limit": limit}


def _likeness(distance: Estimate, limit: float, random: float, is_published_range: bool) -> str:
    """A published range makes no allowance for this sample's noise, so there the whole interval counts."""
    if np.isnan(limit):
        return TOO_FEW
    if distance.value <= limit:
        may_be_random = is_published_range and distance.side_of(random) >= 0
        return TOO_FEW if random <= limit or may_be_random else "like people"
    if is_published_range and distance.side_of(limit) <= 0:
        return TOO_FEW
    if np.isnan([distance.se, random]).any():
        return "unlike people"
    against = {-1: "nearer than", 1: "further than", 0: "not told from"}[distance.side_of(random)]
    return f"unlike people; {against} random"


def _way(own: Estimate, people: Estimate | str) -> str:
    if isinstance(people, Estimate) and np.isnan(people.value):
        return "no people to compare"
    if np.isnan(own.se):
        return TOO_FEW
    if isinstance(people, str):
        return {1: "same way", -1: "opposite way", 0: "cannot tell"}[own.sign]
    if own.sign and people.sign:
        return "same way" if own.sign == people.sign else "opposite way"
    if own.side_of(people.low) < 0 or own.side_of(people.high) > 0:
        return "none seen, unlike people" if people.sign else "moves, unlike people"
    return "cannot tell"
