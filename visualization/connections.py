"""The parts of a live session: a cap for a whole class, a visitor's earlier replies, and leave to download."""

import importlib.util
import threading
from collections.abc import Collection, Mapping, Sequence

from llmabm import InputError
from llmabm.llm import Backend, Budget, LocalLLM
from llmabm.llm.budget import Ledger, Spend
from llmabm.llm.calibrated.backend import uncalibrated
from llmabm.llm.fallbacks import Fallback
from llmabm.llm.local.files import needs_download
from llmabm.llm.on_miss import Ask
from llmabm.llm.source import Call, Source
from llmabm.llm.store import CallStore, Entry, Stored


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


class EarlierReplies(Fallback):
    """What one visitor's runs have been told. So a fork begins as its parent did, and nothing is paid for twice."""

    def __init__(self) -> None:
        self.replies: dict[tuple[str, str], Stored] = {}

    def recall(self, source: Source, calls: Mapping[str, Call]) -> dict[str, Stored]:
        known = (
            key for key, call in calls.items() if (source.name, key) in self.replies and source.can_answer(call.request)
        )
        return {key: self.replies[source.name, key] for key in known}

    def share(self, source: Source, entries: list[Entry]) -> list[Entry]:
        self.replies |= {(source.name, key): (0, reply) for key, _, reply in entries}
        return entries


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
