"""From a table of counts, or of respondents' rows, to people's answers by question and group."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from llmabm.calibration.answers import Answers, Cell, Question, Tally, by_question
from llmabm.calibration.respondent_rows import (
    FEWEST_PEOPLE,
    counted_rows,
    in_order_of_options,
    rows_from_codebook,
    rows_from_wide,
)
from llmabm.errors import InputError, counted
from llmabm.llm.calibrated.listing import can_be_lettered
from llmabm.tables import MISSING, column_name, from_frame, identifier, numbers, read_table, row_error
from llmabm.tables.cells import plain_label
from llmabm.tables.writing import restored

Table = str | os.PathLike[str] | pd.DataFrame
MOST_OPTIONS = 101
MOST_CELLS = 100_000
MOST_DAMAGED = 0.1
"""If a larger share of the questions repeat an option, the table is not what it was taken for."""
MANY_PEOPLE = 100
COLUMNS = ["question", "wave", "text", "attribute", "group", "persona", "option"]
_ALIASES = {"topic": "wave", "answer": "option", "respondent_id": "respondent", "question_text": "text"}
_TOTALS = {"total", "totals", "grand total", "subtotal", "sum"}


def read_answers(table: Table, by: Sequence[str] = (), codebook: str | None = None) -> tuple[Answers, pd.DataFrame]:
    """The answers, and a table with a row for each question, group and option, whose ``cell`` is among them.

    A table of counts keeps its own rows and columns.
    """
    by = [column_name(name) for name in as_list(by)]
    if codebook is not None:
        if isinstance(table, pd.DataFrame):
            raise InputError("A codebook describes a file. Give the file's path.")
        rows, notes = rows_from_codebook(Path(table), codebook, by)
    elif "option" in (rows := _read(table, by)):
        rows, notes = _checked(rows), []
        if by or "respondent" in rows:
            rows, notes = in_order_of_options(rows, "option")
    elif by:
        rows, notes = rows_from_wide(rows, by)
    else:
        raise InputError(
            f"{rows.attrs['path']} has no column 'option'. A table of counts needs the columns text, option and count. "
            "For a row a respondent, name the columns that hold their groups with --by, or give a --codebook."
        )
    if by or "respondent" in rows:
        rows, left_out = counted_rows(_spelled_alike(rows, by), by)
        return _answers(rows, notes + left_out)
    answers, listed = _answers(rows, notes)
    if answers.tallies:
        answers.notes.extend(_doubts_about_counts(rows, [each.people for each in answers.tallies.values()]))
    return answers, listed


def as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _read(table: Table, by: list[str]) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return from_frame(table, by, _ALIASES)
    return read_table(Path(table), by, _ALIASES, or_else=() if by else ["text", "option"])


def _checked(rows: pd.DataFrame) -> pd.DataFrame:
    """Without any rows of totals, which would pass for an option."""
    if "text" not in rows:
        raise InputError(f"{rows.attrs['path']} needs a column 'text', with each question as it was asked.")
    labels = rows[[name for name in COLUMNS if name in rows]].map(plain_label)
    is_a_total = labels["option"].isin(_TOTALS) | ((labels["option"] == "") & labels.isin(_TOTALS).any(axis=1))
    return rows[~is_a_total]


def _spelled_alike(rows: pd.DataFrame, others: Sequence[str] = ()) -> pd.DataFrame:
    """Labels that differ in case or spacing alone get the commonest spelling. An option gets its own question's."""
    names = [name for name in dict.fromkeys([*COLUMNS, *others]) if name in rows]
    tidy = rows.assign(**{name: "" for name in COLUMNS if name not in rows})
    for name in names:
        spellings = {cell: identifier(" ".join(restored(cell).split())) for cell in rows[name].unique()}
        cells = rows[name].map(spellings)
        plain = cells.map({cell: plain_label(cell) for cell in spellings.values()})
        within = {"option": [tidy["text"]], "text": [tidy["question"], tidy["wave"]]}.get(name, [])
        tidy[name] = cells.groupby([*within, plain]).transform(lambda own: Counter(own).most_common(1)[0][0])
    return tidy


