"""A worker's session. It asks the LLM itself, but its store, budget and input files are those of a ``Desk``."""

import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from llmabm.errors import InputError
from llmabm.llm.budget import Budget, Ledger, Spend
from llmabm.llm.desk import NotYet
from llmabm.llm.protocol import Backend, Reply, Request, ScoreRequest
from llmabm.llm.session import LogEntry, Question, Session, Source
from llmabm.llm.store import CallStore, call_key

Line = Callable[..., Any]
"""Calls ``Desk.serve`` with a service and its arguments, and returns or raises what that does."""


class RemoteSession(Session):
    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = _patient(line)
        self.store, self.ledger = _Store(self._line), _Ledger(self._line)
        self.entries: list[LogEntry] = []
        """The log travels with the run's tables, so that a run that is begun again is not logged twice."""
        self.llm_failed = False
        self._gives_scores: dict[Source, bool] = {}

    def source(self, llm: str | Backend) -> Source:
        """A spec is read where the sweep was started, since its server may be named in that environment."""
        return super().source(self._line("backend", llm) if isinstance(llm, str) and llm not in self._sources else llm)

    def add_to_log(self, entries: Sequence[LogEntry]) -> None:
        self.entries += entries

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._line("warn", topic, message)

    def _find(self, source: Source, asked: dict[Request, list[Question]]) -> dict[Request, tuple[int, Reply]]:
        self.llm_failed = True
        identity, found = self._identity(source), dict[Request, tuple[int, Reply]]()
        waiting = {call_key(identity, request): request for request in asked}
        try:
            while waiting:
                mine = [waiting.pop(key) for key in self._line("claim", list(waiting))]
                found |= super()._find(source, {request: asked[request] for request in mine})
        finally:
            if len(found) < len(asked):  # Otherwise its claims are to stored replies, which hold nobody up.
                self._line("release")
        self.llm_failed = False
        return found

    def _before_sending(self, question: Question) -> None:
        source = question.source
        if isinstance(question.request, ScoreRequest) and not source.backend.fixed and source not in self._gives_scores:
            known = self._line("mode", source.name, None)
            if known is not None:
                self._adopt(source, known)

    def _note_mode(self, source: Source) -> None:
        """The sweep's first reply decides, as in one process, and not each worker's own."""
        known = self._gives_scores.get(source)
        self._adopt(source, self._line("mode", source.name, source.backend.scores) if known is None else known)
        super()._note_mode(source)

    def _adopt(self, source: Source, gives_scores: bool) -> None:
        source.backend.scores = self._gives_scores[source] = gives_scores
        if gives_scores:
            source.backend._expect_scores()

    def _input(self, path: str, reading: str, read: Callable[[Path], Any]) -> tuple[str, str]:
        digest, content = self._line("file", path, reading)
        if isinstance(content, str):
            return digest, content
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, Path(path).name)
            copy.write_bytes(content)
            try:
                return digest, json.dumps(read(copy))
            except InputError as error:
                raise InputError(str(error).replace(str(copy), path)) from None


class _Store(CallStore):
    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line

    def get_all(self, keys: Iterable[str]) -> dict[str, tuple[int, Reply]]:
        return dict(self._line("get_all", list(keys)))

    def put(self, entries: Iterable[tuple[str, Request, Reply]]) -> list[tuple[int, Reply]]:
        return list(self._line("put", list(entries)))

    def query(self, sql: str, *values: object) -> Iterator[tuple[Any, ...]]:
        yield from self._line("query", sql, values)

    def write(self, sql: str, rows: Iterable[tuple[object, ...]] = ((),)) -> None:
        self._line("write", sql, list(rows))


class _Ledger(Ledger):
    def __init__(self, line: Line) -> None:
        self._line = line

    @property
    def spent(self) -> Spend:
        return Ledger(_Store(self._line), Budget()).spent

    def book(self, llm: str, bounds: Sequence[Spend]) -> tuple[int, int]:
        entry, count = self._line("book", llm, bounds)
        return entry, count

    def settle(self, entry: int, actual: Spend) -> None:
        self._line("settle", entry, actual)


def _patient(line: Line) -> Line:
    def call(*request: Any) -> Any:
        while True:
            try:
                return line(*request)
            except NotYet as later:
                time.sleep(later.args[0])

    return call
