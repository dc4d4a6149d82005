"""The exceptions that llmabm raises. All of them survive a process pool."""

import difflib
from collections.abc import Iterable, Sequence
from typing import TypeVar

Error = TypeVar("Error", bound="LLMABMError")


class LLMABMError(Exception):
    """Base class of every error that llmabm raises on purpose."""

    _unusable: str | None = None


class InputError(LLMABMError, ValueError):
    """A parameter, file, prompt or LLM's name is wrong."""


class UsageError(InputError):
    """A model's code uses the library in a way that cannot work, such as a missing ``await``."""


class MoveNeeded(InputError):
    """A person who takes part must answer before the step can end. The app asks them, and runs the step again.

    Args:
        question: What to ask.
        most: The answer is a whole number from 0 to this. With None, it is a text.
        parameter: The model's parameter that lists the person's answers so far. The new one is added to it.
        options: The texts that the person chooses among. With none, they type their own.
    """

    def __init__(self, question: str, most: int | None, parameter: str, options: Sequence[str] = ()) -> None:
        super().__init__(question, most, parameter, options)
        self.question, self.most, self.parameter, self.options = question, most, parameter, options

    def __str__(self) -> str:
        kind = "text" if self.most is None else "number"
        return f"The parameter {self.parameter} needs one more {kind}, to answer: {self.question}"


class BackendError(LLMABMError):
    """The LLM could not be asked."""


class TransientError(BackendError):
    """A call failed in a way that another attempt may cure. Back ends raise it, and the session retries.

    Args:
        message: What happened, as a sentence.
        wait: The pause in seconds that the server asked for, if it named one.
        maybe_billed: Whether the server may have worked on the call, as when it timed out.
    """

    def __init__(self, message: str, wait: float | None = None, maybe_billed: bool = False) -> None:
        super().__init__(message)
        self.wait, self.maybe_billed = wait, maybe_billed


class RateLimited(TransientError):
    """The server wants fewer calls a minute. It costs a request an attempt only while no other call gets through."""


class Adapted(TransientError):
    """The back end has found another way to put a refused request. It is sent again at once."""


class MissingAnswer(LLMABMError):
    """The LLM replied, but no attempt held a usable answer. Catch it to record the answer as missing."""

    @property
    def reason(self) -> str:
        """Why there is no answer."""
        return " ".join(map(str, self.args))


class BudgetExceeded(LLMABMError):
    """The next call could pass a cap on calls, tokens or cost."""


class NotRecorded(LLMABMError):
    """A replay met a call that the folder does not hold."""


class StoreError(LLMABMError):
    """A call store could not be read or written."""


class LLMWarning(UserWarning):
    """Something about the LLM's replies that may change what a result means."""


def unusable(name: str | None, error: Error) -> Error:
    """Mark an error as one that any run will meet which uses the LLM or file ``name``, whatever it asks."""
    error._unusable = name
    return error


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "run"), counted(1200, "run")
    ('1 run', '1,200 runs')
    """
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a wrong name.

    Args:
        kind: What it should have named, such as "preset".
        name: What was given.
        known: The right names.

    Returns:
        An error to raise, with the nearest right name or else all of them.

    >>> unknown("topic", "gnus", ["guns", "climate"])
    InputError("Unknown topic 'gnus'. Did you mean 'guns'?")
    """
    names = list(known)
    if near := difflib.get_close_matches(name.lower(), names, n=1):
        return InputError(f"Unknown {kind} {name!r}. Did you mean {near[0]!r}?")
    return InputError(f"Unknown {kind} {name!r}. Known: {', '.join(names) or 'none'}.")
