"""A lab experiment's table: who played in which session, group, treatment and round, and which rows are people's."""

import logging
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm.effects import grouping_column
from llmabm.errors import InputError
from llmabm.tables import MISSING, column_name, identifier, numbers, read_table, row_error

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


def read_lab_table(
    path: Path,
    name: str,
    treatments: Sequence[str],
    columns: Sequence[str],
    needed: Sequence[str],
    answers_in: Callable[[pd.DataFrame, str], Any],
    *,
    aliases: Mapping[str, str],
    has_rounds: bool,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read a row for each person and round, from a plain table or the export of z-Tree or oTree.

    Args:
        path: The file. A row with no answer at all, such as a dropout's, is passed over.
        name: The experiment's, for messages.
        treatments: Its treatments. In a table that names none, all rows are of the first.
        columns: Those that may hold answers.
        needed: Those of them that the table must have.
        answers_in: Given the table of text and one of ``columns``, it gives the checked answers, with NaN for none.
        aliases: Other names for columns and treatments, each with the experiment's own.
        has_rounds: Whether the table must have groups, people and rounds.

    Returns:
        The table of text; and the same rows with ``treatment``, ``step``, ``task``, ``agent``, ``group`` and answers.

    Raises:
        InputError: A row is faulty or repeated, or the groups are not independent.
    """
    needs = [*(["group", "person", "round"] if has_rounds else []), *needed]
    headers = ALIASES | dict(aliases)
    headers |= {f"player.{each}": headers.get(each, each) for each in ["treatment", *aliases, *columns]}
    read = [*OTHER_NAMES, "task", "ztree_treatment", *columns]
    table = _by_people(read_table(path, needs, headers, only=read))
    answers = pd.DataFrame({each: answers_in(table, each) for each in columns}, index=table.index)
    if not (answered := answers.notna().any(axis=1)).any():
        raise InputError(f"{path} has no answers in {' or '.join(needed)}.")
    table = table[answered]
    others = read_table(path, needs, headers).loc[table.index].drop(columns=read, errors="ignore")
    _check_no_other_timeouts(others)
    rows = _places(table, _treatments(table, name, treatments, aliases)).join(answers)
    if "ztree_treatment" in table:
        _check_ztree(table, rows, treatments)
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
    if has_rounds:
        is_late = rows.groupby(["treatment", "group"])["step"].transform("min") > 1
        refuse_rows(
            table, is_late, "round", "its group has no round 1. Count from 1 in each treatment, in fixed groups"
        )
    return table, rows


def _by_people(table: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that the lab's software filled in, on a timeout or as a bot."""
    for name in table.columns.intersection(["timeout", "bot"]):
        marks = numbers_or_flags(table, name).fillna(0)
        refuse_rows(table, ~marks.isin([0, 1]), name, "it must be 1 where the software answered, and otherwise 0")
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


def _check_ztree(table: pd.DataFrame, rows: pd.DataFrame, treatments: Sequence[str]) -> None:
    """z-Tree numbers its treatments in the order that they were run."""
    first = table["ztree_treatment"].groupby([table["session"], rows["treatment"], rows["task"]]).transform("first")
    reason = (
        "an earlier treatment of this session has such answers too. Delete the lines of a practice, or give the "
        f"subjects table a variable Treatment, which is one of {', '.join(treatments)}"
    )
    refuse_rows(table, table["ztree_treatment"] != first, "ztree_treatment", reason)


def _check_fixed_groups(table: pd.DataFrame, rows: pd.DataFrame) -> None:
    """A person who moves between groups ties them together. Numbers that start again in each group are not that."""
    sitting = [rows["treatment"], rows["task"], *([table["session"].map(label_key)] if "session" in table else [])]
    if rows.groupby([*sitting, "agent", "step"]).size().max() == 1:
        moved = rows["group"] != rows.groupby([*sitting, "agent"])["group"].transform("first")
        reason = (
            "this person was in another group before, so the groups are not independent. As group, give the pool "
            "that they are drawn from, such as the matching group or the session"
        )
        refuse_rows(table, moved, "group", reason)


def _check_no_other_groups(others: pd.DataFrame, rows: pd.DataFrame) -> None:
    by_group = others.groupby([rows["treatment"], rows["group"]])
    whole = others.loc[~rows.duplicated(["treatment", "group"]), by_group.nunique().max() == 1]
    if name := grouping_column(whole, rows["treatment"][whole.index]):
        raise InputError(
            f"In {others.attrs['path']}, people who share a {name} may not be independent. Name that column "
            "'group'. If they are independent, take it out."
        )


def numbers_or_flags(table: pd.DataFrame, name: str) -> "pd.Series[float]":
    """A column of numbers, in which true and yes are 1, and false and no are 0.

    Args:
        table: From ``read_table``.
        name: The column.

    Returns:
        Floats, with NaN for a missing value.
    """
    cells = table[name].map(lambda cell: YES_OR_NO.get(cell.lower(), cell))
    return numbers(table.assign(**{name: cells}), name, allow_missing=True)


def _places(table: pd.DataFrame, treatments: "pd.Series[str] | str") -> pd.DataFrame:
    """With no groups, each session is one, if there are several; or else each person, or else each row."""
    rows = pd.DataFrame({"treatment": treatments, "step": 1}, index=table.index)
    rows["task"] = _labels(table, "task") if "task" in table else "1"
    rows["agent"] = _labels(table, "person") if "person" in table else table.index.astype(str)
    if "round" in table:
        rounds = numbers(table, "round")
        refuse_rows(table, (rounds < 1) | (rounds % 1 != 0), "round", "rounds count from 1, in whole numbers")
        rows["step"] = rounds.astype(int)
    rows["group"] = _labels(table, "group") if "group" in table else rows["agent"]
    if "session" in table:
        sessions = _labels(table, "session")
        is_group = "group" not in table and sessions.nunique() > 1
        rows["group"] = sessions if is_group else sessions + "/" + rows["group"]
    return rows


def _treatments(
    table: pd.DataFrame, name: str, treatments: Sequence[str], aliases: Mapping[str, str]
) -> "pd.Series[str] | str":
    if "treatment" not in table:
        return treatments[0]
    known = dict(aliases) | {label_key(each): each for each in treatments}
    found = table["treatment"].map(lambda cell: known.get(label_key(cell)))
    refuse_rows(table, ~found.isin(treatments), "treatment", f"{name} has {', '.join(treatments)}")
    return found.astype(str)


def _labels(table: pd.DataFrame, name: str) -> "pd.Series[str]":
    is_error = table[name].str.fullmatch(r"#[A-Z/0]+[!?]")  # A spreadsheet's, such as #REF!
    refuse_rows(table, table[name].str.lower().isin(MISSING) | is_error, name, "every row needs one")
    return table[name].map(label_key)


def label_key(cell: str) -> str:
    """One spelling for a label, such as a group's or an option's.

    Args:
        cell: As a table has it.

    Returns:
        The same for "Stag Hunt" as for "stag_hunt", and for "2.0" as for "2".
    """
    return column_name(identifier(unicodedata.normalize("NFKC", cell)))


def refuse_rows(table: pd.DataFrame, wrong: "pd.Series[bool]", column: str, reason: str) -> None:
    """Raise an ``InputError`` for the first wrong row, if there is one.

    Args:
        table: From ``read_table``.
        wrong: True for each wrong row.
        column: The one whose cell is quoted.
        reason: What follows "but" in the message.
    """
    if wrong.any():
        header = table.attrs["headers"].get(column, column)
        raise row_error(table, wrong.idxmax(), f"{header} is {table[column][wrong].iloc[0]!r}, but {reason}.")
