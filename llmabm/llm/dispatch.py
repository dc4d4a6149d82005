"""Sending requests to one back end: in batches, concurrently, at a bounded rate, with bounded retries."""

import dataclasses
import itertools
import math
import queue
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from llmabm.errors import Adapted, BackendError, BudgetExceeded, TransientError
from llmabm.llm.budget import Ledger, Spend
from llmabm.llm.protocol import Backend, Embedding, Reply, Request, ScoreRequest, Scores, Text, TextRequest

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 300.0

Keep = Callable[[Sequence[Request], Sequence[Reply]], None]


@dataclass
class _Batch:
    requests: list[Request]
    bounds: list[Spend]
    entry: int


class Dispatcher:
    """Only the back end's own methods run in threads; budget, retries and storing stay on the caller's."""

    def __init__(self, backend: Backend, ledger: Ledger) -> None:
        self.backend, self._ledger = backend, ledger
        self._proven: set[type] = set()
        self._not_before = 0.0
        self._hidden_tokens = 0  # The most by which a prompt was billed above its bound.
        self._jitter = random.Random()

    def send(self, requests: Sequence[Request], keep: Keep) -> None:
        """Ask for ``requests``, all of one kind, and hand each batch to ``keep`` as it arrives.

        The first call of a kind travels alone, so a wrong key or a refused parameter costs one call. After
        an error nothing new is sent, but the calls in flight are still awaited and kept.
        """
        kind, waiting = type(requests[0]), deque(requests)
        arrivals: queue.SimpleQueue[tuple[_Batch, Sequence[Reply] | Exception]] = queue.SimpleQueue()
        failures: dict[Request, int] = {}
        in_flight, error = 0, None
        while True:
            if error or (kind is ScoreRequest and not self.backend.scores):
                waiting.clear()
            if not waiting and not in_flight:
                break
            pause = None
            if waiting and in_flight < (self.backend.concurrency if kind in self._proven else 1):
                pause = self._not_before - time.monotonic()
                if pause <= 0:
                    pause = None
                    if batch := self._book(waiting, must=not in_flight):
                        self._start(batch, arrivals.put)
                        in_flight += 1
                        continue
            try:
                batch, result = arrivals.get(timeout=pause)
            except queue.Empty:
                continue
            in_flight -= 1
            if isinstance(result, Exception):
                if fatal := self._failed(batch, result, failures):
                    error = error or fatal
                waiting.extendleft(reversed(batch.requests))
            else:
                self._proven.add(kind)
                counts = [failures.get(request, 0) for request in batch.requests]
                keep(batch.requests, [_retried(*pair) for pair in zip(result, counts, strict=True)])
                self._settle(batch, result)
        if error:
            raise error

    def _book(self, waiting: deque[Request], must: bool) -> _Batch | None:
        """Take as many requests as one batch and the budget allow."""
        backend = self.backend
        sizes = map(backend.token_bound, itertools.islice(waiting, backend.batch_size))
        bounds = [Spend.of_call(backend, prompt + self._hidden_tokens, completion) for prompt, completion in sizes]
        try:
            entry, count = self._ledger.book(str(backend), bounds)
        except BudgetExceeded:
            if must:
                raise
            return None
        self._pause(sum(bounds[:count], Spend()).seconds_at(backend))
        return _Batch([waiting.popleft() for _ in range(count)], bounds[:count], entry)

    def _start(self, batch: _Batch, deliver: Callable[[tuple[_Batch, Sequence[Reply] | Exception]], None]) -> None:
        def work() -> None:
            try:
                deliver((batch, _call(self.backend, batch.requests)))
            except Exception as error:
                deliver((batch, error))

        if self.backend.concurrency == 1:
            work()
        else:
            threading.Thread(target=work, daemon=True).start()  # A daemon, so Ctrl-C never waits for a hang.

    def _settle(self, batch: _Batch, replies: Sequence[Reply]) -> None:
        actual, allowed = Spend(), self._hidden_tokens
        for bound, reply in zip(batch.bounds, replies, strict=True):
            reported = Spend.of_call(self.backend, reply.prompt_tokens, reply.completion_tokens)
            actual += reported if reported.tokens else bound
            self._hidden_tokens = max(self._hidden_tokens, allowed + reported.tokens - bound.tokens)
        self._ledger.settle(batch.entry, actual)

    def _failed(self, batch: _Batch, error: Exception, failures: dict[Request, int]) -> Exception | None:
        """Settle a failed batch and plan its retry. Returns the error to stop with, if there is no retry."""
        billed = isinstance(error, TransientError) and error.maybe_billed
        self._ledger.settle(batch.entry, sum(batch.bounds, Spend()) if billed else Spend(len(batch.requests)))
        if not isinstance(error, TransientError):
            return error
        if isinstance(error, Adapted):
            return None
        for request in batch.requests:
            failures[request] = failures.get(request, 0) + 1
        attempts = max(failures[request] for request in batch.requests)
        if attempts > self.backend.retries:
            return BackendError(f"{error} Gave up after {attempts} attempt{'s' * (attempts > 1)}.")
        if error.wait is not None and error.wait > LONGEST_PAUSE:
            return BackendError(f"{error} The server asks for a pause of {error.wait:.0f} seconds.")
        backoff = min(FIRST_PAUSE * 2 ** (attempts - 1), 30) * self._jitter.uniform(0.75, 1.25)
        self._pause(backoff if error.wait is None else error.wait)
        return None

    def _pause(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)


def _retried(reply: Reply, retries: int) -> Reply:
    return dataclasses.replace(reply, retries=retries) if retries else reply


def _call(backend: Backend, requests: list[Any]) -> Sequence[Reply]:
    """One call to the back end, with its replies checked so that a faulty one is never stored."""
    replies: Sequence[Reply]
    expected: type
    if isinstance(requests[0], ScoreRequest):
        replies, expected = list(backend.score(requests)), Scores
    elif isinstance(requests[0], TextRequest):
        replies, expected = list(backend.generate(requests)), Text
    else:
        replies, expected = list(backend.embed(requests)), Embedding
    if len(replies) != len(requests) or not all(isinstance(reply, expected) for reply in replies):
        raise BackendError(f"{backend} must return one {expected.__name__} for each of {len(requests)} requests.")
    return [_checked(backend, request, reply) for request, reply in zip(requests, replies, strict=True)]


def _checked(backend: Backend, request: Any, reply: Reply) -> Reply:
    if isinstance(reply, Embedding):
        vector = tuple(map(float, reply.vector))
        if not vector or not all(map(math.isfinite, vector)):
            raise BackendError(f"{backend} returned an embedding that is empty or not finite.")
        return dataclasses.replace(reply, vector=vector)
    if isinstance(reply, Scores):
        if isinstance(reply.logprobs, Mapping):
            raise BackendError(f"{backend} gave Scores a dictionary. It takes a list, in the order of the options.")
        logprobs = tuple(map(float, reply.logprobs))
        if logprobs and (len(logprobs) != len(request.options) or not all(map(math.isfinite, logprobs))):
            raise BackendError(f"{backend} scored {len(request.options)} options as {list(logprobs)}.")
        return dataclasses.replace(reply, logprobs=logprobs)
    return reply
