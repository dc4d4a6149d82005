"""One session that serves workers in other processes, so that they share its replies, caps and limits on rate."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from llmabm.errors import BudgetExceeded, InputError
from llmabm.llm import inputs
from llmabm.llm.budget import Spend
from llmabm.llm.protocol import Backend
from llmabm.llm.session import Session
from llmabm.llm.spec import from_spec

_PAUSE = 0.05


class NotYet(Exception):
    """The worker is to ask again after ``args[0]`` seconds."""


class Closing(BudgetExceeded):
    """The sweep is stopping for a reason of its own, so this run may make no new call."""


class Desk:
    """The other end of each ``RemoteSession``. A caller is a worker's id, with a number for one of its threads."""

    def __init__(self, session: Session, backends: Mapping[str, Backend]) -> None:
        self.closing = False
        self._session, self._backends = session, backends
        self._gives_scores: dict[str, bool] = {}
        self._probing: dict[str, tuple[str, int]] = {}
        self._asking: dict[tuple[str, int], set[str]] = {}
        self._booked: dict[int, tuple[str, int]] = {}
        self._not_before: dict[str, float] = {}

    def serve(self, caller: tuple[str, int], service: str, *args: Any) -> Any:
        self._caller, store = caller, self._session.store
        services: dict[str, Callable[..., Any]] = {
            "query": lambda sql, values: list(store.query(sql, *values)),
            "write": store.write,
            "get_all": store.get_all,
            "put": store.put,
            "warn": self._session.warn_once,
            "backend": lambda spec: self._backends.get(spec) or from_spec(spec),
            "mode": self._mode,
            "claim": self._claim,
            "release": lambda: self._forget(lambda other: other == caller),
            "book": self._book,
            "settle": self._settle,
            "file": self._file,
        }
        return services[service](*args)

    def keep_only(self, workers: Collection[str]) -> None:
        """Wait no longer for any other worker. What it had in flight stays booked."""
        self._forget(lambda caller: caller[0] not in workers)

    def _forget(self, is_gone: Callable[[tuple[str, int]], bool]) -> None:
        self._asking = {caller: keys for caller, keys in self._asking.items() if not is_gone(caller)}
        self._booked = {entry: caller for entry, caller in self._booked.items() if not is_gone(caller)}
        self._probing = {llm: caller for llm, caller in self._probing.items() if not is_gone(caller)}

    def _mode(self, llm: str, found: bool | None) -> bool | None:
        """Whether the LLM gives scores. One caller is told None, and the others wait for what it ``found``."""
        if found is not None:
            return self._gives_scores.setdefault(llm, found)
        if llm not in self._gives_scores and self._probing.setdefault(llm, self._caller) != self._caller:
            raise NotYet(_PAUSE)
        return self._gives_scores.get(llm)

    def _claim(self, keys: Sequence[str]) -> list[str]:
        """Those of the keys that no other worker is asking an LLM for, so that nothing is paid for twice."""
        self._asking.pop(self._caller, None)
        taken = set().union(*(others.intersection(keys) for others in self._asking.values()))
        taken -= self._session.store.get_all(taken).keys()
        if not (free := [key for key in keys if key not in taken]):
            raise NotYet(_PAUSE)
        self._asking[self._caller] = set(free)
        return free

    def _book(self, llm: str, bounds: Sequence[Spend]) -> tuple[int, int]:
        if self.closing:
            raise Closing
        if (early := self._not_before.get(llm, 0) - time.monotonic()) > 0:
            raise NotYet(early)
        try:
            entry, count = self._session.ledger.book(llm, bounds)
        except BudgetExceeded:
            if self._booked and self._caller not in self._booked.values():  # The others may use less than they booked.
                raise NotYet(_PAUSE) from None
            raise
        self._booked[entry] = self._caller
        if llm in self._backends:
            self._not_before[llm] = time.monotonic() + sum(bounds[:count], Spend()).seconds_at(self._backends[llm])
        return entry, count

    def _settle(self, entry: int, actual: Spend) -> None:
        self._booked.pop(entry, None)
        self._session.ledger.settle(entry, actual)

    def _file(self, path: str, reading: str) -> tuple[str, str | bytes]:
        """A file's hash, with what was read from it before, or else its bytes."""
        digest, data = inputs.unchanged(self._session.store, path, reading)
        try:
            return digest, Path(path).expanduser().read_bytes() if data is None else data
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
