"""Retrieval from 10,000 memories, against the same formula in a plain Python loop."""

import statistics
import timeit
from datetime import datetime, timedelta

import numpy as np

from llmabm.cognition import Memory, MemoryStream

COUNT, SIZE, BEST = 10_000, 384, 200

if __name__ == "__main__":
    rng, now = np.random.default_rng(0), datetime(2025, 6, 2)
    vectors, query = rng.normal(size=(COUNT, SIZE)), rng.normal(size=SIZE)
    stream = MemoryStream()
    for number, vector in enumerate(vectors):
        time = now - timedelta(minutes=COUNT - number)
        stream.add(Memory(number, 1, "observation", time, "text", int(rng.integers(1, 11))), vector)

    def loop() -> list[int]:
        parts = [
            [0.995 ** ((now - memory.time) / timedelta(hours=1)) for memory in stream],
            [memory.importance or 1 for memory in stream],
            [float(vector @ query / np.linalg.norm(vector)) for vector in vectors],
        ]
        ranges = [(min(part), max(part) - min(part)) for part in parts]
        scores = [
            sum((value - low) / span for value, (low, span) in zip(row, ranges, strict=True))
            for row in zip(*parts, strict=True)
        ]
        return sorted(range(COUNT), key=scores.__getitem__, reverse=True)[:BEST]

    asked = query.tolist()
    assert [memory.id for memory, _ in stream.retrieve(asked, now, 5)] == loop()[:5]
    ours = statistics.median(timeit.repeat(lambda: stream.retrieve(asked, now, BEST), number=1, repeat=200))
    plain = statistics.median(timeit.repeat(loop, number=1, repeat=5))
    print(f"{ours * 1000:.1f} ms a retrieval, {plain / ours:.0f} times as fast as a loop ({plain * 1000:.0f} ms)")
