"""From a survey's file to a random sample of its respondents."""

import functools
import json
import logging
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from llmabm.errors import InputError, unknown
from llmabm.population.people import Person, read_people
from llmabm.respondents.codebook import CODEBOOKS, Attribute, Codebook, Question, built_in, read_codebook
from llmabm.respondents.codes import (
    Declared,
    answered,
    categories,
    in_range,
    is_among,
    plain_code,
    tally,
    unreadable,
    weights,
)
from llmabm.tables import column_name, from_frame, numbers, read_table, row_error

BUILT_IN_DATA = "anes1996"
_tell = logging.getLogger(__name__).info
_tell_once = functools.cache(_tell)
"""The built-in data are read for every run of a sweep, where a file is read once."""


class Respondent(BaseModel, frozen=True):
    """One real person in a survey. What is missing is absent from ``words``, ``covariates`` and ``answers``.

    Attributes:
        id: From the codebook's ``id`` column, or else the row's number from 1.
        weight: The survey weight, above 0. It is 1 where weights are not used.
        words: Each attribute as it goes in a persona.
        covariates: Each attribute as it goes in a regression: a number if it has a range or is ordered, else words.
        answers: Each question's answer, as a number. Options count from 1, in the codebook's order.
    """

    id: str
    weight: float
    words: dict[str, str]
    covariates: dict[str, float | str]
    answers: dict[str, float]


class Sample(BaseModel, frozen=True):
    """Respondents drawn from a survey.

    Attributes:
        codebook: The one that was used, without any columns that the file lacks.
        respondents: In the random order in which they were drawn.
        notes: Sentences that say what was left out of the file, and why.
    """

    codebook: Codebook
    respondents: list[Respondent]
    notes: list[str]


def load_sample(
    load: Callable[..., Any],
    file: str | None,
    codebook: str | None,
    n: int | None,
    seed: int,
    *,
    everyone: bool = False,
    weighted: bool = True,
) -> Sample:
    """Draw respondents at random from a survey, for a model.

    When the survey is read, each attribute's values and what was left out are logged, at the level INFO.

    Args:
        load: The model's ``LLMModel.load``, which keeps what is read with the run.
        file: Any table that ``tables.read_table`` reads. None is the 1996 ANES extract in statsmodels.
        codebook: A name in ``CODEBOOKS``, or a TOML file. With None, the file's columns decide, and one with a
            column ``persona`` is taken for a population's people.
        n: How many respondents. None, or more than there are, gives all.
        seed: Picks them. A larger sample with the same seed begins with the smaller one.
        everyone: Keep those who answered no question.
        weighted: Use the survey's weights, and leave out those with none. Otherwise each has a weight of 1.

    Returns:
        The respondents, with their codebook and notes on what was left out.

    Raises:
        InputError: A file or a cell cannot be read, the codebook is unknown or does not fit, it is in doubt
            whether a code is an answer, an id is repeated, or nobody is left.

    Example::

        sample = load_sample(self.load, "anes_timeseries_2020.dta", None, n=300, seed=0)
        personas = [persona(who, sample.codebook) for who in sample.respondents]
    """
    if codebook is not None and codebook not in CODEBOOKS and not {".", "/", "\\"} & set(codebook):
        raise unknown("codebook", codebook, CODEBOOKS)
    given = codebook if codebook is None or codebook in CODEBOOKS else load(codebook, read_codebook)
    if file is not None:
        return Sample.model_validate(load(file, read_sample, given, n, seed, everyone, weighted))
    from statsmodels.datasets import anes96

    book = Codebook.model_validate(given) if isinstance(given, dict) else built_in(given or BUILT_IN_DATA)
    table = anes96.load_pandas().data.map("{:g}".format)
    table.attrs["path"] = "The 1996 ANES extract"
    table = from_frame(table.set_axis(table.index + 1), sorted(book.columns))
    return _sample(table, book, n, seed, everyone, weighted, _tell_once)