def _answers(given: pd.DataFrame, notes: list[str]) -> tuple[Answers, pd.DataFrame]:
    if not len(given):
        raise InputError(f"{given.attrs['path']} has no answers to use. {' '.join(notes)}".strip())
    rows = _spelled_alike(given)
    for name in "text", "option":
        _refuse(rows, rows[name] == "", f"{name} is blank. Fill it in on every row.")
    _refuse(rows, (rows["group"] == "") & (rows["attribute"] != ""), "group is blank, although it has an attribute.")
    rows["question"] = rows["question"].mask(rows["question"] == "", rows["text"])
    question, cell = ["question", "wave"], ["question", "wave", "attribute", "group"]
    for name, keys, whose in ("text", question, "question"), ("persona", cell, "group"):
        _refuse(rows, rows[name] != rows.groupby(keys)[name].transform("first"), f"this {whose} has a second {name}.")
    is_repeated = rows.duplicated([*cell, "option"])
    if rows[is_repeated].groupby(question).ngroups > MOST_DAMAGED * rows.groupby(question).ngroups:
        again = (
            "an earlier row has this question, group and option. Groups need the columns 'attribute' and 'group', and "
            "respondents' rows a column 'respondent'."
        )
        _refuse(rows, is_repeated, again)
    if rows.groupby(cell).ngroups > MOST_CELLS:
        raise InputError(f"{rows.attrs['path']} has over {MOST_CELLS:,} pairs of a question and a group. Split it.")

    options = rows.groupby(question)["option"].unique().map(tuple).to_dict()
    cells = [
        Cell(Question(name, wave, text, options[name, wave]), attribute, group, persona)
        for name, wave, text, attribute, group, persona, _ in rows[COLUMNS].itertuples(index=False)
    ]
    sizes = pd.Series([len(each.question.options) for each in cells], rows.index)
    _refuse(rows, ~sizes.between(2, MOST_OPTIONS), f"a question needs 2 to {MOST_OPTIONS} options, on a row each.")
    places = [each.question.options.index(option) for each, option in zip(cells, rows["option"], strict=True)]
    has_counts = "count" in rows and not rows["count"].str.lower().isin(MISSING).all()
    tallies = _tallies(rows, cells, places) if has_counts else {}
    if not has_counts:
        notes.append("The table has no numbers under 'count', so nothing is compared with people.")
    if has_counts and (empty := len(set(cells)) - len(tallies)):
        notes.append(f"{empty:,} pairs of a question and a group have counts of 0 alone, and are not compared.")
    if few := sum(each.people < FEWEST_PEOPLE for each in tallies.values()):
        notes.append(f"{few:,} pairs of a question and a group rest on fewer than {FEWEST_PEOPLE} people.")
    listed = given.assign(cell=pd.Series(cells, given.index, dtype=object), place=places)
    doubtful = {each.question for each in listed["cell"][is_repeated]} | _with_an_option_nobody_gave(tallies)
    if doubtful:
        notes.append(
            f"The counts of {counted(len(doubtful), 'question')}, such as {min(doubtful).name[:60]!r}, are in doubt: "
            f"an option is listed twice, or none of {MANY_PEOPLE} or more people gave it. That happens when an export "
            "splits or loses an option. Such questions are compared as they stand, and nothing is fitted on them."
        )
    return Answers(list(dict.fromkeys(cells)), tallies, doubtful, notes), _with_every_option(listed)


def _with_an_option_nobody_gave(tallies: dict[Cell, Tally]) -> set[Question]:
    """On a long scale of numbers, that is no surprise."""
    return {
        question
        for question, cells in by_question(tallies).items()
        if can_be_lettered(question.options)
        and max(tallies[cell].people for cell in cells) >= MANY_PEOPLE
        and not np.sum([tallies[cell].shares for cell in cells], axis=0).all()
    }


def _tallies(rows: pd.DataFrame, cells: list[Cell], places: list[int]) -> dict[Cell, Tally]:
    """An option with no row counts as 0."""
    _refuse(rows, (amounts := numbers(rows, "count")) < 0, "count is negative.")
    counts = {cell: np.zeros(len(cell.question.options)) for cell in dict.fromkeys(cells)}
    for cell, place, amount in zip(cells, places, amounts, strict=True):
        counts[cell][place] += amount
    return {cell: Tally(each / each.sum(), float(each.sum())) for cell, each in counts.items() if each.sum()}


def _doubts_about_counts(rows: pd.DataFrame, sizes: list[float]) -> list[str]:
    """Whole numbers that sum to 100 may be people, so they get a note. What cannot be people is refused."""
    amounts = numbers(rows, "count")
    like_thousands, whole = (rows["count"].str.fullmatch(each) for each in (r"[1-9]\d{0,2}\.\d{3}", r"\d{1,3}"))
    if (like_thousands | whole).all() and amounts[whole].any():
        _refuse(
            rows,
            like_thousands,
            "does the point in count mark thousands? If so, leave it out. If not, write 4 decimals.",
        )
    sum_to_100 = all(98 <= each <= 102 for each in sizes)
    if max(sizes) < 1.5 or (sum_to_100 and (amounts % 1).any()):
        raise InputError(
            f"{rows.attrs['path']} has {'percentages' if sum_to_100 else 'shares'} under 'count'. It needs numbers of "
            "people, to judge noise, so multiply each share by the size of its group."
        )
    note = "Every group has about 100 people. If those are percentages, the noise and the gaps are wrong."
    return [note] if sum_to_100 else []


def _with_every_option(listed: pd.DataFrame) -> pd.DataFrame:
    """An option that a group has no row for gets one at the end, so that predicted shares sum to 1."""
    there = set(zip(listed["cell"], listed["place"], strict=True))
    own = [name for name in listed if name in (*COLUMNS, "cell")]
    no_one = {"count": "0"} if "count" in listed and (listed["count"] != "").any() else {}
    lacking = [
        dict.fromkeys(listed, "") | first | {"option": option, "place": place} | no_one
        for first in listed.drop_duplicates("cell")[own].to_dict("records")
        for place, option in enumerate(first["cell"].question.options)
        if (first["cell"], place) not in there
    ]
    whole = pd.concat([listed, pd.DataFrame(lacking)], ignore_index=True) if lacking else listed.reset_index(drop=True)
    whole.attrs = listed.attrs
    return whole


def _refuse(rows: pd.DataFrame, wrong: "pd.Series[bool]", problem: str) -> None:
    if wrong.any():
        raise row_error(rows, rows.index[wrong][0], problem)
