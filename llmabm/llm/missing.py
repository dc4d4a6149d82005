"""What stands in for an answer that never came, and what keeps it out of prompts and tables."""

import itertools
import sys
from collections import Counter
from typing import Any, ClassVar, NoReturn

from llmabm.errors import MissingAnswer, UsageError

MARK = "<llmabm: missing answer>"
_REMEDY = "Test what `or_missing` returned, with `isinstance(answer, MissingAnswer)`, before you use it."


class NoAnswer(MissingAnswer):
    """A ``MissingAnswer`` as a value. One that is raised stays true, since much library code tests errors by ``if``.

    It prints as ``MARK``, by which it is still known inside a longer text.
    """

    exists: ClassVar[bool] = False
    """Whether this process has made one. Until then, no table need be searched."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.add_note(reason)  # For the traceback, should it be raised.
        NoAnswer.exists = True

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return MARK

    def __str__(self) -> str:
        """Code that has raised and caught it is handling an error, and gets the error's message."""
        return self.reason if sys.exception() is self else MARK

    def _as_number(self, *_: object) -> NoReturn:
        raise UsageError(f"A missing answer was used as a number or a text. {_REMEDY} {self.reason}")

    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _as_number
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _as_number
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __round__ = __int__ = __float__ = _as_number


def is_missing(value: object) -> bool:
    """Whether it is a missing answer, or what ``str`` makes of one."""
    return isinstance(value, MissingAnswer) or (isinstance(value, str) and value == MARK)


def refuse_missing(text: object, what: str) -> None:
    """Stop if a text is a missing answer, or was made from one. ``what`` names the text, such as "A prompt"."""
    if isinstance(text, MissingAnswer) or (isinstance(text, str) and MARK in text):
        raise UsageError(f"{what} holds a missing answer. {_REMEDY}")


class Blanking:
    """Puts None for each missing answer in a DataCollector, so that pandas reads a column of numbers as numbers."""

    def __init__(self) -> None:
        self._done: Counter[int] = Counter()
        """By the id of a column, how many of its values have been searched."""

    def new_rows(self, collector: Any) -> None:
        if not NoAnswer.exists or not hasattr(collector, "_agent_records"):
            return
        for table in collector.model_vars, *collector.tables.values():
            for column in table.values():
                done, self._done[id(column)] = self._done[id(column)], len(column)
                column[done:] = map(_blanked, column[done:])
        for rows in itertools.islice(reversed(collector._agent_records.values()), 2):  # This step, and perhaps step 0.
            rows[:] = map(_blanked, rows)


def _blanked(value: Any) -> Any:
    """A list or the like is copied only if it holds one."""
    if type(value) in (list, tuple, dict):
        items = list(value.values() if isinstance(value, dict) else value)
        blanked = list(map(_blanked, items))
        if all(new is old for new, old in zip(blanked, items, strict=True)):
            return value
        return dict(zip(value, blanked, strict=True)) if isinstance(value, dict) else type(value)(blanked)
    return None if is_missing(value) else value