def read_sample(
    path: Path, codebook: str | dict[str, Any] | None, n: int | None, seed: int, everyone: bool, weighted: bool
) -> dict[str, Any]:
    if isinstance(codebook, dict):
        book = Codebook.model_validate(codebook)
        table = read_table(path, sorted(book.columns), only=(), codes=True)
    else:
        books = {name: built_in(name).columns for name in ([codebook] if codebook else CODEBOOKS)}
        table = read_table(path, [], only={"persona"}.union(*books.values()), codes=True)
        if "persona" in table and not codebook:
            return _of_people(read_people(path), n, seed).model_dump(mode="json")
        codebook = max(books, key=lambda name: len(books[name] & set(table)) / len(books[name]))
        if len(books[codebook] & set(table)) < len(books[codebook]) / 2:
            raise InputError(
                f"{path} has too few of the columns of {' or '.join(books)}. Describe its own in a TOML file, "
                "and set codebook=FILE."
            )
        book = built_in(codebook)
    return _sample(table, book, n, seed, everyone, weighted, _tell).model_dump(mode="json")


def _of_people(people: list[Person], n: int | None, seed: int) -> Sample:
    """A population's people have personas already, and have answered nothing."""
    respondents = []
    for person in random.Random(seed).sample(people, len(people))[:n]:
        given = {column_name(name): value for name, value in person.attributes.items() if value}
        words = {"persona": person.persona} | ({"gender": given["sex"]} if "sex" in given else {}) | given
        respondents.append(Respondent(id=person.id, weight=1, words=words, covariates={**given}, answers={}))
    book = Codebook(attributes={"persona": Attribute(column="persona", kind="always", says="{value}")})
    notes = [f"n is {n:,}, but there are only {len(people):,} people."] if n and n > len(people) else []
    return Sample(codebook=book, respondents=respondents, notes=notes)


def _sample(
    table: pd.DataFrame,
    book: Codebook,
    n: int | None,
    seed: int,
    everyone: bool,
    weighted: bool,
    tell: Callable[[str], None],
) -> Sample:
    notes = []
    if absent := book.columns - set(table):
        notes.append(f"The file lacks these columns of the codebook, which are left out: {', '.join(sorted(absent))}.")
        book = _without(book, absent)
    ids = table[column_name(book.id)] if book.id else pd.Series(range(1, len(table) + 1), table.index).astype(str)
    if ids.duplicated().any():
        raise row_error(table, ids.duplicated().idxmax(), f"this {book.id} is on an earlier line too.")
    weight = weights(table, column_name(book.weight)) if book.weight and weighted else pd.Series(1.0, table.index)
    given = {name: _answers(table, name, each) for name, each in book.questions.items()}
    answers = pd.DataFrame({name: scored for name, (_, scored) in given.items()}, index=table.index)
    described = {name: _attribute(table, name, each) for name, each in book.attributes.items()}

    eligible = list(table.index[(weight > 0) & (answers.notna().any(axis=1) | everyone)])
    if not eligible:
        raise InputError(f"{table.attrs['path']} has nobody with a weight above 0 and an answer to a question.")
    if len(eligible) < len(table):
        notes.append(f"{len(table) - len(eligible):,} of {len(table):,} rows have no weight or no answer at all.")
    if n is not None and n > len(eligible):
        notes.append(f"n is {n:,}, but there are only {len(eligible):,} respondents.")
    pool = table.loc[eligible]
    tell(" ".join([f"{table.attrs['path']} has {len(eligible):,} respondents to draw from.", *notes]))
    for name, attribute in book.attributes.items():
        shown = described[name][1 if attribute.range else 0]
        tell(f"Attribute {name}: {tally(pool, column_name(attribute.column), shown)}")
    for name, question in book.questions.items():
        tell(f"Question {name}: {tally(pool, column_name(question.column), given[name][0])}")
    lines = random.Random(seed).sample(eligible, len(eligible))[:n]

    def present(columns: dict[str, "pd.Series[Any]"]) -> list[dict[Any, Any]]:
        rows = pd.DataFrame(columns, index=table.index).loc[lines].to_dict("index").values()
        return [{name: value for name, value in row.items() if pd.notna(value)} for row in rows]

    words, covariates = (present({name: pair[part] for name, pair in described.items()}) for part in (0, 1))
    rows = zip(ids[lines], weight[lines], words, covariates, present(dict(answers)), strict=True)
    people = [Respondent.model_validate(dict(zip(Respondent.model_fields, row, strict=True))) for row in rows]
    return Sample(codebook=book, respondents=people, notes=notes)


