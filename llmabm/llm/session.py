"""The path of every question: memory, the run's store, the shared cache, and only then the LLM."""

import json
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from llmabm.errors import InputError, LLMWarning
from llmabm.llm import inputs
from llmabm.llm.budget import Budget, Ledger
from llmabm.llm.dispatch import Dispatcher
from llmabm.llm.protocol import Backend, Reply, Request, ScoreRequest, Scores
from llmabm.llm.spec import from_spec
from llmabm.llm.store import CallStore, cache_folder, call_key

LOW_MASS = 0.2
_REMEMBERED_SCORES = 100_000
_UNSCORED = Scores(())

LogEntry = tuple[int, int, int, str, str, str, int]
"""A row of the store's table ``calls``."""


@dataclass(eq=False)
class Source:
    """A back end as one session knows it."""

    name: str
    backend: Backend
    dispatcher: Dispatcher
    settings: dict[str, Any]
    identity: dict[str, Any] | None = None
    fingerprints: set[str] = field(default_factory=set)
    remembered: dict[Request, tuple[int, Reply]] = field(default_factory=dict)

    def can_answer(self, request: Request) -> bool:
        return self.backend.scores or not isinstance(request, ScoreRequest)


@dataclass(eq=False, slots=True)
class Question:
    """One agent's request. The session fills in ``reply``, and the agent says in ``outcome`` what it was worth."""

    source: Source
    request: Request
    step: int
    agent: int
    purpose: str
    reply: Reply = _UNSCORED
    row: int | None = None
    outcome: str = "unread"

    def __await__(self) -> Generator[Self, None, Self]:
        yield self
        return self


