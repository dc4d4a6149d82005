"""Running agents' coroutines without an event loop, so that their questions travel in batches.

Every coroutine runs until it needs the LLM. When all are waiting, their questions are answered together
and each goes on. The order is fixed, and does not depend on which replies were already stored.
"""

import contextlib
import functools
import gc
import inspect
import itertools
from array import array
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator, Sequence
from operator import attrgetter
from types import CoroutineType, coroutine
from typing import Any, TypeVar, cast

from llmabm.errors import LLMABMError, MissingAnswer, UsageError, unknown
from llmabm.llm.missing import NoAnswer
from llmabm.llm.source import Call

T = TypeVar("T")
Thought = Coroutine[Any, Any, Any]
Asking = TypeVar("Asking", bound=Callable[..., Thought])

_NO_ASYNCIO = "Agents run without asyncio. To ask several questions at once, use `await llmabm.together(...)`."


class _Batch(list[Call]):
    """What ``together`` hands to the driver, where an agent hands one question."""


@coroutine
def _wait_for(questions: _Batch) -> Generator[_Batch, None, None]:
    yield questions


async def together(*questions: Awaitable[T]) -> list[T]:
    """Await several of an agent's questions in the same batch.

    Args:
        *questions: ``async`` calls that are not yet awaited.

    Returns:
        Their answers, in order.

    Raises:
        MissingAnswer: One had no usable answer. The others have finished by then.

    Example::

        park, library = await together(self.rate("The park?", 1, 5), self.rate("The library?", 1, 5))
    """
    for question in questions:
        if not isinstance(question, CoroutineType):
            raise UsageError(f"together() takes questions that are not yet awaited, not {question!r}.")
    thoughts: Sequence[Any] = questions
    answers: list[Any] = [None] * len(thoughts)
    waiting: Sequence[int] = range(len(thoughts))
    missing: MissingAnswer | None = None
    try:
        while waiting:
            asked, still_waiting = _Batch(), array("L")
            for index in waiting:
                try:
                    batch = thoughts[index].send(None)
                except StopIteration as stop:
                    answers[index] = stop.value
                except MissingAnswer as error:  # The others finish first, so that each is read and counted.
                    missing = missing or (MissingAnswer(error.reason) if isinstance(error, NoAnswer) else error)
                else:
                    still_waiting.append(index)
                    if isinstance(batch, Call):
                        asked.append(batch)
                    elif isinstance(batch, _Batch):
                        asked += batch
                    else:
                        raise UsageError(_NO_ASYNCIO)
            if waiting := still_waiting:
                await _wait_for(asked)
    finally:
        for index in waiting:
            thoughts[index].close()
    if missing:
        raise missing
    return answers


async def or_missing(question: Awaitable[T]) -> T | MissingAnswer:
    """Await a question that may go unanswered. A model can go on after that, as it cannot after a raised error.

    Args:
        question: An ``async`` call that is not yet awaited.

    Returns:
        Its answer, or else a ``MissingAnswer``, whose ``reason`` says why. That one is false in an ``if``, and blank
        in every table. Arithmetic on it raises ``UsageError``, and so does a prompt or a message that holds it.
    """
    try:
        return await question
    except MissingAnswer as error:
        return NoAnswer(error.reason)


def drive(thoughts: Sequence[Thought], answer: Callable[[list[Call]], None]) -> list[Any]:
    """Run the coroutines to their end, passing each batch of questions to ``answer``."""
    everyone = together(*thoughts)
    try:
        while True:
            try:
                batch = everyone.send(None)
            except StopIteration as stop:
                results: list[Any] = stop.value
                return results
            except RuntimeError as error:
                if "event loop" in str(error):
                    raise UsageError(_NO_ASYNCIO) from error
                raise
            answer(batch)
    finally:
        everyone.close()


@contextlib.contextmanager
def seldom_collected(objects: int) -> Iterator[None]:
    """Collect garbage only after so many new objects. Looking through those still in use doubles their cost."""
    before = gc.get_threshold()
    if not 0 < before[0] < objects:
        yield
        return
    gc.set_threshold(objects, 2, 2)  # Old garbage, such as a finished model, must not wait much longer than it did.
    try:
        yield
    finally:
        gc.set_threshold(*before)


class AwaitCheck:
    """Notices an agent's coroutine that was made and never run, which Python would let pass with a warning."""

    def __init__(self) -> None:
        self.made: list[Any] = []

    def released(self, thoughts: list[Thought]) -> list[Thought]:
        """Stop watching coroutines that the driver is about to run."""
        self.made = [] if self.made == thoughts else list(itertools.filterfalse(set(thoughts).__contains__, self.made))
        return thoughts

    def check(self, cause: BaseException | None = None) -> None:
        """Raise if a coroutine never ran. ``cause`` is an error that this may explain."""
        unfinished, self.made = [thought for thought in self.made if thought.cr_frame], []
        idle = [thought for thought in unfinished if inspect.getcoroutinestate(thought) == inspect.CORO_CREATED]
        for thought in idle:
            thought.close()
        if idle and (cause is None or (isinstance(cause, Exception) and not isinstance(cause, LLMABMError))):
            raise UsageError(
                f"{idle[0].__name__}() was called but never ran. In an agent, put `await` before it, inside an "
                '`async def`. In the model, run it with `self.think(agents, "method")` or '
                "`self.think_together([...])`, not `agents.do(...)`."
            ) from cause


class Dropped(BaseException):
    """A sweep has no more use for this run. If its model is used again, ``halt`` is called, and never returns."""

    def __init__(self, halt: Callable[[], None]) -> None:
        self.halt = halt


class Guard:
    """After a failure some agents have changed and others have not, so the model goes no further."""

    def __init__(self, await_check: AwaitCheck) -> None:
        self._await_check = await_check
        self.failure: BaseException | None = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        self.refuse_if_failed()
        try:
            try:
                yield
            except BaseException as error:
                self._await_check.check(error)
                raise
            self._await_check.check()
        except BaseException as error:
            self.failure = error
            raise

    def refuse_if_failed(self) -> None:
        if isinstance(self.failure, Dropped):
            self.failure.halt()
        if self.failure is not None:
            raise LLMABMError(
                f"This model cannot go on, because a step failed part-way ({self.failure!r}). Build it again "
                "with the same seed and session: replies already stored are not asked for again."
            )


def must_be_awaited(model: str) -> Callable[[Asking], Asking]:
    """Show an ``async`` function's calls to the ``AwaitCheck``. ``model`` is the path from its first argument."""
    made = attrgetter(f"{model}._await_check.made")

    def decorate(function: Asking) -> Asking:
        first = next(iter(inspect.signature(function).parameters))

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Thought:
            thought = function(*args, **kwargs)
            made(args[0] if args else kwargs[first]).append(thought)
            return thought

        return cast(Asking, call)

    return decorate


def begin(agent: object, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (bound := getattr(agent, method, None)) is None:
        raise unknown(f"{type(agent).__name__} method", method, [name for name in dir(agent) if name[0] != "_"])
    if not isinstance(thought := bound(*args, **kwargs), CoroutineType):
        raise UsageError(f"think() runs async methods. Write `async def {method}`, or use `agents.do({method!r})`.")
    return thought
