"""The end that holds the store and the ledger."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from llmabm.errors import BudgetExceeded, InputError
from llmabm.llm import inputs
from llmabm.llm.budget import Spend
from llmabm.llm.protocol import Backend
from llmabm.llm.session import Session
from llmabm.llm.spec import from_spec

Caller = tuple[str, int]
"""A worker's id, with a number for its end of the connection."""
Invocation = tuple[str, tuple[Any, ...]]
"""A method of the server, such as "claim" or "store.put", with its arguments."""

_PAUSE = 0.05


class NotYet(Exception):
    """The worker is to ask again after ``args[0]`` seconds."""


class Closing(BudgetExceeded):
    """The sweep is stopping for a reason of its own, so this run may make no new call."""


class SessionServer:
    def __init__(self, session: Session, backends: Mapping[str, Backend]) -> None:
        self.store, self.warn_once, self.closing = session.store, session.shared.warn_once, False
        self._ledger, self._backends = session.ledger, dict(backends)
        self._gives_scores: dict[str, bool] = {}
        self._probing: dict[str, Caller] = {}
        self._asking: dict[Caller, set[str]] = {}
        self._booked: dict[int, Caller] = {}
        self._not_before: dict[str, float] = {}

    def serve(self, caller: Caller, invocations: Sequence[Invocation]) -> Any:
        """Call each method in turn, and return what the last one does."""
        self._caller = caller
        *_, last = (attrgetter(method)(self)(*args) for method, args in invocations)
        return list(last) if isinstance(last, Iterator) else last

    def keep_only(self, workers: Collection[str]) -> None:
        """Wait no longer for any other worker. What it had in flight stays booked."""
        self._forget(lambda caller: caller[0] not in workers)

    def backend(self, spec: str, options: Mapping[str, Any]) -> Backend:
        backend = self._backends.get(spec) or from_spec(spec, options)
        return self._backends.setdefault(str(backend), backend)

    def mode(self, llm: str, found: bool | None) -> bool | None:
        """Whether the LLM gives scores. One caller is told None, and the others wait for what it ``found``."""
        if found is not None:
            return self._gives_scores.setdefault(llm, found)
        if llm not in self._gives_scores and self._probing.setdefault(llm, self._caller) != self._caller:
            raise NotYet(_PAUSE)
        return self._gives_scores.get(llm)

    def claim(self, keys: Sequence[str]) -> tuple[list[str], list[str]]:
        """The keys that the caller is to ask an LLM for, and those that other workers are asking for already."""
        self.release()
        stored, taken = self.store.get(keys), set().union(*self._asking.values())
        free, later = ([key for key in keys if key not in stored and (key in taken) == held] for held in (False, True))
        if later and not free:
            raise NotYet(_PAUSE)
        self._asking[self._caller] = set(free)
        return free, later

    def release(self) -> None:
        self._forget(lambda caller: caller == self._caller)

    def book(self, llm: str, batches: Sequence[Sequence[Spend]]) -> dict[int, int]:
        if self.closing:
            raise Closing
        if (early := self._not_before.get(llm, 0) - time.monotonic()) > 0:
            raise NotYet(early)
        try:
            booked = self._ledger.book(llm, batches)
        except BudgetExceeded:
            if self._booked and self._caller not in self._booked.values():  # The others may use less than they booked.
                raise NotYet(_PAUSE) from None
            raise
        self._booked |= dict.fromkeys(booked, self._caller)
        if llm in self._backends:  # Under a limit on rate, there is one batch.
            first = sum(batches[0][: next(iter(booked.values()))], Spend())
            self._not_before[llm] = time.monotonic() + first.seconds_at(self._backends[llm])
        return booked

    def settle(self, actual: Mapping[int, Spend]) -> None:
        self._booked = {entry: caller for entry, caller in self._booked.items() if entry not in actual}
        self._ledger.settle(actual)

    def spent(self) -> Spend:
        return self._ledger.spent

    def file(self, path: str, reading: str) -> tuple[str, str | bytes]:
        """A file's hash, with what was read from it before, or else its bytes."""
        digest, data = inputs.unchanged(self.store, path, reading)
        try:
            return digest, Path(path).expanduser().read_bytes() if data is None else data
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None

    def _forget(self, is_gone: Callable[[Caller], bool]) -> None:
        self._asking = {caller: keys for caller, keys in self._asking.items() if not is_gone(caller)}
        self._booked = {entry: caller for entry, caller in self._booked.items() if not is_gone(caller)}
        self._probing = {llm: caller for llm, caller in self._probing.items() if not is_gone(caller)}
