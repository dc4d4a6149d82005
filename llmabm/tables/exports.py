"""The extra header rows that Qualtrics and SurveyMonkey put under a table's header."""

import re
from collections.abc import Sequence

MOST_EXTRA_ROWS = 2
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:""")
_QUALTRICS_COLUMNS = {"responseid", "startdate", "recordeddate"}
_ANSWER_KINDS = {"response", "open-ended response"}


def whole_header(header: list[str], below: Sequence[list[str]]) -> tuple[list[str], int]:
    """The columns' names, and how many of the rows ``below`` the header belong to it.

    >>> whole_header(["Respondent ID", "Trust", "", "Age"], [["", "Press", "Courts", "Response"], ["1", "4", "2", "9"]])
    (['Respondent ID', 'Trust Press', 'Trust Courts', 'Age'], 1)
    """
    for count, cells in enumerate(below, 1):
        if any(_IMPORT_ID.match(cell) for cell in cells):
            return header, count
    second = [cell.strip() for cell in [*(below[0] if below else ()), *[""] * len(header)][: len(header)]]
    under = {_letters(name): cell for name, cell in zip(header, second, strict=True)}
    if any(_letters(under.get(name, "")) == name for name in _QUALTRICS_COLUMNS):  # A workbook has no ImportId.
        return header, 1
    kinds = {cell.lower() for cell in second if cell}
    names_parts = any(cell and not name.strip() for name, cell in zip(header, second, strict=True))
    if "open-ended response" in kinds or (under.get("respondentid") == "" and (names_parts or kinds & _ANSWER_KINDS)):
        return _with_parts([name.strip() for name in header], second), 1
    return header, 0


def _with_parts(questions: list[str], parts: list[str]) -> list[str]:
    """SurveyMonkey writes a question of several columns over the first alone, and each column's part below."""
    names, question = [], ""
    for own, following, part in zip(questions, [*questions[1:], "end"], parts, strict=True):
        question = own or question
        is_whole = own and (following or part.lower() in _ANSWER_KINDS)
        names.append(own if is_whole or not part else f"{question} {part}")
    return names


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
