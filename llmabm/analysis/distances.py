"""How far a simulation is from observed data, and two yardsticks: a flat line, and the data's own halves."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from llmabm.intervals import ALPHA, Estimate, jackknife, t_estimate

SPLITS = 400
Floats = NDArray[np.float64]


def column_means(values: ArrayLike, weights: ArrayLike = 1) -> Floats:
    """Each column's mean, with all the rows and then with each left out in turn, for ``mean_distance``.

    Args:
        values: A row for each independent unit, with NaN where it has no value.
        weights: One for each row.

    Returns:
        One row more than ``values`` has. A mean of nothing is NaN.

    >>> column_means([[1.0], [2.0], [6.0]]).ravel().tolist()
    [3.0, 4.0, 3.5, 1.5]
    """
    table = np.asarray(values, dtype=float)
    counted = ~np.isnan(table) * np.reshape(np.asarray(weights, dtype=float), (-1, 1))
    none = np.zeros((1, table.shape[1]))
    sums, totals = (each.sum(axis=0) - np.vstack([none, each]) for each in (np.nan_to_num(table) * counted, counted))
    return np.asarray(sums / np.where(totals > 1e-12, totals, np.nan))


def mean_distance(gaps: ArrayLike, *, units: int | None = None) -> Estimate:
    """The mean absolute difference between simulated and observed values, with a 95% interval.

    Noise can only add to such a difference, so a plain interval would lie above the truth when the two are close. The
    lower end therefore allows for what noise may have added at each point. The observed values are taken as known.

    Args:
        gaps: Simulated less observed, with a column for each point. The first row is from all the independent units,
            and each other row leaves one out, as ``column_means`` gives them.
        units: The fewest units that any point rests on, if not all.

    Returns:
        The estimate. It has no interval with fewer than two units, or if they all agree.

    >>> print(mean_distance([[1.0, -3.0]]))
    2.00
    """
    from scipy.stats import norm, t

    table = np.asarray(gaps, dtype=float)
    if not table.size:
        return Estimate(math.nan, n=0)
    found = jackknife(np.abs(table).mean(axis=1), units=units)
    if (n := found.n or 0) < 2 or not np.isfinite(table).all():
        return found
    noise = np.sqrt((len(table) - 2) * table[1:].var(axis=0))
    if math.isnan(found.low):  # Gaps on opposite sides can cancel, though the units differ.
        found = t_estimate(found.value, float(noise.mean()), n - 1)
    # Noise adds most where the true gap is least, so each gap is taken at the least that its own interval allows.
    gap_in_errors = np.abs(table[0]) / np.where(noise > 0, noise, np.inf)
    least = np.maximum(0, gap_in_errors - t.ppf(1 - ALPHA / 2, n - 1))
    added = 2 * noise * (norm.pdf(least) - least * norm.sf(least)) / _seen_share_of_noise(n)
    low = found.low - float(added.mean())
    return Estimate(found.value, found.se, low, found.high, n, found.detectable).within(0)


def _seen_share_of_noise(n: int) -> float:
    """A sample's standard deviation is on average this share of the true one."""
    return math.sqrt(2 / (n - 1)) * math.exp(math.lgamma(n / 2) - math.lgamma((n - 1) / 2))


def from_flat_line(observed: ArrayLike) -> Floats:
    """How far each observed value is from their median, which is the flat line that fits them best.

    Args:
        observed: One series.

    Returns:
        The distance of each. Their mean is the flat line's error.

    >>> from_flat_line([1, 2, 6]).tolist()
    [1.0, 0.0, 4.0]
    """
    values = np.asarray(observed, dtype=float)
    return np.abs(values - np.median(values)) if len(values) else values


def between_halves(units: Floats, distance: Callable[[Floats, Floats], float]) -> tuple[float, float]:
    """How far observed data are from themselves, over 400 random splits of their units into two halves.

    Args:
        units: A row for each of two or more runs or groups.
        distance: Gives the distance between two sets of those rows.

    Returns:
        The mean distance, and the one that 95% of splits stay within. The splits are always the same.
    """
    random, half = np.random.default_rng(0), len(units) // 2
    orders = (random.permutation(len(units)) for _ in range(SPLITS))
    found = np.array([distance(units[order[:half]], units[order[half:]]) for order in orders])
    found = found[np.isfinite(found)]
    return (float(found.mean()), float(np.quantile(found, 0.95))) if len(found) else (math.nan, math.nan)


def at_size(halves: float, observed: int, simulated: float) -> float:
    """The distance from all of the observed units that a new sample from the same source would show.

    A distance from sampling alone goes as the root of 1/a + 1/b, for samples of a and b units.

    Args:
        halves: From ``between_halves``.
        observed: How many units were split.
        simulated: How many the new sample has.

    Returns:
        ``halves``, scaled to those sizes.

    >>> round(at_size(1.0, 10, 10), 2)
    0.71
    """
    return halves * math.sqrt((1 / simulated + 1 / observed) / (4 / observed))
