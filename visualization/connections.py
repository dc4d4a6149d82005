"""The parts of a live session: a cap for a whole class, a visitor's earlier replies, and leave to download."""

import functools
import importlib.util
import threading
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from llmabm import InputError
from llmabm.llm import Backend, Budget, LocalLLM
from llmabm.llm.budget import Ledger, Spend
from llmabm.llm.calibrated.backend import uncalibrated
from llmabm.llm.fallbacks import Fallback
from llmabm.llm.local.files import needs_download
from llmabm.llm.on_miss import Ask
from llmabm.llm.source import Call, Source
from llmabm.llm.store import CallStore, Entry, Stored

MOST_PASTS = 500


class SharedLedger(Ledger):
    """One ledger for sessions on many threads."""

    def __init__(self, budget: Budget) -> None:
        super().__init__(CallStore(None), budget)
        self._lock = threading.RLock()

    @property
    def spent(self) -> Spend:
        with self._lock:
            return super().spent

    def book(self, llm: str, batches: Sequence[Sequence[Spend]]) -> dict[int, int]:
        with self._lock:
            return super().book(llm, batches)

    def settle(self, actual: Mapping[int, Spend]) -> None:
        with self._lock:
            super().settle(actual)


@dataclass
class Past:
    """What a visitor's live runs have been told. So a fork, a move or a reload repeats them, and pays for nothing."""

    replies: dict[tuple[str, str], Stored] = field(default_factory=dict)
    asked_for: dict[Hashable, int] = field(default_factory=dict)
    """The furthest step that the visitor has asked of each run."""
    turn: threading.Lock = field(default_factory=threading.Lock)
    """One visitor's own: their new run waits for the call that their old one has in flight."""


@functools.lru_cache(maxsize=MOST_PASTS)
def past_named(name: str) -> Past:
    return Past()


class EarlierReplies(Fallback):
    """A session that asks for a reply a second time has rejected the first, and is not given it again."""

    def __init__(self, past: Past) -> None:
        self._replies, self._given = past.replies, set[str]()

    def recall(self, source: Source, calls: Mapping[str, Call]) -> dict[str, Stored]:
        wanted = (key for key, call in calls.items() if key not in self._given and source.can_answer(call.request))
        found = {key: self._replies[source.name, key] for key in wanted if (source.name, key) in self._replies}
        for _, reply in found.values():
            source.learn_mode(reply)
        self._given.update(found)
        return found

    def share(self, source: Source, entries: list[Entry]) -> list[Entry]:
        """Visitors who follow one link share a past. Where another got there first, that reply stands."""
        for key, _, reply in entries:
            keep = self._replies.__setitem__ if key in self._given else self._replies.setdefault
            keep((source.name, key), (0, reply))
            self._given.add(key)
        return [(key, request, self._replies[source.name, key][1]) for key, request, _ in entries]


class DownloadNeeded(InputError):
    def __init__(self, model: str) -> None:
        super().__init__(f"This run needs {model}, which is not on this computer yet.")
        self.model = model


class AskBeforeDownloading(Ask):
    """``allowed`` may grow. Without the hub's client, the back end has its own error."""

    def __init__(self, allowed: Collection[str]) -> None:
        self._allowed = allowed

    def stand_in(self, backend: Backend) -> Backend:
        is_new = isinstance(llm := uncalibrated(backend), LocalLLM) and llm.model not in self._allowed
        if is_new and importlib.util.find_spec("huggingface_hub") and needs_download(name := vars(llm)["model"]):
            raise DownloadNeeded(name)
        return backend
