"""Sending requests to one back end: in batches, concurrently, at a bounded rate, with bounded retries."""

import dataclasses
import itertools
import math
import queue
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from llmabm.errors import Adapted, BackendError, BudgetExceeded, TransientError, counted, unusable
from llmabm.llm.budget import Ledger, Spend
from llmabm.llm.protocol import Backend, Embedding, Reply, Request, ScoreRequest, Scores, Text, TextRequest
from llmabm.llm.source import Source

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 300.0

Keep = Callable[[dict[Request, Reply]], None]


@dataclass
class _Batch:
    requests: list[Request]
    bounds: list[Spend]
    entry: int


_Arrival = tuple[_Batch, Sequence[Reply] | Exception]


class Dispatcher:
    """Only the back end's own methods run in threads; budget, retries and storing stay on the caller's."""

    def __init__(self, source: Source, ledger: Ledger) -> None:
        self._source, self._ledger = source, ledger
        self._proven: set[type] = set()
        self._not_before = 0.0
        self._hidden_tokens = 0  # The most by which a prompt was billed above its bound.
        self._jitter = random.Random()

    @property
    def backend(self) -> Backend:
        return self._source.backend

    def send(self, requests: Sequence[Request], keep: Keep) -> None:
        """Ask for ``requests``, all of one kind, and hand the replies to ``keep`` as they arrive.

        The first call of a kind travels alone, so a wrong key or a refused parameter costs one call. After
        an error nothing new is sent, but the calls in flight are still awaited and kept.
        """
        kind, waiting = type(requests[0]), deque(requests)
        arrivals: queue.SimpleQueue[_Arrival] = queue.SimpleQueue()
        failures: Counter[Request] = Counter()
        in_flight, error = 0, None
        while True:
            if error or not self._source.can_answer(requests[0]):
                waiting.clear()
            if not waiting and not in_flight:
                break
            pause = None
            if waiting and (room := (self.backend.concurrency if kind in self._proven else 1) - in_flight) > 0:
                pause = self._not_before - time.monotonic()
                if pause <= 0:
                    pause = None
                    if batches := self._book(waiting, room, must=not in_flight):
                        for batch in batches:
                            self._start(batch, arrivals.put)
                        in_flight += len(batches)
                        continue
            if arrivals.empty():
                self._ledger.flush()
            try:
                arrived = [arrivals.get(timeout=pause)]
            except queue.Empty:
                continue
            arrived += [arrivals.get() for _ in range(arrivals.qsize())]
            in_flight -= len(arrived)
            fatal = self._receive(arrived, waiting, failures, keep)
            error = error or fatal
        if error:
            raise error

    def _book(self, waiting: deque[Request], room: int, must: bool) -> list[_Batch]:
        """Take as many requests as ``room`` batches and the budget allow. Under a limit on rate, one batch."""
        backend, size = self.backend, self.backend.batch_size
        if backend.requests_per_minute or backend.tokens_per_minute:
            room = 1
        sizes = map(backend.token_bound, itertools.islice(waiting, size * room))
        bounds = [Spend.of_call(backend, prompt + self._hidden_tokens, completion) for prompt, completion in sizes]
        wanted = [bounds[start : start + size] for start in range(0, len(bounds), size)]
        try:
            booked = self._ledger.book(str(backend), wanted)
        except BudgetExceeded:
            if must:
                raise
            return []
        batches = [
            _Batch([waiting.popleft() for _ in range(count)], each[:count], entry)
            for (entry, count), each in zip(booked.items(), wanted, strict=False)
        ]
        self._pause(sum(batches[0].bounds, Spend()).seconds_at(backend))
        return batches

    def _receive(
        self, arrived: list[_Arrival], waiting: deque[Request], failures: Counter[Request], keep: Keep
    ) -> Exception | None:
        """Keep and settle the batches in one go, and queue the failed ones again. Returns any error to stop with."""
        replies: dict[Request, Reply] = {}
        actual, error = {}, None
        for batch, result in arrived:
            if isinstance(result, Exception):
                billed = isinstance(result, TransientError) and result.maybe_billed
                actual[batch.entry] = sum(batch.bounds, Spend()) if billed else Spend(len(batch.requests))
                error = error or self._plan_retry(batch, result, failures)
                waiting.extendleft(reversed(batch.requests))
            else:
                self._proven.add(type(batch.requests[0]))
                actual[batch.entry] = self._spent_on(batch, result)
                for request, reply in zip(batch.requests, result, strict=True):
                    self._source.learn_mode(reply)
                    replies[request] = _retried(reply, failures[request])
        if replies:
            keep(replies)
        self._ledger.settle(actual)
        return error

    def _start(self, batch: _Batch, deliver: Callable[[_Arrival], None]) -> None:
        def work() -> None:
            try:
                deliver((batch, _call(self.backend, batch.requests)))
            except Exception as error:
                deliver((batch, error))

        if self.backend.concurrency == 1:
            work()
        else:
            threading.Thread(target=work, daemon=True).start()  # A daemon, so Ctrl-C never waits for a hang.

    def _spent_on(self, batch: _Batch, replies: Sequence[Reply]) -> Spend:
        actual, allowed = Spend(), self._hidden_tokens
        for bound, reply in zip(batch.bounds, replies, strict=True):
            reported = Spend.of_call(self.backend, reply.prompt_tokens, reply.completion_tokens)
            actual += reported if reported.tokens else bound
            self._hidden_tokens = max(self._hidden_tokens, allowed + reported.tokens - bound.tokens)
        return actual

    def _plan_retry(self, batch: _Batch, error: Exception, failures: Counter[Request]) -> Exception | None:
        """Returns the error to stop with, if there is to be no retry."""
        if not isinstance(error, TransientError):
            return error
        if isinstance(error, Adapted):
            return None
        failures.update(batch.requests)
        attempts = max(failures[request] for request in batch.requests)
        if attempts > self.backend.retries:
            failure = BackendError(f"{error} Gave up after {counted(attempts, 'attempt')}.")
            return unusable(error._unusable, failure)
        if error.wait is not None and error.wait > LONGEST_PAUSE:
            failure = BackendError(f"{error} The server asks for a pause of {error.wait:.0f} seconds.")
            return unusable(self._source.name, failure)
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
