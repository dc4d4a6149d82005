"""What an adapter learns from, and the text on which its general ability is measured."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from llmabm.errors import InputError
from llmabm.tables import read_table, read_text, row_error

PASSAGES = Path(__file__).with_name("passages.txt")
"""Model-written prose on subjects far from politics."""

QUESTIONS_PER_HELD_OUT = 20
_ALIASES = {"prompt": "question"} | dict.fromkeys(["chosen", "completion", "response"], "answer")


class Example(NamedTuple):
    """One exchange for an adapter to learn from.

    Attributes:
        question: The user's message. It is put with no persona.
        answer: The reply to learn. The loss is on this, and not on the question.
        rejected: The answer that DPO learns to like less. SFT needs none.
    """

    question: str
    answer: str
    rejected: str | None = None


def read_examples(path: str | Path) -> list[Example]:
    """Read training examples from a table.

    Args:
        path: A table with the columns ``question`` (or ``prompt``), ``answer`` (or ``chosen``, ``completion`` or
            ``response``) and, for DPO, ``rejected``.

    Returns:
        An example a row, in order. Where ``rejected`` is blank or absent, it is None.

    Raises:
        InputError: The file cannot be read, a column is missing, or a question or an answer is blank.
    """
    table = read_table(path, ["question", "answer"], _ALIASES)
    for column in "question", "answer":
        if (blank := table[column] == "").any():
            raise row_error(table, table.index[blank][0], f"{column} is blank.")
    return [Example(row["question"], row["answer"], row.get("rejected") or None) for _, row in table.iterrows()]


def read_passages(path: Path) -> list[str]:
    """The paragraphs of a text file, which blank lines separate."""
    passages = [" ".join(part.split()) for part in re.split(r"\n\s*\n", read_text(path))]
    if not (usable := [passage for passage in passages if " " in passage or len(passage) > 20]):
        raise InputError(f"{path} has no paragraph to measure perplexity on.")
    return usable


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Those to train on, and all the examples of one question in twenty."""
    questions = list(dict.fromkeys(example.question for example in examples))
    held = set(random.Random(seed).sample(questions, len(questions) // QUESTIONS_PER_HELD_OUT))
    return [each for each in examples if each.question not in held], [
        each for each in examples if each.question in held
    ]
