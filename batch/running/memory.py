"""How much of the memory the runs that are under way have taken."""

import contextlib
from collections.abc import Iterator

import psutil

from llmabm.llm.local.memory import available_bytes

_NEGLIGIBLE_BYTES = 100e6


class MemoryOfRuns:
    """What the process has grown by, apart from an LLM's weights and cache."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._not_theirs, self._could_have = self._in_use(), available_bytes()

    def share_taken(self) -> float:
        """Of the memory that the runs could have."""
        taken = self._in_use() - self._not_theirs
        return taken / max(1, self._could_have) if taken > _NEGLIGIBLE_BYTES else 0

    @contextlib.contextmanager
    def not_counting(self) -> Iterator[None]:
        taken = self._in_use() - self._not_theirs
        yield
        self._not_theirs, self._could_have = self._in_use() - taken, available_bytes() + taken

    def _in_use(self) -> int:
        return self._process.memory_info().rss