def _without(book: Codebook, absent: set[str]) -> Codebook:
    changes: dict[str, Any] = {
        name: None for name in ("id", "weight") if column_name(getattr(book, name) or "") in absent
    }
    for part in "attributes", "questions":
        changes[part] = {
            name: each for name, each in getattr(book, part).items() if column_name(each.column) not in absent
        }
    return book.model_copy(update=changes)


def _answers(table: pd.DataFrame, name: str, question: Question) -> tuple["pd.Series[Any]", "pd.Series[float]"]:
    """As people gave them, and as numbers on the question's scale."""
    column, declared = column_name(question.column), _declared(f"questions.{name}", question)
    if not question.options:
        values = in_range(table, column, question.scale[0], question.scale[-1], declared)
        return values, values
    chosen = _decoded(table, column, declared, question.options, "options")
    return chosen, chosen.map({words: number for number, words in enumerate(question.choices, 1)}).astype(float)


def _attribute(table: pd.DataFrame, name: str, attribute: Attribute) -> tuple["pd.Series[Any]", "pd.Series[Any]"]:
    """Its words and its covariate, which is a number if it has a range or is ordered."""
    column, declared = column_name(attribute.column), _declared(f"attributes.{name}", attribute)
    if attribute.range:
        values = in_range(table, column, *attribute.range, declared).dropna()
        return values.map("{:.12g}".format), values
    if attribute.values:
        words = _decoded(table, column, declared, attribute.values, "values")
        ranks = {each: float(rank) for rank, each in enumerate(dict.fromkeys(attribute.values.values()))}
        return words, words.map(ranks) if attribute.ordered else words
    found = answered(table, column, declared)
    if len(bare := found[found["label"].str.fullmatch(r"-?[\d.,]+") & ~found["code"].str.fullmatch(r"-\d+")]):
        remedy = f"give the attribute {name} a range or values"
        raise unreadable(table, column, bare, declared, "is a number with no label", remedy)
    uncoded = found[~found["code"].str.fullmatch(r"-?[\d.,]+")]
    if attribute.ordered and len(uncoded):
        remedy = f"list the values of the attribute {name} in their order"
        raise unreadable(table, column, uncoded.head(1), declared, "has no code to rank it by", remedy)
    found = categories(table, column, declared)
    return found["label"], numbers(found, "code") if attribute.ordered else found["label"]


def _declared(section: str, part: Attribute | Question) -> Declared:
    def how(key: str, codes: Sequence[str]) -> str:
        cells = [each if isinstance(each, str) else f"{each:.12g}" for each in [*getattr(part, key), *codes]]
        line = json.dumps(
            [int(each) if each.removeprefix("-").isdecimal() else each for each in cells], ensure_ascii=False
        )
        return f"write {key} = {line} under [{section}] in the codebook"

    return Declared(part.missing, part.valid, how)


def _decoded(
    table: pd.DataFrame, column: str, declared: Declared, values: dict[str, str], key: str
) -> "pd.Series[Any]":
    """The words for each cell's code or label. An unknown code is no answer, but unknown words may be one."""
    known = {words.casefold(): words for words in values.values()} | {plain_code(c): w for c, w in values.items()}
    found = answered(table, column, declared._replace(valid=list(known)))
    words = found["code"].map(known).fillna(found["label"].str.casefold().map(known))
    could_be_answer = ~found["code"].str.fullmatch(r"-?\d+") | is_among(found, declared.valid)
    strange = words.isna() & (could_be_answer | bool(words.isna().all()))
    if strange.any():
        raise unreadable(table, column, found[strange], declared, "the codebook does not list", f"add it to the {key}")
    return words.dropna()
