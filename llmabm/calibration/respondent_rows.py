"""Respondents' own rows, turned into a row for each answer and then counted by group."""

from pathlib import Path

import pandas as pd

from llmabm.errors import InputError, unknown
from llmabm.respondents import load_sample
from llmabm.tables import MISSING, numbers, row_error

FEWEST_PEOPLE = 30
MOST_OPTIONS_FOUND = 12
"""A column of a wide table with more distinct answers than this is taken for free text."""
_QUALTRICS_STATUS, _NO_RESPONDENT = ["status", "response_type"], ["Survey Preview", "Survey Test", "Spam"]
_KEPT = ["question", "wave", "text", "attribute", "group", "option"]


def rows_from_wide(table: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each answer, from a table whose headers are the questions as they were asked."""
    headers = table.attrs.get("headers", {})
    is_a_trial = table.filter(_QUALTRICS_STATUS).isin(_NO_RESPONDENT).any(axis=1)
    notes = [f"{is_a_trial.sum():,} previews, tests or spam were left out."] if is_a_trial.any() else []
    table = table[~is_a_trial]
    people = table[by].assign(respondent=table.index.astype(str), weight=_weights(table).astype(str))
    parts, others = [], []
    for name in (name for name in table.columns if name not in people):
        text, answers = headers.get(name, name), table[name][~table[name].str.lower().isin(MISSING)]
        if _reads_as_a_question(text) and 2 <= answers.str.casefold().nunique() <= MOST_OPTIONS_FOUND:
            ordered, about_the_order = in_order_of_options(table.loc[table[name] != "", [name]], name)
            parts.append(people.loc[ordered.index].assign(text=text, option=ordered[name]))
            notes += [each for each in about_the_order if each not in notes]
        else:
            others.append(text)
    if not parts:
        raise InputError(
            f"{table.attrs['path']} has no column whose header is a question and whose cells are 2 to "
            f"{MOST_OPTIONS_FOUND} answers. If it holds codes, describe them with --codebook. If the questions are in "
            "a second row, as from Qualtrics, give --by a column's question in place of its name."
        )
    notes += [f"These columns were not taken for closed questions: {', '.join(others)}."] if others else []
    rows = pd.concat(parts)
    rows.attrs = {"path": table.attrs["path"]}
    return rows, notes


def rows_from_codebook(path: Path, codebook: str, by: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each answer to a question that has options. ``by`` names the codebook's attributes."""
    sample = load_sample(lambda file, read, *more: read(Path(file), *more), str(path), codebook, None, 0)
    book = sample.codebook
    for name in set(by) - book.attributes.keys():
        raise unknown("attribute", name, book.attributes)
    closed = {name: each for name, each in book.questions.items() if each.options}
    rows = pd.DataFrame(
        [who.id, str(who.weight), name, question.text, option, *(who.words.get(each, "") for each in by)]
        for name, question in closed.items()
        for code, option in enumerate(question.choices, 1)
        for who in sample.respondents
        if who.answers.get(name) == code
    )
    if not len(rows):
        raise InputError(f"The codebook {codebook} has no question with options that {path} answers.")
    rows = rows.set_axis(["respondent", "weight", "question", "text", "option", *by], axis=1)
    rows.attrs["path"] = str(path)
    scales = [name for name in book.questions if name not in closed]
    left_out = f"These questions have no options in words, and were left out: {', '.join(scales)}."
    return rows, [*sample.notes, left_out] if scales else sample.notes


def in_order_of_options(table: pd.DataFrame, column: str) -> tuple[pd.DataFrame, list[str]]:
    """The rows in the order of their answers' codes, or else of the numbers or the alphabet.

    The order in which answers first appear would give away which are common.
    """
    codes = {label: place for place, label in enumerate(table.attrs.get("labels", {}).get(column, {}).values())}
    places = {
        each: (codes.get(each, 0), each.zfill(9 * each.isdecimal()).casefold()) for each in table[column].unique()
    }
    note = (
        "Respondents' rows do not give the order of the options, so it is alphabetical. To set it, use a codebook, or "
        "reorder the table of counts that `llmabm poll` writes."
    )
    return table.sort_values(column, key=lambda cells: cells.map(places), kind="stable"), [] if codes else [note]


def counted_rows(rows: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """A table of counts. With weights, a group's counts sum to Kish's effective number of people."""
    if "count" in rows:
        raise InputError(f"{rows.attrs['path']} has counts already, so it takes no --by and no column 'respondent'.")
    is_missing = rows["option"].str.lower().isin(MISSING)
    path, marked, rows = rows.attrs["path"], rows["option"][is_missing & (rows["option"] != "")], rows[~is_missing]
    notes = [f"{len(marked):,} answers such as {marked.iloc[0]!r} were left out, as missing."] if len(marked) else []
    weights = _weights(rows)
    if "respondent" in rows and (again := rows.duplicated(["respondent", *_KEPT[:-1]])).any():
        raise row_error(rows, rows.index[again][0], "this respondent has answered this question on an earlier row.")
    rows = rows.assign(weight=weights.to_numpy(), squared=weights.to_numpy() ** 2)
    in_groups = [rows.assign(attribute=name, group=rows[name])[~rows[name].str.lower().isin(MISSING)] for name in by]
    sums = pd.concat(in_groups or [rows]).groupby(_KEPT, sort=False)[["weight", "squared"]].sum().reset_index()
    totals = sums.groupby(_KEPT[:-1])[["weight", "squared"]].transform("sum")
    people = totals["weight"] ** 2 / totals["squared"]
    counts = sums[_KEPT].assign(count=(people * sums["weight"] / totals["weight"]).map("{:.6g}".format))
    small = counts[~(people >= FEWEST_PEOPLE)].drop_duplicates(_KEPT[:-1])
    counts = _with_every_option(counts[people >= FEWEST_PEOPLE], rows)
    counts.attrs = {"path": path}
    left_out = f"{len(small):,} pairs of a question and a group had under {FEWEST_PEOPLE} people, and were left out."
    return counts, [*notes, left_out] if len(small) else notes


def _weights(rows: pd.DataFrame) -> "pd.Series[float]":
    weights = numbers(rows, "weight") if "weight" in rows else pd.Series(1.0, rows.index)
    if (weights < 0).any():
        raise row_error(rows, rows.index[weights < 0][0], "weight is negative.")
    return weights


def _with_every_option(counts: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Every group gets a row for each option that anyone gave, in one order."""
    question = ["question", "wave", "text"]
    options = rows[[*question, "option"]].drop_duplicates()
    whole = counts[_KEPT[:-1]].drop_duplicates().merge(options, on=question).merge(counts, "left", _KEPT)
    return whole.fillna({"count": "0"})


def _reads_as_a_question(header: str) -> bool:
    return len(header.split()) >= 3 or header.endswith(("?", "\uff1f"))
