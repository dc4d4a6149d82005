"""Whether a simulated series turns where an observed one does. These definitions are llmabm's own."""

import itertools
import random
from collections.abc import Mapping, Sequence

SHUFFLES = 2000


def reversals(series: Mapping[int, float]) -> list[int]:
    """The years after which the series turns. A level stretch keeps the direction before it.

    Args:
        series: A value for each year, or other step.

    Returns:
        Those years, in order.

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

    Args:
        real: The observed reversals.
        simulated: The model's.
        within: 0 for the very same year.

    Returns:
        The number of pairs.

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
    """The mean matches of ``count`` reversals put at random among the years that can have one.

    Args:
        real: The observed reversals.
        count: How many the model has.
        years: All those of the series.
        within: As for ``matches``.

    Returns:
        The mean over 2,000 draws, which are always the same.
    """
    stream, possible = random.Random(0), sorted(years)[1:-1]
    return sum(matches(real, stream.sample(possible, count), within) for _ in range(SHUFFLES)) / SHUFFLES
