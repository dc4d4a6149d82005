"""People's figures: those that ship, or those of a user's own table. Both are summaries, with no person's row."""

import functools
import json
import logging
import math
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from llmabm import InputError
from llmabm.intervals import Estimate
from llmabm.models.games import measures
from llmabm.models.games.game import Contrast, Game
from llmabm.tables import MISSING, column_name, identifier, numbers, read_table, row_error

SHIPPED = Path(__file__).with_name("people.json")
OTHER_NAMES = {
    "round": "period step round_number subsession.round_number",
    "group": "group_id group_number group.id_in_subsession",
    "person": "agent player participant subject player_id participant_id subject_id participant.code",
    "session": "session_id session.code",
    "treatment": "group.treatment subsession.treatment participant.treatment session.config.treatment",
    "timeout": "timed_out timeout_happened player.timeout player.timed_out player.timeout_happened",
    "bot": "participant._is_bot",
}
"""Those with a dot are oTree's."""
ALIASES = {other: name for name, others in OTHER_NAMES.items() for other in others.split()}
YES_OR_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}
MAY_MARK_A_TIMEOUT = re.compile(r"^(?!session\.).*(timed?_?out|drop(ped)?_?out|auto_?submit)")
Numbers = list[float | None]
"""An ``Estimate``, as JSON can hold it."""


class Figures(BaseModel):
    """One measure under one treatment. ``span`` is the range of published groups, where no rows are to be had."""

    mean: Numbers
    values: int = 0
    groups: int = 0
    shares: list[float] = []
    halves: list[float] | None = None
    span: list[float] | None = None
    path: dict[int, Numbers] = {}


class People(BaseModel):
    """``figures`` is by treatment and then by measure. ``rises`` has words for an effect that is known only by sign."""

    source: str
    rounds: int
    group_size: int
    figures: dict[str, dict[str, Figures]]
    effects: dict[str, Numbers] = {}
    rises: dict[str, str] = {}


def as_estimate(stored: Numbers) -> Estimate:
    value, se, low, high = (math.nan if each is None else each for each in stored)
    return Estimate(value, se, low, high)


def contrast_name(contrast: Contrast) -> str:
    return f"{contrast.measure}: {contrast.treatment} less {contrast.control}"


@functools.cache
def shipped() -> dict[str, People]:
    return {game: People(**each) for game, each in json.loads(SHIPPED.read_text(encoding="utf-8")).items()}


def summarise(game: type[Game], rows: pd.DataFrame, stake: int, source: str) -> People:
    """``rows`` has ``treatment``, and what ``Game.measures`` takes."""
    found = {str(name): measures.measured(game, own, stake) for name, own in rows.groupby("treatment")}
    effects = {
        contrast_name(each): _stored(measures.effect(*(found[side][each.measure] for side in each[1:])))
        for each in game.contrasts
        if all(each.measure in found.get(side, {}) for side in each[1:])
    }
    figures = {treatment: {name: _figures(game, name, own[name]) for name in own} for treatment, own in found.items()}
    size = game.group_size
    if not size or (size > 2 and game.rounds > 1):  # Other tables need not have a row for each of a group.
        size = round(rows.groupby(["treatment", "group"])["agent"].nunique().median())
    return People(source=source, rounds=rows["step"].max(), group_size=size, figures=figures, effects=effects)


def reader(game: type[Game]) -> Any:
    """For ``LLMModel.load``. It takes the game's name too, so that two games' readings of a file are kept apart."""

    def read_people(path: Path, name: str, stake: int) -> dict[str, Any]:
        return summarise(game, read_rows(path, game, stake), stake, path.name).model_dump(mode="json")

    return read_people


