"""How often ``llmabm.effects`` finds an effect that is not there, and how often it finds one that is.

python benchmarks/false_effects.py [EXPERIMENTS]
"""

import functools
import sys
import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from llmabm.effects.inference import infer
from llmabm.effects.units import Units

Draw = Callable[[np.random.Generator, int], np.ndarray]
OUTCOMES: dict[str, Draw] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.exponential(size=n),
    "1 to 3": lambda rng, n: rng.integers(1, 4, n),
    "-1 or 1": lambda rng, n: rng.choice([-1, 1], n),
    "rare count": lambda rng, n: (rng.random(n) < 0.15) * rng.integers(1, 6, n),
    "yes 50%": lambda rng, n: rng.binomial(1, 0.5, n).astype(np.int8),
    "yes 10%": lambda rng, n: rng.binomial(1, 0.1, n).astype(np.int8),
}


class Design(NamedTuple):
    """``rows`` gives one experiment's columns, among them ``arm``, which is 0 or 1, and ``y``."""

    rows: Callable[[np.random.Generator, Draw], dict[str, np.ndarray]]
    pair: str | None = None
    ask: str = "effect"


def runs(rng: np.random.Generator, draw: Draw, sizes: Sequence[int]) -> dict[str, np.ndarray]:
    return {
        "arm": np.repeat([0, 1], sizes),
        "seed": np.concatenate([range(n) for n in sizes]),
        "y": draw(rng, sum(sizes)),
    }


def agents(rng: np.random.Generator, draw: Draw, n: int) -> dict[str, np.ndarray]:
    """Mesa's table, with five agents a run. Each copies its run's own draw, or else makes another."""
    run = np.repeat(range(2 * n), 5)
    y = np.where(rng.random(len(run)) < 0.7, draw(rng, 2 * n)[run], draw(rng, len(run)))
    return {"RunId": rng.integers(10**12) + run, "AgentID": np.arange(len(run)) % 5, "arm": run % 2, "y": y}


def two_factors(rng: np.random.Generator, draw: Draw, sizes: Sequence[int], seeds: bool) -> dict[str, np.ndarray]:
    """Unequal cells, and a second factor that matters much: it adds 3, or swaps yes and no."""
    arm, size = np.repeat([0, 0, 1, 1], sizes), np.repeat([0, 1, 0, 1], sizes)
    y = draw(rng, len(arm))
    y = np.where(size, 1 - y, y) if y.dtype == np.int8 else y + 3 * size
    return {"arm": arm, "size": size, "y": y} | ({"seed": np.concatenate([range(n) for n in sizes])} if seeds else {})


DESIGNS = {
    **{f"{n} pairs": Design(functools.partial(runs, sizes=(n, n)), "seed") for n in (2, 3, 5, 7, 15, 30)},
    **{
        f"{a} runs against {b}": Design(functools.partial(runs, sizes=(a, b)))
        for a, b in [(2, 2), (4, 4), (8, 8), (30, 30), (2, 30), (4, 7), (6, 30), (12, 30)]
    },
    **{f"Agents in {n} runs a side": Design(functools.partial(agents, n=n)) for n in (2, 4, 12)},
    "Agents in 4 runs, paired by agent": Design(functools.partial(agents, n=4), "AgentID"),
    **{
        f"{ask.capitalize()}, cells of {', '.join(map(str, sizes))}{', paired' if pair else ''}": Design(
            functools.partial(two_factors, sizes=sizes, seeds=bool(pair)), pair, ask
        )
        for ask, sizes, pair in [
            ("main effect", (3, 12, 12, 3), None),
            ("main effect", (8, 20, 20, 8), None),
            ("main effect", (5, 12, 12, 9), "seed"),
            ("interaction", (3, 12, 12, 3), None),
            ("interaction", (8, 20, 20, 8), None),
        ]
    },
}


def rate(name: str, draw: Draw, experiments: int, seed: str) -> float:
    """The share of experiments with p under 0.05.

    These are the two steps of ``contrasts``. For speed, all experiments are in one table, each with arms of its own.
    """
    design, rng = DESIGNS[name], np.random.default_rng(zlib.crc32(seed.encode()))
    each = [design.rows(rng, draw) for _ in range(experiments)]
    table = pd.DataFrame({column: np.concatenate([rows[column] for rows in each]) for column in each[0]})
    table["arm"] += 2 * np.repeat(range(experiments), len(each[0]["y"]))
    factors, within = {"main effect": (["arm"], ["size"]), "interaction": (["arm", "size"], [])}.get(
        design.ask, (["arm"], [])
    )
    sides = {("1",): 1, ("0",): -1} if design.ask == "interaction" else {(): 1}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        units = Units(table, "y", factors, design.pair, within, None)
        weights = (
            {(str(2 * at + arm), *side): (2 * arm - 1) * sign for arm in (1, 0) for side, sign in sides.items()}
            for at in range(experiments)
        )
        return float(np.mean([infer(units.samples(own)).p < 0.05 for own in weights]))


def halves(first: Draw, second: Draw) -> Draw:
    """A true effect, for two conditions of one size."""
    return lambda rng, n: np.concatenate([first(rng, n // 2), second(rng, n // 2)])


EFFECTS: dict[str, Draw] = {
    "normal, by 1 SD": halves(OUTCOMES["normal"], lambda rng, n: rng.normal(1, size=n)),
    "1 to 3, by 1": halves(OUTCOMES["1 to 3"], lambda rng, n: rng.integers(2, 5, n)),
    "yes, 20% to 70%": halves(lambda rng, n: rng.binomial(1, 0.2, n), lambda rng, n: rng.binomial(1, 0.7, n)),
}


def show(title: str, designs: Sequence[str], draws: dict[str, Draw], experiments: int) -> None:
    print(f"\n{title}, in % of {experiments:,} experiments\n\n| Design | {' | '.join(draws)} |")
    print("|---" * (1 + len(draws)) + "|")
    for design in designs:
        rates = (rate(design, draw, experiments, design + name) for name, draw in draws.items())
        print(f"| {design} | {' | '.join(f'{100 * each:.1f}' for each in rates)} |", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    show("False effects", list(DESIGNS), OUTCOMES, count)
    show("True effects found", ["15 pairs", "30 pairs", "8 runs against 8", "30 runs against 30"], EFFECTS, count)
