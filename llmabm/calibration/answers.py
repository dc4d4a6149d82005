"""People's answers to closed questions, as shares for each question and group."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmabm.tables.cells import plain_label

Shares = NDArray[np.float64]
"""A share for each of a question's options, in their order."""


class Question(NamedTuple):
    """``wave`` is its wave or topic, or empty."""

    name: str
    wave: str
    text: str
    options: tuple[str, ...]

    @property
    def mark(self) -> str:
        """The same for a question that is asked again, in another wave or file."""
        return hashlib.sha256(plain_label(self.text).encode(errors="replace")).hexdigest()[:10]


class Cell(NamedTuple):
    """One question, put to one group. With no ``group``, it is put to everyone."""

    question: Question
    attribute: str
    group: str
    persona: str = ""
    """The user's own words for the group, if any."""

    @property
    def attribute_in_words(self) -> str:
        """It follows "your". Survey tools name a column by its question."""
        words = self.attribute.replace("_", " ")
        return f'answer to "{words}"' if "?" in words or "\uff1f" in words else words


class Tally(NamedTuple):
    """``people`` is the number who answered, or with weights the number that would be as precise."""

    shares: Shares
    people: float


@dataclass(frozen=True)
class Answers:
    """``tallies`` is empty for a table with no counts. Nothing is fitted on a ``doubtful`` question."""

    cells: list[Cell]
    tallies: dict[Cell, Tally]
    doubtful: set[Question]
    notes: list[str]


Tallies = Mapping[Cell, Tally]
Predictions = dict[Cell, Shares]


def by_question(cells: Iterable[Cell]) -> dict[Question, list[Cell]]:
    found: dict[Question, list[Cell]] = {}
    for cell in cells:
        found.setdefault(cell.question, []).append(cell)
    return found
