"""Where a session looks for a reply that its own store lacks. What it finds there, it copies."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from llmabm.errors import StoreError
from llmabm.llm.source import Call, Source
from llmabm.llm.store import CallStore, Entry, Stored, cache_folder
from llmabm.user_code.fingerprints import fingerprint, is_the_librarys


class Fallback:
    def recall(self, source: Source, calls: Mapping[str, Call]) -> dict[str, Stored]:
        raise NotImplementedError

    def share(self, source: Source, entries: list[Entry]) -> list[Entry]:
        """It is shown each new reply, and returns the ones for the session to keep."""
        return entries

    def close(self) -> None:
        """Called when its session closes."""


class SharedCache(Fallback):
    """The replies of fixed models, which all runs on a machine share. It is opened when one is first asked."""

    def recall(self, source: Source, calls: Mapping[str, Call]) -> dict[str, Stored]:
        """Sampled mode stays sampled, even where another run has left scores here."""
        if not _is_fixed(source):
            return {}
        with _advice_on_the_cache():
            prefix = _code_prefix(source)
            found = self._store.get(prefix + key for key, call in calls.items() if source.can_answer(call.request))
        return {key.removeprefix(prefix): stored for key, stored in found.items()}

    def share(self, source: Source, entries: list[Entry]) -> list[Entry]:
        """Where another process got there first, its reply stands."""
        if not _is_fixed(source):
            return entries
        with _advice_on_the_cache():
            prefix = _code_prefix(source)
            self._store.put((prefix + key, request, reply) for key, request, reply in entries)
            held = self._store.get(prefix + key for key, _, _ in entries)
        return [(key, request, held[prefix + key][1]) for key, request, _ in entries]

    def close(self) -> None:
        if "_store" in vars(self):
            self._store.close()

    @cached_property
    def _store(self) -> CallStore:
        return CallStore(cache_folder() / "calls.sqlite", shared=True)


class EarlierStore(Fallback):
    """That of a run folder or a recording, which is only read. Errors call it ``name``."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.store, self.name = CallStore(path, read_only=True), name or str(path)

    def recall(self, source: Source, calls: Mapping[str, Call]) -> dict[str, Stored]:
        return self.store.get(calls)

    def close(self) -> None:
        self.store.close()


@contextlib.contextmanager
def _advice_on_the_cache() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        advice = (
            "That file is only the shared cache, and each run folder has its own replies. If it is damaged, delete it."
        )
        raise StoreError(f"{error} {advice}") from None


def _code_prefix(source: Source) -> str:
    """A user's own back end, such as a subclass of ``LocalLLM``, shares replies only with the same code."""
    kind = type(source.backend)
    return "" if is_the_librarys(kind) else f"{fingerprint(kind, with_data=False)} "


def _is_fixed(source: Source) -> bool:
    """A restored run has no identity for a back end that it never asked, so its keys would not tell models apart."""
    return source.backend.fixed and bool(source.identity)
