"""A sheet on which people rank answers without knowing their conditions."""

import hashlib
import string

import pandas as pd

from llmabm.tables import from_frame, row_error


def blind_sheet(answers: pd.DataFrame) -> pd.DataFrame:
    """The answers with letters in place of conditions, in an order that does not give them away.

    Args:
        answers: A row an answer, with ``item``, ``question``, ``context``, ``condition`` and ``answer``.

    Returns:
        ``item``, ``question``, ``context``, ``letter``, ``answer``, and an empty ``rank`` to fill in.
    """
    return _lettered(answers)[["item", "question", "context", "letter", "answer"]].assign(rank=None)


def unblind(sheet: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """Put the conditions back on a sheet that people have ranked.

    Args:
        sheet: ``item``, ``letter`` and ``rank``, and ``ranker`` if several people's sheets are stacked.
        answers: What ``blind_sheet`` was given.

    Returns:
        The sheet with a column ``condition``, for ``rate_conditions``.

    Raises:
        InputError: A ranked row is not one of the answers.
    """
    table = from_frame(sheet, ["item", "letter", "rank"])
    key = _lettered(answers).set_index(["item", "letter"])["condition"].to_dict()
    conditions = []
    for line, item, letter, rank in table[["item", "letter", "rank"]].itertuples():
        # In a CSV file, an item that looks like a formula has an apostrophe before it.
        conditions.append(key.get((item, letter.upper())) or key.get((item.removeprefix("'"), letter.upper()), ""))
        if rank and not conditions[-1]:
            raise row_error(table, line, f"there is no answer of item {item!r} with the letter {letter!r}.")
    return table.assign(condition=conditions)


def given_answers(answers: pd.DataFrame) -> pd.DataFrame:
    """As a table of text, less the rows with no answer."""
    table = from_frame(answers, ["item", "question", "context", "condition", "answer"])
    return table[table["answer"] != ""]


def _lettered(answers: pd.DataFrame) -> pd.DataFrame:
    table = given_answers(answers)
    pairs = zip(table["item"], table["condition"], strict=True)
    mixed = [hashlib.sha256(ascii(pair).encode()).hexdigest() for pair in pairs]
    table = table.assign(first=table["item"].factorize()[0], mixed=mixed).sort_values(["first", "mixed"])
    places = table.groupby("item").cumcount()
    return table.assign(letter=[string.ascii_uppercase[place % 26] * (1 + place // 26) for place in places])
