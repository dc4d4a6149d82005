"""How the fidelity report's time and memory grow from 10,000 respondents to 100,000.

Usage: python benchmarks/fidelity.py
"""

import time
import tracemalloc

import numpy as np
import pandas as pd

from llmabm.fidelity import Item, assess


def cost(n: int) -> tuple[float, int]:
    """Seconds, and peak bytes, for three thermometers and six covariates."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({name: rng.choice(list("abcd"), n) for name in ("party", "race", "marital")})
    people = people.assign(**{name: rng.normal(size=n) for name in ("age", "income", "ideology")})
    answers = [
        pd.DataFrame(rng.integers(0, 101, (n, 3)), columns=["human", "synthetic", "predicted"]) for _ in range(3)
    ]
    items = [Item(str(name), table.assign(weight=rng.uniform(0.5, 2, n)), 0, 100) for name, table in enumerate(answers)]
    start = time.process_time()
    assess(items, people, "party")
    seconds = time.process_time() - start
    tracemalloc.start()
    assess(items, people, "party")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


if __name__ == "__main__":
    cost(1000)  # Imports are paid for here.
    (seconds, peak), (more_seconds, more_peak) = cost(10_000), cost(100_000)
    print(f"time: {seconds:.2f} s to {more_seconds:.2f} s, {more_seconds / seconds:.1f} times")
    print(f"memory: {peak / 1e6:.0f} MB to {more_peak / 1e6:.0f} MB, {more_peak / peak:.1f} times")
