"""Sending requests to one back end: in batches, concurrently, at a bounded rate, with bounded retries."""

import contextlib
import dataclasses
import itertools
import math
import queue
import random
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from llmabm.errors import Adapted, BackendError, BudgetExceeded, RateLimited, TransientError, counted, unusable
from llmabm.llm.budget import Ledger, Spend
from llmabm.llm.concurrency import Concurrency
from llmabm.llm.encoding import KINDS, REPLY_TYPES
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    Keep,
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
_LONGEST_SLEEP = 0.5
"""The system may give Ctrl-C to a call's thread, and Python then acts on it only once the main thread wakes."""
_FLOATS = frozenset([float])
_AT_FAULT = "_requests_at_fault"


@dataclass
class _Batch:
    requests: list[Request]
    own_bounds: list[tuple[int, int]]
    bounds: list[Spend]
    entry: int
    stage: int
    """Of the concurrency, when it was sent."""
    sent_at: float = field(default_factory=time.monotonic)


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
        self._concurrency: defaultdict[type, Concurrency] = defaultdict(lambda: self.backend._new_concurrency())
        self._not_before = 0.0
        self._jitter = random.Random()
        self._markup = source.backend._markup
        """The most that a call can cost, or has cost, as a multiple of its tokens' price."""

    @property
    def backend(self) -> Backend:
        return self._source.backend

    def at_a_time(self, kind: type) -> int:
        """How many requests of a kind it would now have in flight."""
        return self._concurrency[kind].limit * self.backend.batch_size

    def send(self, requests: Sequence[Request], keep: Keep) -> None:
        """Ask for ``requests``, all of one kind, and hand the replies to ``keep`` as they arrive.

        The first call of a kind travels alone, so a wrong key or a refused parameter costs one call. After
        an error nothing new is sent, but the calls in flight are still awaited and kept.
        """
        with contextlib.closing(_Calls(self.backend, keep)) as calls:
            if error := self._send(requests, calls, keep):
                raise error

    def _send(self, requests: Sequence[Request], calls: "_Calls", keep: Keep) -> Exception | None:
        kind, waiting, history, error = type(requests[0]), deque(requests), _History(), None
        concurrency = self._concurrency[kind]
        while True:
            if error or not self._source.can_answer(requests[0]):
                waiting.clear()
            if not waiting and not calls.in_flight:
                return error
            pause = None
            if waiting and (room := (concurrency.limit if kind in self._proven else 1) - calls.in_flight) > 0:
                pause = self._not_before - time.monotonic()
                if pause <= 0:
                    pause = None
                    if batches := self._book(waiting, room, must=not calls.in_flight):
                        for batch in batches:
                            calls.start(batch)
                        continue
            if not calls.has_arrivals:
                self._ledger.flush()
            if arrived := calls.arrivals(pause):
                if kind in self._proven and len(requests) > self.at_a_time(kind):
                    for batch in (batch for batch, result in arrived if not isinstance(result, Exception)):
                        concurrency.answered(batch.stage, time.monotonic() - batch.sent_at)
                fatal = self._receive(arrived, waiting, history, keep)
                error = error or fatal

    def _book(self, waiting: deque[Request], room: int, must: bool) -> list[_Batch]:
        """Take as many requests as ``room`` batches and the budget allow. Under a limit on rate, one batch."""
        backend, kind = self.backend, type(waiting[0])
        size, stage = backend._requests_a_call(kind), self._concurrency[kind].stage
        if is_spaced := backend.requests_per_minute or backend.tokens_per_minute:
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
            _Batch([waiting.popleft() for _ in range(count)], own[start : start + count], each[:count], entry, stage)
            for (entry, count), each, start in zip(booked.items(), wanted, itertools.count(0, size), strict=False)
        ]
        if is_spaced:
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
                if not error and (error := self._plan_retry(batch, result, history)):
                    vars(error)[_AT_FAULT] = batch.requests
                waiting.extendleft(reversed(batch.requests))
                if isinstance(result, RateLimited) and len(waiting) > 1 == self.at_a_time(type(waiting[0])):
                    waiting.insert(1, waiting.popleft())  # The next goes first, to show whether any gets through.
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
        self._concurrency[type(batch.requests[0])].failed(batch.stage, is_rate_limit=is_limited)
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
        # Fewer calls at once may be all that a limit asks for. If not, five pauses outlast its minute.
        doublings = attempts + 2 if is_limited and attempts > 1 else attempts - 1
        backoff = min(FIRST_PAUSE * 2 ** min(doublings, 30), 30) * self._jitter.uniform(0.75, 1.25)
        self._pause(backoff if error.wait is None else error.wait)
        return None

    def _pause(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)


def requests_at_fault(error: Exception) -> Sequence[Request]:
    """Those of the call that failed, if ``send`` raised the error for that reason."""
    return list(vars(error).get(_AT_FAULT, ()))


class _Calls:
    """Those in flight. Where there can be several, they are made in threads, which serve one call after another."""

    def __init__(self, backend: Backend, keep: Keep) -> None:
        self.in_flight = 0
        self._backend, self._keep, self._threads = backend, keep, 0
        self._to_make: queue.SimpleQueue[_Batch | None] = queue.SimpleQueue()
        self._arrivals: queue.SimpleQueue[_Arrival] = queue.SimpleQueue()

    @property
    def has_arrivals(self) -> bool:
        return not self._arrivals.empty()

    def start(self, batch: _Batch) -> None:
        self.in_flight += 1
        if self._backend.concurrency == 1:
            self._make(batch, self._keep)
            return
        self._to_make.put(batch)
        if self._threads < self.in_flight:
            self._threads += 1
            threading.Thread(target=self._work, daemon=True).start()  # A daemon, so Ctrl-C never waits for a hang.

    def arrivals(self, timeout: float | None) -> list[_Arrival]:
        """All that have come, after a short wait for one."""
        try:
            arrived = [self._arrivals.get(timeout=min(timeout or _LONGEST_SLEEP, _LONGEST_SLEEP))]
        except queue.Empty:
            return []
        arrived += [self._arrivals.get() for _ in range(self._arrivals.qsize())]
        self.in_flight -= len(arrived)
        return arrived

    def close(self) -> None:
        for _ in range(self._threads):
            self._to_make.put(None)

    def _work(self) -> None:
        while batch := self._to_make.get():
            self._make(batch, lambda replies: None)

    def _make(self, batch: _Batch, keep_early: Keep) -> None:
        try:
            self._arrivals.put((batch, _call(self._backend, batch.requests, keep_early)))
        except Exception as error:
            self._arrivals.put((batch, error))


def _call(backend: Backend, requests: list[Any], keep_early: Keep) -> Sequence[Reply]:
    """One call to the back end, with its replies checked so that a faulty one is never stored."""
    replies = list(backend._call_once(requests, keep_early))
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
        is_plain = type(reply.logprobs) is tuple and _FLOATS.issuperset(map(type, reply.logprobs))
        return reply if is_plain else dataclasses.replace(reply, logprobs=logprobs)
    return reply
