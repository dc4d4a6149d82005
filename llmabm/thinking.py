"""Running agents' coroutines without an event loop, so that their questions travel in batches.

Every coroutine runs until it needs the LLM. When all are waiting, their questions are answered together
and each goes on. The order is fixed, and does not depend on which replies were already stored.
"""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable, Sequence
from types import coroutine
from typing import Any, TypeVar

from llmabm.errors import LLMABMError, MissingAnswer, UsageError
from llmabm.llm.session import Question

T = TypeVar("T")
Thought = Coroutine[Any, Any, Any]

_NO_ASYNCIO = "Agents run without asyncio. To ask several questions at once, use `await llmabm.together(...)`."


class _Batch(list[Question]):
    """What a waiting coroutine hands to the driver."""


@coroutine
def wait_for(questions: Iterable[Question]) -> Generator[_Batch, None, None]:
    yield _Batch(questions)


async def together(*questions: Awaitable[T]) -> list[T]:
    """Await several of an agent's questions in the same batch, and return their answers in order.

    Example::

        park, library = await together(self.rate("The park?", 1, 5), self.rate("The library?", 1, 5))
    """
    for question in questions:
        if not inspect.iscoroutine(question):
            raise UsageError(f"together() takes questions that are not yet awaited, not {question!r}.")
    waiting: dict[int, Any] = dict(enumerate(questions))
    answers: dict[int, T] = {}
    missing: MissingAnswer | None = None
    try:
        while waiting:
            asked: list[Question] = []
            for index, thought in list(waiting.items()):
                try:
                    batch = thought.send(None)
                except StopIteration as stop:
                    answers[index] = stop.value
                    del waiting[index]
                except MissingAnswer as error:  # The others finish first, so that each is read and counted.
                    missing = missing or error
                    del waiting[index]
                else:
                    if not isinstance(batch, _Batch):
                        raise UsageError(_NO_ASYNCIO)
                    asked += batch
            if asked:
                await wait_for(asked)
    finally:
        for thought in waiting.values():
            thought.close()
    if missing:
        raise missing
    return [answers[index] for index in range(len(questions))]


async def or_missing(question: Awaitable[T]) -> T | MissingAnswer:
    """The answer, or the error if there is none. A model can go on after that, as it cannot after a raised one."""
    try:
        return await question
    except MissingAnswer as error:
        return error


def drive(thoughts: Sequence[Thought], answer: Callable[[list[Question]], None]) -> list[Any]:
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


class Watch:
    """Notices an agent's coroutine that was made and never run, which Python would let pass with a warning."""

    def __init__(self) -> None:
        self._made: list[Thought] = []

    def add(self, thought: Thought) -> None:
        self._made.append(thought)

    def release(self, thoughts: Iterable[Thought]) -> None:
        """Stop watching coroutines that the driver is about to run."""
        driven = set(thoughts)
        self._made = [thought for thought in self._made if thought not in driven]

    def check(self, cause: BaseException | None = None) -> None:
        """Raise if a coroutine never ran. ``cause`` is an error that this may explain."""
        idle = [thought for thought in self._made if inspect.getcoroutinestate(thought) == inspect.CORO_CREATED]
        self._made = []
        for thought in idle:
            thought.close()
        if idle and (cause is None or (isinstance(cause, Exception) and not isinstance(cause, LLMABMError))):
            name = getattr(idle[0], "__name__", "A method")
            raise UsageError(
                f"{name}() was called but never ran. In an agent, write `await self.{name}(...)` inside an "
                f'`async def`. In the model, run that with `self.think(agents, "method")`, not `agents.do(...)`.'
            ) from cause