def read_rows(path: Path, game: type[Game], stake: int) -> pd.DataFrame:
    """A row a person and round. One with no answer at all, such as a dropout's, is passed over."""
    needed = game.needed or game.decisions or [*game.options] or game.columns
    if unread := [name for name in needed if name in game.words]:
        raise InputError(f"To read {unread[0]!r} from {path}, list its values in {game.__name__}.options, not words.")
    layout = ["group", "person", "round"] if game.rounds > 1 else []
    aliases = ALIASES | dict(game.aliases)
    aliases |= {f"player.{name}": aliases.get(name, name) for name in ["treatment", *game.aliases, *game.columns]}
    read = [*OTHER_NAMES, "task", "ztree_treatment", *game.columns]
    table = _by_people(read_table(path, [*layout, *needed], aliases, only=read))
    answers = pd.DataFrame({name: _answers(table, game, name, stake) for name in game.columns}, index=table.index)
    if not (answered := answers.notna().any(axis=1)).any():
        raise InputError(f"{path} has no answers in {' or '.join(needed)}.")
    table = table[answered]
    others = read_table(path, [*layout, *needed], aliases).loc[table.index].drop(columns=read, errors="ignore")
    _check_no_other_timeouts(others)
    rows = _places(table, game).join(answers)
    if "ztree_treatment" in table:
        _check_ztree(table, rows, game)
    has_places = "group" in table or rows["step"].nunique() > 1  # Otherwise a person may have a row for each role.
    if has_places and (repeated := rows.duplicated(["treatment", "group", "task", "agent", "step"])).any():
        raise row_error(
            table,
            repeated.idxmax(),
            "this person has another row in the same round, group and treatment. If numbers start again in each "
            "session or treatment, add a column 'session' or 'treatment'.",
        )
    if "group" in table:
        _check_fixed_groups(table, rows)
    else:
        _check_no_other_groups(others, rows)
    if game.rounds > 1:
        is_late = rows.groupby(["treatment", "group"])["step"].transform("min") > 1
        _refuse(table, is_late, "round", "its group has no round 1. Count from 1 in each treatment, in fixed groups")
    return rows


