"""People's figures: those that ship, or those of a user's own table. Both are summaries, with no person's row."""

import functools
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, PlainSerializer, PlainValidator

from llmabm import InputError
from llmabm.analysis import between_halves, grouped_difference, grouped_mean
from llmabm.analysis.lab_tables import label_key, numbers_or_flags, read_lab_table, refuse_rows
from llmabm.intervals import Estimate
from llmabm.models.games import measures
from llmabm.models.games.game import Contrast, Game
from llmabm.models.games.rules import GAMES
from llmabm.tables import MISSING, numbers

SHIPPED = Path(__file__).with_name("people.json")
FEWEST_GROUPS = 4
Stored = Annotated[
    Estimate,
    PlainValidator(lambda four: Estimate(*pd.Series(list(four), dtype=float))),
    PlainSerializer(lambda found: [each if math.isfinite(each) else None for each in found]),
]
"""In JSON, an estimate is a list of its value, standard error and two ends."""


class Figures(BaseModel):
    """One measure under one treatment. ``span`` is the range of published groups, where no rows are to be had."""

    mean: Stored
    values: int = 0
    groups: int = 0
    shares: list[float] = []
    halves: tuple[float, float] | None = None
    span: list[float] | None = None
    path: dict[int, Stored] = {}

    @property
    def is_far_under_the_stake(self) -> bool:
        return not any(self.shares[measures.STEPS // 4 + 1 :])


class People(BaseModel):
    """``figures`` is by treatment and then by measure. ``rises`` has words for an effect that is known only by sign."""

    source: str
    rounds: int
    group_size: int
    figures: dict[str, dict[str, Figures]]
    effects: dict[str, Stored] = {}
    rises: dict[str, str] = {}

    def effect(self, contrast: Contrast) -> Estimate | str | None:
        return self.effects.get(str(contrast)) or self.rises.get(str(contrast))


def people_of(params: Any, load: Callable[..., Any]) -> People | None:
    """``load`` is the model's, or its results' ``loaded``."""
    game = params.games[params.game]
    if not params.people:
        return shipped().get(game.name) if game in GAMES else None

    def read_people(path: Path, name: str, stake: int) -> dict[str, Any]:
        """It takes the game's name, so that two games' readings of a file are kept apart."""
        return summarise(game, read_rows(path, game, stake), stake, path.name).model_dump(mode="json")

    return People(**load(params.people, read_people, game.name, game._stake(params.stake, "plain")))


@functools.cache
def shipped() -> dict[str, People]:
    return {game: People(**each) for game, each in json.loads(SHIPPED.read_text(encoding="utf-8")).items()}


def summarise(game: type[Game], rows: pd.DataFrame, stake: int, source: str) -> People:
    """``rows`` has ``treatment``, and what ``Game.measures`` takes."""
    found = {str(name): measures.measured(game, own, stake) for name, own in rows.groupby("treatment")}
    effects = {
        str(each): grouped_difference(*(found[side][each.measure] for side in each[1:]))
        for each in game.contrasts
        if all(each.measure in found.get(side, {}) for side in each[1:])
    }
    figures = {treatment: {name: _figures(game, name, own[name]) for name in own} for treatment, own in found.items()}
    size = game.group_size
    if not size or (size > 2 and game.rounds > 1):  # Other tables need not have a row for each of a group.
        size = round(rows.groupby(["treatment", "group"])["agent"].nunique().median())
    return People(source=source, rounds=rows["step"].max(), group_size=size, figures=figures, effects=effects)


def read_rows(path: Path, game: type[Game], stake: int) -> pd.DataFrame:
    needed = game.needed or game.decisions or [*game.options] or game.columns
    if unread := [name for name in needed if name in game.words]:
        raise InputError(f"To read {unread[0]!r} from {path}, list its values in {game.__name__}.options, not words.")
    answers = functools.partial(_answers, game, stake)
    table, rows = read_lab_table(
        path,
        game.name,
        game.treatments,
        game.columns,
        needed,
        answers,
        aliases=game.aliases,
        has_rounds=game.rounds > 1,
    )
    for name in game.decisions if game.group_size == 2 and "ztree_treatment" in table else ():
        pairs = rows.groupby(["treatment", "group", "step"])[name].agg(["count", "min", "max"])
        if ((pairs["count"] == 2) & (pairs["min"] == 0)).all() and pairs["max"].any():
            raise InputError(
                f"In {path}, one of every pair has a {name} of 0, as z-Tree writes for one who was not "
                "asked. Blank out those cells. If both were asked, save the subjects table as a file of its own."
            )
    return rows


def _answers(game: type[Game], stake: int, table: pd.DataFrame, name: str) -> "pd.Series[Any] | float":
    if name not in table or name in game.words:
        return math.nan
    if name in game.options:
        known = {label_key(str(option)): option for option in game.options[name]}
        picked = table[name].map(lambda cell: known.get(label_key(cell), math.nan))
        wrong = picked.isna() & ~table[name].str.lower().isin(MISSING)
        refuse_rows(table, wrong, name, f"the options are {', '.join(map(str, game.options[name]))}")
        return picked
    if name not in game.decisions:
        return numbers_or_flags(table, name)
    amounts = numbers(table, name, allow_missing=True)
    refuse_rows(table, amounts < 0, name, "it runs from 0 to the stake. Leave a missing answer blank")
    refuse_rows(table, amounts > stake, name, f"it runs from 0 to the stake, {stake}. Set stake")
    return amounts


def _figures(game: type[Game], name: str, values: pd.DataFrame) -> Figures:
    found = Figures(mean=grouped_mean(values), values=len(values), groups=values["group"].nunique())
    if name in game.compared:
        counts = measures.counts(values)
        found.shares = (counts.sum(0) / len(values)).tolist()
        found.halves = between_halves(counts, measures.distance_between) if found.groups >= FEWEST_GROUPS else None
    if name == game.path:
        found.path = measures.path(values)
    return found
