"""The scorecard's rows: how far play is from people's, how it moves by round, and what a treatment does to it."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from llmabm.analysis import Verdict, at_size, grouped_difference, grouped_mean, verdict_of
from llmabm.intervals import Estimate
from llmabm.models.games import measures
from llmabm.models.games.game import Game
from llmabm.models.games.people import Figures, People

BASELINES = {"rule": "twin", "selfish": "selfish", "random": "random"}
MATTERS = 1 / measures.STEPS
"""A smaller distance or effect is within the rounding of people's figures."""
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

    def names(self, without: str = "") -> Row:
        names = {"game": self.game.name, "treatment": self.params.treatment, "form": self.params.form}
        return {name: value for name, value in names.items() if name != without} | {"setting": self.setting}

    def human(self, measure: str) -> Figures | None:
        return self.people.figures.get(self.params.treatment, {}).get(measure) if self.people else None


def means(cell: Cell) -> Iterator[Row]:
    for name, values in cell.values.items():
        human, twin, mean = cell.human(name), cell.baselines["twin"].get(name), grouped_mean(values)
        yield cell.names() | {
            "measure": name,
            "groups": values["group"].nunique(),
            "mean": mean.within(0, 1) if name in cell.game.compared else mean,
            "people": human.mean if human else UNKNOWN,
            "twin": math.nan if twin is None else float(twin["value"].mean()),
        }


def distances(cell: Cell) -> Iterator[Row]:
    for row in (row for row in means(cell) if row["measure"] in cell.game.compared):
        name, values = row["measure"], cell.values[row["measure"]]
        if not (human := cell.human(name)):
            continue
        row["distance"] = measures.distance_to(values, human.shares)
        size = min(row["groups"], len(values) * human.groups / (human.values or 1))  # Smaller groups count for less.
        typical, limit = [at_size(each, human.groups, size) for each in human.halves or ()] or [math.nan, math.nan]
        row |= {"halves": human.halves[0] if human.halves else math.nan, "this size": typical}
        row["limit"] = (human.span[1] - human.span[0]) / 2 if human.span else limit
        for kind, own in cell.baselines.items():
            row[kind] = measures.distance_to(own[name], human.shares).value if name in own else math.nan
        yield row | {"verdict": like_people(row["distance"], row["limit"], row["random"])}


def like_people(distance: Estimate, limit: float, random: float) -> Verdict:
    """A likeness that random play would share shows nothing."""
    if math.isnan(limit):
        return Verdict.CANNOT_TELL
    verdict = verdict_of(distance, "same", matters := max(limit, MATTERS))
    return Verdict.CANNOT_TELL if verdict is Verdict.HOLDS and random <= matters else verdict


def paths(cell: Cell) -> Iterator[Row]:
    name, human = cell.game.path, cell.human(cell.game.path)
    if cell.params.rounds > 1 and name in cell.values:
        twin = measures.path(cell.baselines["twin"][name]) if name in cell.baselines["twin"] else {}
        for step, own in measures.path(cell.values[name]).items():
            people = human.path.get(step, UNKNOWN) if human else UNKNOWN
            found = {"mean": own, "people": people, "twin": twin.get(step, UNKNOWN).value}
            yield cell.names() | {"measure": name, "round": step} | found


def effects(cells: Sequence[Cell]) -> Iterator[Row]:
    for cell in cells:
        for contrast in (each for each in cell.game.contrasts if each.treatment == cell.params.treatment):
            if not (control := _counterpart(cell, cells, contrast.measure, treatment=contrast.control)):
                continue
            if cell.params.committed is not None and cell.params.committed == control.params.committed:
                continue  # The two minorities are of one size, so the treatments are the same.
            own = _difference(cell.values, control.values, contrast.measure)
            twin = _difference(cell.baselines["twin"], control.baselines["twin"], contrast.measure).value
            people = (cell.people and cell.people.effect(contrast)) or UNKNOWN
            found = {"effect": own, "people": people, "twin": twin, "verdict": moves_like_people(own, people)}
            yield cell.names("treatment") | {"contrast": str(contrast)} | found


def moves_like_people(own: Estimate, people: Estimate | str) -> Verdict:
    """The effect that matters is the least that people's interval allows. Words stand for a rise of unknown size."""
    if isinstance(people, str):
        return verdict_of(own, "higher", MATTERS)
    if people.sign:
        least = abs(people.value) if people.se == 0 else min(map(abs, people.ci))
        return verdict_of(own, "higher" if people.sign > 0 else "lower", least)
    return verdict_of(own, "same", (people.high - people.low) / 2, than=people.value)


def disguises(cells: Sequence[Cell]) -> Iterator[Row]:
    """What the other story and stakes do to each compared measure."""
    for cell in (cell for cell in cells if cell.params.form == "disguised"):
        for name in cell.game.compared:
            if plain := _counterpart(cell, cells, name, form="plain"):
                change = _difference(cell.values, plain.values, name)
                yield cell.names("form") | {"measure": name, "disguised less plain": change}


def row_name(row: Row, without: str = "") -> str:
    parts = [row.get(key) for key in ("game", "treatment", "form", "setting") if key != without]
    return (
        f"{', '.join(part for part in parts if part and part != 'standard')}: {row.get('measure') or row['contrast']}"
    )


def _counterpart(cell: Cell, cells: Sequence[Cell], measure: str, **change: str) -> Cell | None:
    """The cell that differs by this change alone, if both have the measure."""
    other = next((each for each in cells if each.names() == cell.names() | change), None)
    return other if other and measure in cell.values and measure in other.values else None


def _difference(first: Measured, second: Measured, name: str) -> Estimate:
    return grouped_difference(first[name], second[name]) if name in first and name in second else UNKNOWN