def _by_people(table: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that the lab's software filled in, on a timeout or as a bot."""
    for name in table.columns.intersection(["timeout", "bot"]):
        marks = _numbers_or_flags(table, name).fillna(0)
        _refuse(table, ~marks.isin([0, 1]), name, "it must be 1 where the software answered, and otherwise 0")
        if count := int(marks.sum()):
            path, header = table.attrs["path"], table.attrs["headers"][name]
            logging.getLogger("llmabm").info("Rows of %s that %s marks are left out: %d.", path, header, count)
        table = table[marks == 0]
    return table


def _check_no_other_timeouts(others: pd.DataFrame) -> None:
    for name in filter(MAY_MARK_A_TIMEOUT.match, others.columns):
        marks = {YES_OR_NO.get(cell.lower(), identifier(cell)) for cell in others[name] if cell.lower() not in MISSING}
        if marks - {"0"} == {"1"}:
            raise InputError(
                f"In {others.attrs['path']}, does {name} mark answers that the software filled in? If so, name it "
                "'timeout', and those rows are left out. If not, take it out."
            )


def _check_ztree(table: pd.DataFrame, rows: pd.DataFrame, game: type[Game]) -> None:
    """z-Tree numbers its treatments in the order that they were run, and gives every subject every variable."""
    first = table["ztree_treatment"].groupby([table["session"], rows["treatment"], rows["task"]]).transform("first")
    reason = (
        "an earlier treatment of this session has such answers too. Delete the lines of a practice, or give the "
        f"subjects table a variable Treatment, which is one of {', '.join(game.treatments)}"
    )
    _refuse(table, table["ztree_treatment"] != first, "ztree_treatment", reason)
    for name in game.decisions if game.group_size == 2 else ():
        pairs = rows.groupby(["treatment", "group", "step"])[name].agg(["count", "min", "max"])
        if ((pairs["count"] == 2) & (pairs["min"] == 0)).all() and pairs["max"].any():
            raise InputError(
                f"In {table.attrs['path']}, one of every pair has a {name} of 0, as z-Tree writes for one who was not "
                "asked. Blank out those cells. If both were asked, save the subjects table as a file of its own."
            )


def _check_fixed_groups(table: pd.DataFrame, rows: pd.DataFrame) -> None:
    """A person who moves between groups ties them together. Numbers that start again in each group are not that."""
    sitting = [rows["treatment"], rows["task"], *([table["session"].map(_label)] if "session" in table else [])]
    if rows.groupby([*sitting, "agent", "step"]).size().max() == 1:
        moved = rows["group"] != rows.groupby([*sitting, "agent"])["group"].transform("first")
        reason = (
            "this person was in another group before, so the groups are not independent. As group, give the pool "
            "that they are drawn from, such as the matching group or the session"
        )
        _refuse(table, moved, "group", reason)


def _check_no_other_groups(others: pd.DataFrame, rows: pd.DataFrame) -> None:
    from llmabm.effects import grouping_column  # matplotlib is slow to import.

    by_group = others.groupby([rows["treatment"], rows["group"]])
    whole = others.loc[~rows.duplicated(["treatment", "group"]), by_group.nunique().max() == 1]
    if name := grouping_column(whole, rows["treatment"][whole.index]):
        raise InputError(
            f"In {others.attrs['path']}, people who share a {name} may not be independent. Name that column "
            "'group'. If they are independent, take it out."
        )


def _answers(table: pd.DataFrame, game: type[Game], name: str, stake: int) -> "pd.Series[Any] | float":
    if name not in table or name in game.words:
        return math.nan
    if name in game.options:
        known = {_label(str(option)): option for option in game.options[name]}
        picked = table[name].map(lambda cell: known.get(_label(cell), math.nan))
        wrong = picked.isna() & ~table[name].str.lower().isin(MISSING)
        _refuse(table, wrong, name, f"the options are {', '.join(map(str, game.options[name]))}")
        return picked
    if name not in game.decisions:
        return _numbers_or_flags(table, name)
    amounts = numbers(table, name, allow_missing=True)
    _refuse(table, amounts < 0, name, "it runs from 0 to the stake. Leave a missing answer blank")
    _refuse(table, amounts > stake, name, f"it runs from 0 to the stake, {stake}. Set stake")
    return amounts


def _numbers_or_flags(table: pd.DataFrame, name: str) -> "pd.Series[float]":
    """A column of numbers, in which true and yes are 1, and false and no are 0."""
    cells = table[name].map(lambda cell: YES_OR_NO.get(cell.lower(), cell))
    return numbers(table.assign(**{name: cells}), name, allow_missing=True)


def _places(table: pd.DataFrame, game: type[Game]) -> pd.DataFrame:
    """With no groups, each session is one, if there are several; or else each person, or else each row."""
    rows = pd.DataFrame({"treatment": _treatments(table, game), "step": 1}, index=table.index)
    rows["task"] = _labels(table, "task") if "task" in table else "1"
    rows["agent"] = _labels(table, "person") if "person" in table else table.index.astype(str)
    if "round" in table:
        rounds = numbers(table, "round")
        _refuse(table, (rounds < 1) | (rounds % 1 != 0), "round", "rounds count from 1, in whole numbers")
        rows["step"] = rounds.astype(int)
    rows["group"] = _labels(table, "group") if "group" in table else rows["agent"]
    if "session" in table:
        sessions = _labels(table, "session")
        is_group = "group" not in table and sessions.nunique() > 1
        rows["group"] = sessions if is_group else sessions + "/" + rows["group"]
    return rows


def _treatments(table: pd.DataFrame, game: type[Game]) -> "pd.Series[str] | str":
    if "treatment" not in table:
        return game.treatments[0]
    known: Mapping[str, str] = dict(game.aliases) | {_label(name): name for name in game.treatments}
    found = table["treatment"].map(lambda cell: known.get(_label(cell)))
    _refuse(table, ~found.isin(game.treatments), "treatment", f"{game.name} has {', '.join(game.treatments)}")
    return found.astype(str)


def _labels(table: pd.DataFrame, name: str) -> "pd.Series[str]":
    is_error = table[name].str.fullmatch(r"#[A-Z/0]+[!?]")  # A spreadsheet's, such as #REF!
    _refuse(table, table[name].str.lower().isin(MISSING) | is_error, name, "every row needs one")
    return table[name].map(_label)


def _label(cell: str) -> str:
    return column_name(identifier(unicodedata.normalize("NFKC", cell)))


def _refuse(table: pd.DataFrame, wrong: "pd.Series[bool]", column: str, reason: str) -> None:
    if wrong.any():
        header = table.attrs["headers"].get(column, column)
        raise row_error(table, wrong.idxmax(), f"{header} is {table[column][wrong].iloc[0]!r}, but {reason}.")


def _figures(game: type[Game], name: str, values: pd.DataFrame) -> Figures:
    found = Figures(mean=_stored(measures.mean(values)), values=len(values), groups=values["group"].nunique())
    if name in game.compared:
        found.shares, found.halves = (
            (measures.counts(values).sum(0) / len(values)).tolist(),
            measures.split_half(values),
        )
    if name == game.path:
        found.path = {step: _stored(each) for step, each in measures.path(values).items()}
    return found


def _stored(estimate: Estimate) -> Numbers:
    return [each if math.isfinite(each) else None for each in estimate]
