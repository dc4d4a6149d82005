"""A mistake in a scenario, and the line of its file that has it."""

import bisect
import contextlib
import tomllib
from collections.abc import Iterator
from typing import Any, TypeAlias

from llmabm import InputError

Place: TypeAlias = tuple[str | int, ...]
"""The keys and list positions that lead to a value, such as ("players", 0, "coins")."""
_CLOSINGS = "", "]", '"""', "'''", "] }]"


class Mistake(InputError):
    def __init__(self, place: Place, problem: object) -> None:
        super().__init__(str(problem))
        self.place = place


@contextlib.contextmanager
def with_lines(file: object, text: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        line = line_of(text, mistake.place)
        raise InputError(f"{file}{f', line {line}' if line else ''}: {mistake}") from None


def line_of(text: str, place: Place) -> int | None:
    """tomllib keeps no positions, so this finds how much of the text must be read for the value to be there.

    A key that is missing gets the line of its table.

    >>> line_of('a = 1\\n[[p]]\\nn = 1\\n[[p]]\\n# two\\nn = 2', ("p", 1, "n")), line_of("a = 1", ("b",))
    (6, None)
    """
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    depth = _depth(_beginning(lines, len(lines)), place)
    counts = range(len(lines) + 1)
    return bisect.bisect_left(counts, depth, key=lambda count: _depth(_beginning(lines, count), place)) or None


def _beginning(lines: list[str], count: int) -> dict[str, Any]:
    """The first lines, with any list or text that they leave open closed, or else with the next few too."""
    for end in range(count, min(count + 20, len(lines)) + 1):
        for closing in _CLOSINGS:
            with contextlib.suppress(tomllib.TOMLDecodeError):
                return tomllib.loads("\n".join([*lines[:end], closing]))
    return {}


def _depth(data: Any, place: Place) -> int:
    """How many of the place's steps can be followed."""
    for depth, step in enumerate(place):
        entries = dict(enumerate(data)) if isinstance(data, list) else data if isinstance(data, dict) else {}
        by_key = {str(key).casefold(): value for key, value in entries.items()}
        if str(step).casefold() not in by_key:
            return depth
        data = by_key[str(step).casefold()]
    return len(place)
