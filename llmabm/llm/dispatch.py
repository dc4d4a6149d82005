"""Sending requests to one back end: in batches, concurrently, at a bounded rate, with bounded retries."""

import dataclasses
import itertools
import math
import queue
import random
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from llmabm.errors import Adapted, BackendError, BudgetExceeded, RateLimited, TransientError, counted, unusable
from llmabm.llm.budget import Ledger, Spend
from llmabm.llm.encoding import KINDS, REPLY_TYPES
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    Receipt,
    Reply,
    Request,
    Scores,
    Text,
    Unfinished,
    with_earlier_calls,
)
from llmabm.llm.source import Source

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 300.0

Keep = Callable[[dict[Request, Reply]], None]


@dataclass
class _Batch:
    requests: list[Request]
    own_bounds: list[tuple[int, int]]
    bounds: list[Spend]
    entry: int


@dataclass
class _History:
    """What has happened so far to the requests that are being sent."""

    failures: Counter[Request] = field(default_factory=Counter)
    attempts: Counter[Request] = field(default_factory=Counter)
    """Those of the failures that count towards giving up."""
    rate_limited: Counter[Request] = field(default_factory=Counter)
    """Since the last call that got through."""
    earlier_calls: defaultdict[Request, list[Receipt]] = field(default_factory=lambda: defaultdict(list))

    def final(self, request: Request, reply: Reply) -> Reply:
        if earlier := self.earlier_calls.pop(request, None):
            reply = with_earlier_calls(reply, earlier)
        return dataclasses.replace(reply, retries=self.failures[request]) if self.failures[request] else reply


_Arrival = tuple[_Batch, Sequence[Reply] | Exception]


class Dispatcher:
    """Only the back end's own methods run in threads; budget, retries and storing stay on the caller's."""

    def __init__(self, source: Source, ledger: Ledger) -> None:
        self._source, self._ledger = source, ledger
        self._proven: set[type] = set()
        self._not_before = 0.0
        self._jitter = random.Random()
        self._markup = source.backend._markup
        """The most that a call can cost, or has cost, as a multiple of its tokens' price."""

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
        history = _History()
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
            fatal = self._receive(arrived, waiting, history, keep)
            error = error or fatal
        if error:
            raise error

    def _book(self, waiting: deque[Request], room: int, must: bool) -> list[_Batch]:
        """Take as many requests as ``room`` batches and the budget allow. Under a limit on rate, one batch."""
        backend, size = self.backend, self.backend.batch_size
        if backend.requests_per_minute or backend.tokens_per_minute:
            room = 1
        own = list(map(backend.token_bound, itertools.islice(waiting, size * room)))
        bounds = list(map(self._at_most, own))
        wanted = [bounds[start : start + size] for start in range(0, len(bounds), size)]
        try:
            booked = self._ledger.book(str(backend), wanted)
        except BudgetExceeded:
            if must:
                raise
            return []
        batches = [
            _Batch([waiting.popleft() for _ in range(count)], own[start : start + count], each[:count], entry)
            for (entry, count), each, start in zip(booked.items(), wanted, itertools.count(0, size), strict=False)
        ]
        self._pause(sum(batches[0].bounds, Spend()).seconds_at(backend))
        return batches

    def _at_most(self, own_bound: tuple[int, int]) -> Spend:
        bound = Spend.of_call(self.backend, *self._source.with_excess(own_bound))
        return dataclasses.replace(bound, cost=bound.cost * self._markup) if bound.cost else bound

    def _receive(
        self, arrived: list[_Arrival], waiting: deque[Request], history: _History, keep: Keep
    ) -> Exception | None:
        """Keep and settle the batches in one go, and queue the failed ones again. Returns any error to stop with."""
        replies: dict[Request, Reply] = {}
        actual, error = {}, None
        for batch, result in arrived:
            if isinstance(result, Unfinished):
                actual[batch.entry] = self._spent_on(batch, [result.receipt])
                history.earlier_calls[batch.requests[0]].append(result.receipt)
                history.rate_limited.clear()
                waiting.extendleft(batch.requests)
            elif isinstance(result, Exception):
                billed = getattr(result, "maybe_billed", False)
                actual[batch.entry] = sum(batch.bounds, Spend()) if billed else Spend(len(batch.requests))
                error = error or self._plan_retry(batch, result, history)
                waiting.extendleft(reversed(batch.requests))
            else:
                self._proven.add(type(batch.requests[0]))
                actual[batch.entry] = self._spent_on(batch, result)
                history.rate_limited.clear()
                for request, reply in zip(batch.requests, result, strict=True):
                    self._source.learn_mode(reply)
                    replies[request] = history.final(request, reply)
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

    def _spent_on(self, batch: _Batch, receipts: Sequence[Receipt]) -> Spend:
        """A count that is missing is booked at its most."""
        actual = Spend()
        for own_bound, bound, used in zip(batch.own_bounds, batch.bounds, receipts, strict=True):
            self._source.learn_excess(own_bound, used)
            is_uncounted = not used.prompt_tokens or (isinstance(used, Text) and used.text)
            completion = used.completion_tokens or (bound.completion_tokens if is_uncounted else 0)
            spend = Spend.of_call(self.backend, used.prompt_tokens or bound.prompt_tokens, completion)
            if used.cost and spend.cost:
                self._markup = max(self._markup, used.cost / spend.cost)
            actual += dataclasses.replace(spend, cost=max(used.cost, spend.cost or 0)) if used.cost else spend
        return actual

    def _plan_retry(self, batch: _Batch, error: Exception, history: _History) -> Exception | None:
        """Returns the error to stop with, if there is to be no retry."""
        if not isinstance(error, TransientError):
            return error
        if isinstance(error, Adapted):
            return None
        is_limited = isinstance(error, RateLimited)
        tally = history.rate_limited if is_limited else history.attempts
        tally.update(batch.requests)
        history.failures.update(batch.requests)
        attempts = max(tally[request] for request in batch.requests)
        if attempts > self.backend.retries:
            advice = " The LLM option requests_per_minute spaces the calls." if is_limited else ""
            failure = BackendError(f"{error} Gave up after {counted(attempts, 'attempt')}.{advice}")
            return unusable(error._unusable, failure)
        if error.wait is not None and error.wait > LONGEST_PAUSE:
            failure = BackendError(f"{error} The server asks for a pause of {error.wait:.0f} seconds.")
            return unusable(self._source.name, failure)
        doublings = attempts + 2 if is_limited else attempts - 1  # Five pauses then outlast a limit's minute.
        backoff = min(FIRST_PAUSE * 2 ** min(doublings, 30), 30) * self._jitter.uniform(0.75, 1.25)
        self._pause(backoff if error.wait is None else error.wait)
        return None

    def _pause(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)


def _call(backend: Backend, requests: list[Any]) -> Sequence[Reply]:
    """One call to the back end, with its replies checked so that a faulty one is never stored."""
    replies = list(backend._call_once(requests))
    expected = REPLY_TYPES[KINDS[type(requests[0])]]
    if len(replies) != len(requests) or not all(isinstance(reply, expected) for reply in replies):
        raise BackendError(f"{backend} must return one {expected.__name__} for each of {len(requests)} requests.")
    return [_checked(backend, request, reply) for request, reply in zip(requests, replies, strict=True)]


def _checked(backend: Backend, request: Any, reply: Reply) -> Reply:
    for name in "prompt_tokens", "completion_tokens", "cost":
        if (amount := getattr(reply, name)) and not 0 < amount < math.inf:
            reply = dataclasses.replace(reply, **{name: getattr(Receipt(), name)})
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
