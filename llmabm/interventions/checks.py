"""What can be seen to be wrong with an LLM's edit of a text, without asking an LLM."""

import re
from collections.abc import Sequence

from llmabm.llm.parse import SPACED_LETTER

ECHOED_RUN, ECHOED_WORDS, TELLING_LETTERS = 5, 2, 7
SPELT_OUT = 20
"""Up to here, a rewrite may put a number's word in digits."""


def fault_of_rewrite(rewrite: str, original: str, instructions: str, subject: Sequence[str]) -> str | None:
    """``subject`` is its names. A rewrite must keep one, if the original has any.

    >>> fault_of_rewrite("Exports rose.", "China's exports soar.", "", ["China"])
    'drops the subject'
    >>> fault_of_rewrite("In 2019, 5 of 1,200 died.", "Five of 1200 die.", "", ["China"])
    'adds a number'
    """
    if _names_any(original, subject) and not _names_any(rewrite, subject):
        return "drops the subject"
    if any(number > SPELT_OUT for number in _numbers(rewrite) - _numbers(original)):
        return "adds a number"
    return fault_of_remark(rewrite, original, instructions)


def fault_of_remark(remark: str, original: str, instructions: str) -> str | None:
    """An echo is a run of the instructions' words, or two of their long ones, that the original does not have.

    >>> fault_of_remark("It is neutral, and has no opinion.", "Cats hiss.", "Be neutral. Give no opinion.")
    'echoes the instructions'
    """
    own, given, told = (_words(text) for text in (remark, original, instructions))
    long = {word for word in {*own} & {*told} - {*given} if len(word) >= TELLING_LETTERS}
    echoes = len(long) >= ECHOED_WORDS or _runs(own) & _runs(told) - _runs(given)
    return "echoes the instructions" if echoes else None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _runs(words: list[str]) -> set[tuple[str, ...]]:
    return {tuple(words[at : at + ECHOED_RUN]) for at in range(len(words) - ECHOED_RUN + 1)}


def _numbers(text: str) -> set[float]:
    return {float(digits.replace(",", "")) for digits in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)}


def _names_any(text: str, names: Sequence[str]) -> bool:
    """A name may begin a longer word, as Japan does Japanese."""
    return any(
        re.search(rf"(?<!{SPACED_LETTER})(?:{re.escape(name)}|{re.escape(name.upper())}\b)", text) for name in names
    )
