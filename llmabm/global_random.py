"""Giving each run its own state of the global generators, ``random`` and ``numpy.random``.

The generators belong to the whole process, so runs in several threads take turns: one waits for its LLM while another
goes on. Whatever state the program had before is put back afterwards.
"""

import contextlib
import random
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_turn, _thread = threading.Lock(), threading.local()


class GlobalRandom:
    """One run's state of both generators. Their streams are unrelated to the model's own ``random`` and ``rng``."""

    def __init__(self, seed: object) -> None:
        own = random.Random(f"global generators/{seed}")
        for_numpy = np.random.RandomState(own.getrandbits(32))
        self._other: tuple[Any, Any] = own.getstate(), for_numpy.get_state(legacy=False)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """It can be entered again, and the streams then carry on.

        Inside another's block it keeps that one's turn, since the caller may hold a lock that the next run wants.
        """
        is_nested = getattr(_thread, "in_use", None) is not None
        begin, end = (self._swap, self._swap) if is_nested else (self._begin_turn, self._end_turn)
        begin()
        try:
            yield
        finally:
            end()

    def _begin_turn(self) -> None:
        _turn.acquire()
        _thread.in_use = self
        self._swap()

    def _end_turn(self) -> None:
        if getattr(_thread, "in_use", None) is self:  # Ctrl-C may have come while it waited for its turn.
            self._swap()
            _thread.in_use = None
            _turn.release()

    def _swap(self) -> None:
        (python, numpy), self._other = self._other, (random.getstate(), np.random.get_state(legacy=False))
        random.setstate(python)
        np.random.set_state(numpy)


@contextlib.contextmanager
def set_aside() -> Iterator[None]:
    """For code that a replay leaves out, such as a back end's. What that draws must not move the run's streams."""
    if (run := getattr(_thread, "in_use", None)) is None:
        yield
        return
    run._end_turn()
    try:
        yield
    finally:
        run._begin_turn()