class Session:
    """Keeps every call in ``path`` (in memory without one) and spends no more than ``budget``.

    Pass one session to several models to share replies and a budget between them::

        with Session("calls.sqlite", Budget(max_calls=500)) as session:
            Debate(llm="openai:my-model@http://localhost:8000/v1", session=session).run_model()
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, budget: Budget | None = None) -> None:
        self.store = CallStore(None if path is None else Path(path))
        self.ledger = Ledger(self.store, budget or Budget())
        self.run = 0
        self.on_progress: Callable[[], None] = lambda: None
        """Called before questions go to an LLM, and after each batch of replies is stored. It may raise to stop."""
        self._sources: dict[str, Source] = {}
        self._warned: set[str] = set()
        self._log_is_stale = False
        self._loaded: dict[tuple[str, str], Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close(seal=True)
        if "_cache" in vars(self):
            self._cache.close()

    def source(self, llm: str | Backend) -> Source:
        """The source for a spec or back end. Equal names share one, and so share its limits."""
        if isinstance(llm, str):
            return self._sources.get(llm) or self.source(from_spec(llm))
        if not isinstance(llm, Backend):
            raise InputError(f"llm must be a spec such as 'hf:NAME' or an llmabm.llm.Backend, not {llm!r}.")
        name = str(llm)
        if name not in self._sources:
            backend = self._stand_in(llm)
            self._sources[name] = Source(name, backend, Dispatcher(backend, self.ledger), _settings(llm))
        source = self._sources[name]
        if llm is not source.backend and type(llm).identity is Backend.identity and _settings(llm) != source.settings:
            raise InputError(f"Two back ends with different settings are both named {name!r}. Set their `name`.")
        return source

    def answer(self, questions: Sequence[Question]) -> None:
        """Give each question its reply. Equal requests are asked once."""
        groups: dict[tuple[Source, type], dict[Request, list[Question]]] = defaultdict(dict)
        for question in questions:
            if found := question.source.remembered.get(question.request):
                question.row, question.reply = found
            else:
                groups[question.source, type(question.request)].setdefault(question.request, []).append(question)
        for (source, _), asked in groups.items():
            for request, found in self._find(source, asked).items():
                self._inspect(source, found[1], asked[request][0].purpose)
                if isinstance(request, ScoreRequest):
                    if len(source.remembered) >= _REMEMBERED_SCORES:
                        source.remembered.clear()
                    source.remembered[request] = found
                for question in asked[request]:
                    question.row, question.reply = found

    def log(self, questions: Sequence[Question]) -> None:
        """Record who asked what, and what came of it."""
        self.add_to_log(
            [
                (self.run, asked.step, asked.agent, asked.purpose, asked.source.name, asked.outcome, asked.row)
                for asked in questions
                if asked.row is not None
            ]
        )

    def add_to_log(self, entries: Sequence[LogEntry]) -> None:
        if self._log_is_stale and entries:
            self.clear_log()
        self.store.write("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)", entries)

    def clear_log(self) -> None:
        self.store.write("DELETE FROM calls")
        self._log_is_stale = False

    def load(self, path: str, reading: str, read: Callable[[Path], Any]) -> Any:
        """What ``read`` makes of a file, kept in the store under the name ``reading``."""
        if (path, reading) not in self._loaded:
            digest, data = self._input(path, reading, read)
            self.store.write("INSERT OR IGNORE INTO inputs VALUES (?, ?, ?, ?)", [(path, reading, digest, data)])
            self._loaded[path, reading] = json.loads(data)
        return self._loaded[path, reading]

    def restart(self, llms: Iterable[Backend], *, ask_again: bool, failed_runs: Iterable[int] = ()) -> None:
        """Begin another attempt at the same runs, once ``llms`` prove to be the models on record.

        With ``ask_again``, the unusable replies that ended the last attempt no longer answer their requests, and nor
        do those that ended ``failed_runs``. They stay in the store under another key. The old log stays until the
        new attempt has an entry.
        """
        for llm in llms:
            if list(self.store.query("SELECT 1 FROM backends WHERE name = ?", str(llm))):
                self._identity(self.source(llm))
        failed, unusable = set(failed_runs), defaultdict(list)
        if ask_again or failed:
            for run, outcome, row in self.store.query("SELECT run, outcome, reply FROM calls ORDER BY rowid"):
                for scope in [None] * ask_again + [run] * (run in failed):
                    if outcome in ("invalid", "missing"):
                        unusable[scope].append((row,))
                    elif outcome in ("scored", "sampled", "ok"):
                        unusable[scope].clear()
        retired = set().union(*unusable.values())
        self.store.write("UPDATE replies SET key = 'retired ' || id || ' ' || key WHERE id = ?", retired)
        self._log_is_stale = True

    def _find(self, source: Source, asked: dict[Request, list[Question]]) -> dict[Request, tuple[int, Reply]]:
        """Replies for the requests. Scores are absent where the back end is known to give none."""
        identity = self._identity(source)
        keys = {request: call_key(identity, request) for request in asked}
        held = self.store.get_all(keys.values())
        found = {request: held[key] for request, key in keys.items() if key in held}
        if any(isinstance(reply, Scores) and reply.logprobs for _, reply in found.values()):
            source.backend._expect_scores()

        def file(replies: dict[Request, Reply]) -> None:
            stored = self.store.put((keys[request], request, reply) for request, reply in replies.items())
            found.update(zip(replies, stored, strict=True))

        def keep(requests: Sequence[Request], replies: Sequence[Reply]) -> None:
            if isinstance(requests[0], ScoreRequest):
                self._note_mode(source)
            if source.backend.fixed:
                entries = [(keys[request], request, reply) for request, reply in zip(requests, replies, strict=True)]
                replies = [reply for _, reply in self._cache.put(entries)]
            file(dict(zip(requests, replies, strict=True)))
            self.on_progress()

        if recalled := self._recall(source, {request: key for request, key in keys.items() if request not in found}):
            file(recalled)
        if missing := [request for request in asked if request not in found and source.can_answer(request)]:
            self._before_sending(asked[missing[0]][0])
            self.on_progress()
            source.dispatcher.send(missing, keep)
        return found

    def _identity(self, source: Source) -> dict[str, Any]:
        if source.identity is None:
            for (recorded,) in self.store.query("SELECT identity FROM backends WHERE name = ?", str(source.backend)):
                if (backend := source.backend._as_recorded(json.loads(recorded))) is not source.backend:
                    source.backend, source.dispatcher = backend, Dispatcher(backend, self.ledger)
            name, identity = str(source.backend), json.loads(json.dumps(source.backend.identity()))
            row = (name, json.dumps(identity), source.backend.scores)
            self.store.write("INSERT OR IGNORE INTO backends VALUES (?, ?, ?)", [row])
            ((recorded, scores),) = self.store.query("SELECT identity, scores FROM backends WHERE name = ?", name)
            if (before := json.loads(recorded)) != identity:
                changes = [f"{key} was {before.get(key)}" for key in identity if before.get(key) != identity[key]]
                raise InputError(
                    f"{name} is not the model that this store was started with ({'; '.join(changes)}). "
                    "Use that model, or another folder."
                )
            if not scores:
                source.backend.scores = False
            source.identity = identity
        return source.identity

    def _inspect(self, source: Source, reply: Reply, purpose: str) -> None:
        for note in reply.notes:
            self.warn_once(note, note)
        if reply.fingerprint:
            source.fingerprints.add(reply.fingerprint)
            if len(source.fingerprints) > 1:
                seen = ", ".join(sorted(source.fingerprints))
                self.warn_once(f"drift {source.backend}", f"The fingerprint of {source.backend} changed: {seen}.")
        if isinstance(reply, Scores) and reply.logprobs and reply.mass < LOW_MASS:
            self.warn_once(
                f"mass {purpose}",
                f"In a question of purpose {purpose!r}, the LLM put only {reply.mass:.1%} of its probability on the "
                "options, so it may not understand the prompt.",
            )

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warnings.warn(message, LLMWarning, stacklevel=2)

    @cached_property
    def _cache(self) -> CallStore:
        return CallStore(cache_folder() / "calls.sqlite")

    # Replay, the dry run and a worker differ from a live session in these steps alone.

    def _input(self, path: str, reading: str, read: Callable[[Path], Any]) -> tuple[str, str]:
        return inputs.fresh(self.store, path, reading, read)

    def _stand_in(self, backend: Backend) -> Backend:
        return backend

    def _recall(self, source: Source, keys: dict[Request, str]) -> dict[Request, Reply]:
        """Replies kept outside this session's store."""
        if not source.backend.fixed:
            return {}
        # Sampled mode must stay sampled, even where another run has left scores in the cache.
        usable = filter(source.can_answer, keys)
        return {request: stored[1] for request in usable if (stored := self._cache.get(keys[request]))}

    def _note_mode(self, source: Source) -> None:
        """Called when scores arrive, by which time a back end knows whether it gives any."""
        if not source.backend.scores:
            self.store.write("UPDATE backends SET scores = 0 WHERE name = ?", [(source.name,)])

    def _before_sending(self, question: Question) -> None:
        """Called with the first question that no store could answer."""


def _settings(backend: Backend) -> dict[str, Any]:
    return {name: value for name, value in vars(backend).items() if isinstance(value, str | float | int)}
