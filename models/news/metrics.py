"""How well a simulated series follows a real one. These definitions are llmabm's own."""

import itertools
import random
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import binom

SHUFFLES = 2000


def reversals(series: Mapping[int, float]) -> list[int]:
    """The years after which the series turns. A level stretch keeps the direction before it.

    >>> reversals({2005: 35, 2006: 29, 2007: 39, 2008: 39, 2009: 38})
    [2006, 2008]
    """
    years, turns, last = sorted(series), [], 0.0
    for year, following in itertools.pairwise(years):
        if change := round(series[following] - series[year], 9):
            if change * last < 0:
                turns.append(year)
            last = change
    return turns


def matches(real: Sequence[int], simulated: Sequence[int], within: int) -> int:
    """The most pairs of reversals, each used once, that lie no more than ``within`` years apart.

    >>> matches([2006, 2008], [2007], 0), matches([2006, 2008], [2007], 1)
    (0, 1)
    """
    unused, found = sorted(simulated), 0
    for year in sorted(real):
        if near := [other for other in unused if abs(other - year) <= within]:
            unused.remove(near[0])
            found += 1
    return found


def chance_matches(real: Sequence[int], count: int, years: Sequence[int], within: int) -> float:
    """The mean matches of ``count`` reversals put at random among the years that can have one."""
    stream, possible = random.Random(0), sorted(years)[1:-1]
    return sum(matches(real, stream.sample(possible, count), within) for _ in range(SHUFFLES)) / SHUFFLES


def sampling_error(percent: float, n: int) -> float:
    """The mean absolute error, in points, of a perfect poll of ``n`` people."""
    counts = np.arange(n + 1)
    return float(binom.pmf(counts, n, percent / 100) @ abs(100 * counts / n - percent))
