"""The memory stream, and retrieval from it by recency, importance and relevance. No LLM is asked here."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from llmabm.errors import InputError

# Unit vectors are kept as whole numbers on this scale. Their products then sum exactly in float32, in any
# order, so a replay ranks memories alike on every machine.
_SCALE = 4000
_HOUR = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Memory:
    """One thing that an agent remembers. ``Mind.remember`` makes it.

    Attributes:
        id: Unique in its model.
        agent: The ``unique_id`` of the agent who holds it.
        kind: Such as "observation", "hearsay", "plan" or "reflection". Retrieval can leave kinds out.
        time: When it was made, on the model's clock.
        text: What is embedded, and what prompts show.
        importance: From 1 to 10, or None if the LLM gave no usable rating. Retrieval counts None as 1.
        source: Where it came from. It is for analysis, and is in no prompt.
        evidence: The ids of the memories that it rests on.
        place: Where a plan is carried out. Only a plan has this and the next two.
        start: When the plan begins.
        minutes: How long the plan lasts.
        words: For a claim or a line of talk, the words as they were spoken.
        speaker: Who spoke them.
    """

    id: int
    agent: int
    kind: str
    time: datetime
    text: str
    importance: float | None
    source: str = ""
    evidence: tuple[int, ...] = ()
    place: str | None = None
    start: datetime | None = None
    minutes: int | None = None
    words: str | None = None
    speaker: str | None = None

    def record(self) -> dict[str, Any]:
        """Give the memory as a row for a DataCollector's table.

        Returns:
            Each field by name, as a JSON value, with times in ISO form.
        """
        fields = dataclasses.asdict(self)
        return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in fields.items()}


@dataclass(frozen=True)
class Retrieval:
    """How memories are ranked: by a weighted sum of three parts, each first scaled to run from 0 to 1.

    Attributes:
        recency: The weight of how lately a memory was accessed. Each weight is finite, from 0 up.
        importance: The weight of its rating.
        relevance: The weight of its embedding's cosine with the query's.
        decay: The share of recency that is left after each hour without access. Above 0 and at most 1.
        duplicate: A memory is passed over if its cosine with a better one is above this. Above 0 and at most 1,
            which keeps all. Plans are exempt.

    Raises:
        InputError: A value is out of its range.
    """

    recency: float = 1.0
    importance: float = 1.0
    relevance: float = 1.0
    decay: float = 0.995
    duplicate: float = 1.0

    def __post_init__(self) -> None:
        weights = self.recency, self.importance, self.relevance
        if not (all(0 <= weight < np.inf for weight in weights) and 0 < self.decay <= 1):
            raise InputError(f"Retrieval needs weights from 0 up and a decay above 0 and at most 1, not {self}.")
        if not 0 < self.duplicate <= 1:
            raise InputError(f"`duplicate` is a cosine above 0 and at most 1, not {self.duplicate}.")


class MemoryStream(Sequence[Memory]):
    """Memories in the order in which they were made, each with its embedding and time of last access.

    It can be indexed, sliced and looped over like a list. A mind keeps its own in ``mind.memories``.

    Args:
        retrieval: How it ranks memories. By default, with equal weights.
    """

    def __init__(self, retrieval: Retrieval | None = None) -> None:
        self.retrieval = retrieval or Retrieval()
        self._memories: list[Memory] = []
        self._rows: dict[int, int] = {}
        self._kinds: dict[str, int] = {}
        self._vectors = np.empty((0, 0), np.float32)
        self._facts = np.empty(0, [("accessed", float), ("importance", float), ("kind", int), ("is_held", bool)])

    def __len__(self) -> int:
        return len(self._memories)

    @overload
    def __getitem__(self, index: int) -> Memory: ...
    @overload
    def __getitem__(self, index: slice) -> list[Memory]: ...
    def __getitem__(self, index: int | slice) -> Memory | list[Memory]:
        return self._memories[index]

    def add(self, memory: Memory, embedding: Sequence[float]) -> None:
        vector, row = self._scaled(embedding), len(self)
        if row == len(self._vectors):
            room = max(64, 2 * row)
            self._vectors, self._facts = np.resize(self._vectors, (room, len(vector))), np.resize(self._facts, room)
        self._memories.append(memory)
        self._rows[memory.id] = row
        self._vectors[row] = vector
        kind = self._kinds.setdefault(memory.kind, len(self._kinds))
        self._facts[row] = self._hours(memory.time), memory.importance or 1, kind, True

    def retrieve(
        self, query: Sequence[float], now: datetime, count: int, without: Collection[str] = ()
    ) -> list[tuple[Memory, float]]:
        """The ``count`` best memories for an embedded query, with their scores. Kinds in ``without`` are left out.

        Each part of the score is scaled to run from 0 to 1 over the memories considered. The newer wins a tie.
        """
        return list(itertools.islice(self.ranked(query, now, without), count))

    def ranked(
        self, query: Sequence[float], now: datetime, without: Collection[str] = ()
    ) -> Iterator[tuple[Memory, float]]:
        """As ``retrieve``, one at a time. Plans are never duplicates: those for two times read almost alike."""
        if not (rows := self._held_rows(without)).size:
            return
        weights, facts = self.retrieval, self._facts[rows]
        recency = weights.decay ** np.maximum(0, self._hours(now) - facts["accessed"])
        relevance = (self._vectors[: len(self)] @ self._scaled(query))[rows].astype(float)
        scores = (
            weights.recency * _min_max(recency)
            + weights.importance * _min_max(facts["importance"])
            + weights.relevance * _min_max(relevance)
        ).round(9)
        is_duplicate = np.zeros(len(self), bool)
        for index in np.argsort(scores, kind="stable")[::-1]:
            memory = self._memories[rows[index]]
            if memory.start is None and weights.duplicate < 1:
                if is_duplicate[rows[index]]:
                    continue
                is_duplicate |= self._cosines(memory) > weights.duplicate
            yield memory, float(scores[index])

    def similar(self, memory: Memory, cosine: float) -> list[Memory]:
        """The other held memories whose embeddings have more than ``cosine`` with this one's, oldest first."""
        is_similar = (self._cosines(memory) > cosine) & self._facts["is_held"][: len(self)]
        found = (self._memories[row] for row in np.flatnonzero(is_similar))
        return [each for each in found if each is not memory]

    def nearest(self, embedding: Sequence[float], cosine: float, without: Collection[str] = ()) -> list[Memory]:
        """The held memories that have more than ``cosine`` with an embedding, the nearest last."""
        if not (rows := self._held_rows(without)).size:
            return []
        cosines = self._vectors[rows] @ self._scaled(embedding) / np.float64(_SCALE**2)
        return [self._memories[rows[index]] for index in np.argsort(cosines, kind="stable") if cosines[index] > cosine]

    def held(self) -> list[Memory]:
        """All that have not been withdrawn, oldest first."""
        return [self._memories[row] for row in self._held_rows()]

    def holds(self, memory: Memory) -> bool:
        """Whether one of its memories has not been withdrawn."""
        return bool(self._facts["is_held"][self._rows[memory.id]])

    def withdraw(self, memories: Sequence[Memory]) -> None:
        """Keep memories on record, but never retrieve them again, nor any earlier ones with the same text."""
        texts = {memory.text for memory in memories}
        for row, memory in enumerate(self._memories if texts else ()):
            self._facts["is_held"][row] &= memory.text not in texts

    def touch(self, memories: Sequence[Memory], now: datetime) -> None:
        """Mark memories as accessed, which makes them recent again."""
        for memory in memories:
            self._facts["accessed"][self._rows[memory.id]] = self._hours(now)

    def _held_rows(self, without: Collection[str] = ()) -> np.ndarray:
        facts, hidden = self._facts[: len(self)], [code for kind, code in self._kinds.items() if kind in without]
        return np.flatnonzero(facts["is_held"] & ~np.isin(facts["kind"], hidden))

    def _cosines(self, memory: Memory) -> np.ndarray:
        return np.asarray(self._vectors[: len(self)] @ self._vectors[self._rows[memory.id]] / np.float64(_SCALE**2))

    def _hours(self, time: datetime) -> float:
        return (time - self._memories[0].time) / _HOUR

    def _scaled(self, embedding: Sequence[float]) -> np.ndarray:
        vector = np.asarray(embedding, float)
        if not np.isfinite(vector).all() or not vector.any():
            raise InputError("An embedding must hold finite numbers that are not all zero.")
        if self._memories and len(vector) != self._vectors.shape[1]:
            raise InputError(f"This stream's embeddings have {self._vectors.shape[1]} numbers, not {len(vector)}.")
        return rounded(vector)


def rounded(embedding: ArrayLike) -> np.ndarray:
    """An embedding as a memory stream keeps it. Code that compares embeddings in this form replays from a recording.

    Args:
        embedding: Any vector but zero.

    Returns:
        Its direction in whole numbers. Rounding twice changes nothing.
    """
    vector = np.asarray(embedding, float)
    return np.asarray(np.rint(vector / np.linalg.norm(vector) * _SCALE), np.float32)


def cosine(one: ArrayLike, other: ArrayLike) -> float:
    """How near two embeddings are in meaning. It is the same on every machine, and in a recording.

    Args:
        one: Any vector but zero.
        other: Another of the same length.

    Returns:
        From -1 to 1, good to about 0.001.
    """
    return float(rounded(one) @ rounded(other)) / _SCALE**2


def _min_max(values: np.ndarray) -> np.ndarray:
    low, span = values.min(), np.ptp(values)
    return np.asarray((values - low) / span if span else np.zeros(len(values)))
