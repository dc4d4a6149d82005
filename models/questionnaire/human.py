"""Reading people's answers to the same questionnaire: a row a person, as Qualtrics exports them or as we write them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from llmabm import InputError
from llmabm.errors import unknown
from llmabm.models.questionnaire.design import ARM, Design, Option, Question, readable
from llmabm.models.questionnaire.reach import reachable
from llmabm.models.questionnaire.route import Answer
from llmabm.tables import MISSING, column_name, identifier, read_table

_UNANSWERED = {*MISSING, "-99"}
"""Qualtrics can export a question that was seen and not answered as -99."""
_STATUS, _NO_PERSON = "status", re.compile(r"preview|test|spam|^(1|2|8|9|12|17)$", re.IGNORECASE)
"""Qualtrics' words and codes for a response that no respondent gave."""


class Human(NamedTuple):
    """``id`` is that of the same person in the population, or else their line in the file."""

    id: str
    arms: dict[str, str]
    answers: dict[str, Answer]


def read_columns(path: Path, wanted: list[str]) -> dict[str, dict[str, str]]:
    """Each line's cells. No other column is kept with the run, since an export may say who people are."""
    table = read_table(path, [], only=wanted)
    return {str(line): {str(name): cell for name, cell in row.items()} for line, row in table.to_dict("index").items()}


def load_humans(
    load: Callable[..., Any], path: str, design: Design, id_column: str | None
) -> tuple[list[Human], list[str]]:
    """Those who answered a question with one answer or a number, and notes on what could not be used."""
    closed = [each for each in design.questions.values() if each.kind in ("single", "number")]
    arm_columns = {factor: [factor, f"{factor}_DO", *[ARM] * (len(design.factors) == 1)] for factor in design.factors}
    is_export = any(each.has_codes for each in closed)
    wanted = [
        *(name for each in closed for name in each.columns),
        *(name for own in arm_columns.values() for name in own),
    ]
    rows: dict[str, dict[str, str]] = load(
        path, read_columns, sorted(map(column_name, {*wanted, id_column or ARM, *[_STATUS] * is_export}))
    )
    present = next(iter(rows.values()))

    def column_among(names: Sequence[str]) -> str | None:
        return next((column_name(name) for name in names if column_name(name) in present), None)

    columns = {each.id: column for each in closed if (column := column_among(each.columns))}
    if not columns:
        raise InputError(f"{path} has no column for any of the questions {', '.join(each.id for each in closed[:20])}.")
    if id_column and not column_among([id_column]):
        raise InputError(f"{path} has no column {id_column!r}, which human_id names.")
    questions = {each.id: each for each in closed}
    arm_column = {factor: column_among(own) or "" for factor, own in arm_columns.items()}
    tests = {
        line
        for line, row in rows.items()
        if _NO_PERSON.search(row.get(_STATUS, "")) and _STATUS not in columns.values()
    }
    rows = {line: row for line, row in rows.items() if line not in tests}
    has_words = any(
        _option_by_text(questions[name], row[column]) and not re.fullmatch(r"[-\d.,]+", row[column])
        for row in rows.values()
        for name, column in columns.items()
    )
    levels, humans = _Levels(design), []
    for line, row in rows.items():
        try:
            cells = {name: _answer(questions[name], row[column], has_words) for name, column in columns.items()}
            if answers := {name: answer for name, answer in cells.items() if answer}:
                arms = {each: levels.of(each, row.get(column), answers) for each, column in arm_column.items()}
                humans.append(Human(identifier(row[column_name(id_column)]) if id_column else line, arms, answers))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    for factor in () if design.within else design.factors:
        if not any(human.arms[factor] for human in humans):
            raise InputError(f"{path} does not say which arm each person was in. Add a column {factor!r}.")
    absent = [each.id for each in closed if each.id not in columns]
    return humans, list(_notes(path, absent, len(rows) - len(humans), len(tests)))


def _notes(path: str, absent: Sequence[str], blank: int, tests: int) -> Iterator[str]:
    if tests:
        yield f"{tests:,} rows of {Path(path).name} are previews, tests or spam by their Status, and are left out."
    if absent:
        yield f"{Path(path).name} has no column for {', '.join(absent)}."
    if blank:
        yield f"{blank:,} rows of {Path(path).name} have no answer, and are left out."


def _answer(question: Question, cell: str, has_words: bool) -> Answer | None:
    """A file holds options' words or their codes. Those differ where a scale is recoded, so one cell cannot tell."""
    by_code = next((each for each in question.options if str(each.code) == identifier(cell)), None)
    by_text = _option_by_text(question, cell)
    if question.kind == "single" and (option := (by_text or by_code) if has_words else by_code):
        if option is by_code and not (question.has_codes or by_text):
            raise InputError(
                f"{question.id} is {cell!r}. Write the option's own words, since the options have no codes."
            )
        return Answer(option.text, (option.key,), option.value)
    if cell.lower() in _UNANSWERED:
        return None
    if question.kind == "single":
        raise unknown(f"answer to {question.id}:", cell, [readable(each.text) for each in question.options][:20])
    if not re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d\d?)?", cell):
        raise InputError(f"{question.id} is {cell!r}, which is not a plain number.")
    return Answer(cell, number=float(cell))


def _option_by_text(question: Question, cell: str) -> Option | None:
    key = "".join(identifier(cell).casefold().replace("\u2019", "'").split())
    texts = ("".join(readable(each.text).casefold().replace("\u2019", "'").split()) for each in question.options)
    return next((each for each, text in zip(question.options, texts, strict=True) if text == key), None)


class _Levels:
    """Finds a person's arm: from its column or, if there is none, from which questions they answered."""

    def __init__(self, design: Design) -> None:
        self._is_within = bool(design.within)
        self._reaches: dict[str, dict[str, set[str]]] = {}
        for arms in design.randomisers:
            for place, level in enumerate(arms.levels):
                own = self._reaches.setdefault(arms.factor, {}).setdefault(level, set())
                own |= reachable(design, {arms.key: place})

    def of(self, factor: str, cell: str | None, answers: Mapping[str, object]) -> str:
        reaches = self._reaches[factor]
        named = [level for level in reaches if cell and _letters(level) == _letters(identifier(cell))]
        fitting = [level for level, reach in reaches.items() if reach >= answers.keys()]
        if len(named) == 1 or len(fitting) == 1:
            return (named if len(named) == 1 else fitting)[0]
        if cell and cell.lower() not in MISSING and not self._is_within:
            raise unknown(f"level of {factor}:", cell, reaches)
        return ""


def _letters(text: str) -> str:
    """Qualtrics exports a block's name without its spaces."""
    return "".join(text.casefold().split())
