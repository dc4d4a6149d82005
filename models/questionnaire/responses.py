"""The table ``responses``: a row for each respondent, and a column for each question."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from llmabm.models.questionnaire.design import ARM, LOOP_COUNT, Assign, Design, Question, every_step, readable
from llmabm.models.questionnaire.files import Inputs
from llmabm.models.questionnaire.route import arm_label
from llmabm.tables import column_name, labels_for

Answers = Mapping[str, Mapping[str, Any]]
"""A question's row of the table ``answers``, by respondent."""


class Column(NamedTuple):
    name: str
    cells: list[Any]
    title: str = ""
    labels: Mapping[str, str] = {}
    off_scale: Sequence[str] = ()


def responses(inputs: Inputs, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A question keeps its id. Any other column with that name gets "_given" after its own."""
    ids, rows = [person.id for person in inputs.people], tables["answers"].dropna(subset="answer")
    given: dict[Any, Any] = {
        name: own.set_index("respondent").to_dict("index") for name, own in rows.groupby("question")
    }
    asked = [
        column for name, each in inputs.design.questions.items() for column in _columns(each, given.get(name, {}), ids)
    ]
    asked += _pooled(inputs, {column.name: column for column in asked})

    taken = {"id", "run", *(column_name(column.name) for column in asked)}
    dealt = [_named_apart(each, taken) for each in _dealt(inputs.design, tables["respondents"])]
    about = [_named_apart(_labelled(str(name), list(cells)), taken) for name, cells in inputs.attributes.items()]
    return _table([Column("id", ids), *about, *dealt, *asked])


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """A sweep's runs may have different questions. A column keeps its labels if all that have it agree on them."""
    table = pd.concat(tables, ignore_index=True)
    table.attrs = {
        key: {name: own for each in tables for name, own in each.attrs[key].items()} for key in ("titles", "off_scale")
    }
    labels = [(name, own) for each in tables for name, own in each.attrs["labels"].items()]
    table.attrs["labels"] = {name: own for name, own in labels if all(own == b for a, b in labels if a == name)}
    return table


def _dealt(design: Design, respondents: pd.DataFrame) -> Iterator[Column]:
    """The arm, each factor's level, and the other fields that the questionnaire sets."""
    levels = [level for own in design.factors.values() for level in own]
    yield _labelled(ARM, [arm_label(each) for each in respondents["arms"]], levels)
    for factor in (each for each in design.factors if each != ARM):
        yield _labelled(factor, [each.get(factor, "") for each in respondents["arms"]], levels)
    fields = {name: None for step in every_step(design.steps) if isinstance(step, Assign) for name in step.fields}
    for name in (name for name in fields if name not in (ARM, *design.factors) and not name.startswith(LOOP_COUNT)):
        yield _labelled(name, [each.get(column_name(name), "") for each in respondents["fields"]])


def _named_apart(column: Column, taken: set[str]) -> Column:
    """Its name joins those that are ``taken``."""
    while column_name(column.name) in taken:
        column = column._replace(name=f"{column.name}_given")
    taken.add(column_name(column.name))
    return column


def _labelled(name: str, cells: list[str], order: list[str] | None = None) -> Column:
    values = [*(each for each in order or [] if each in cells), *sorted(set(cells))]
    return Column(name, cells, labels=labels_for(values) if len(set(values)) <= 100 else {})


def _columns(question: Question, answers: Answers, ids: list[str]) -> Iterator[Column]:
    """Ticks and ranks also have a column for each option."""
    title, own = readable(question.text), [answers.get(each) for each in ids]
    is_labelled = question.kind == "single" and any(each.text != str(each.code) for each in question.options)
    labels = {str(each.code): readable(each.text) for each in question.options if is_labelled}
    labels = labels if len(labels) in (0, len(question.options)) else labels_for(each.text for each in question.options)
    off_scale = [readable(each.text) for each in question.options if question.is_scale and each.value is None]
    yield Column(question.id, [row["answer"] if row else None for row in own], title, labels, off_scale)
    for option in question.options if question.kind in ("multiple", "ranking") else ():
        places = [row["keys"].index(option.key) + 1 if row and option.key in row["keys"] else None for row in own]
        ticks = [int(bool(place)) if row else None for row, place in zip(own, places, strict=True)]
        cells = ticks if question.kind == "multiple" else places
        yield Column(f"{question.id}__{option.key}", cells, f"{readable(option.text)}: {title}")


def _pooled(inputs: Inputs, columns: Mapping[str, Column]) -> Iterator[Column]:
    """One column for the questions that are one question in different arms."""
    sets: dict[str, list[Column]] = {}
    for question in () if inputs.design.within else inputs.design.questions.values():
        sets.setdefault(question.measure, []).append(columns[question.id])
    for name, own in sets.items():
        if len(own) > 1:
            cells = [
                next((cell for cell in row if cell is not None), None)
                for row in zip(*(each.cells for each in own), strict=True)
            ]
            yield own[0]._replace(name=f"{name}__any_arm", cells=cells)


def _table(columns: list[Column]) -> pd.DataFrame:
    table = pd.DataFrame({column.name: pd.Series(column.cells, dtype=object) for column in columns})
    table.attrs["titles"] = {column.name: column.title for column in columns if column.title}
    table.attrs["labels"] = {column.name: dict(column.labels) for column in columns if column.labels}
    table.attrs["off_scale"] = {column.name: list(column.off_scale) for column in columns if column.off_scale}
    return table
