"""Pull, intervals, and the check that personas differ. No LLM is asked here."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

NEAR_DEFAULT = 0.5
LEAST_GAP = 1.0

Replicates = NDArray[np.float64]
"""A statistic on all the data, and then with each independent unit left out in turn."""


class Estimate(NamedTuple):
    """With its standard error and 95% interval, which are NaN where there are too few units."""

    value: float
    se: float
    low: float
    high: float

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "undefined"
        return f"{self.value:z.2f}" + ("" if np.isnan(self.se) else f" ({self.low:z.2f} to {self.high:z.2f})")

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval is on that side of zero, and else 0."""
        return int(self.low > 1e-9) - int(self.high < -1e-9)


def means(values: ArrayLike, units: Sequence[Hashable], all_units: Sequence[Hashable]) -> Replicates:
    """The mean of ``values``, each of which belongs to one of ``all_units``. Replicates combine by arithmetic."""
    place = {unit: index for index, unit in enumerate(all_units, 1)}
    own = np.array([place[unit] for unit in units], dtype=int)
    sums = np.bincount(own, np.asarray(values, dtype=float), len(place) + 1)
    counts = np.bincount(own, minlength=len(place) + 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((sums.sum() - sums) / (len(own) - counts), dtype=float)


def estimate(replicates: Replicates) -> Estimate:
    """The jackknife, with Student's t. For a mean of one value a unit, that is the usual t interval."""
    from scipy.stats import t

    value, rest = float(replicates[0]), replicates[1:]
    if len(rest) < 2 or not np.isfinite(replicates).all():
        return Estimate(value, np.nan, np.nan, np.nan)
    se = float(np.sqrt((len(rest) - 1) * rest.var()))
    half = float(t.ppf(0.975, len(rest) - 1)) * se
    return Estimate(value, se, value - half, value + half)


def pull(before: Any, after: Any, default: float) -> Any:
    """1 is all the way to Default, 0 no nearer, and below 0 away. None where the start is near Default.

    Of replicates, the first decides whether it is defined.

    >>> pull(2, 5, 8), pull(9, 10, 8), pull(7.8, 8, 8)
    (0.5, -1.0, None)
    """
    if not np.ravel(abs(before - default))[0] >= NEAR_DEFAULT:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - abs(after - default) / abs(before - default)


def check_personas(
    ratings: Mapping[str, Sequence[float]], default: float | None, human: Mapping[str, float]
) -> list[tuple[bool, str]]:
    """For each two groups, or one group and Default: whether they differ as intended, and a sentence on it.

    They do if Welch's 95% interval excludes 0, the gap is a point or more, and it runs as among people.
    """
    samples = {group: np.array(values, dtype=float) for group, values in ratings.items() if len(values)}
    if len(samples) == 1 and default is not None:
        samples["Default"] = np.array([default, default])
    found = []
    for (one, first), (other, second) in itertools.combinations(samples.items(), 2):
        gap = _difference(first, second)
        intended = human[one] - human[other] if one in human and other in human else 0
        passed = False
        if abs(gap.value) < LEAST_GAP or (not gap.sign and not np.isnan(gap.se)):
            verdict = "The model cannot tell them apart, so a debate says little about whether personas hold"
        elif np.isnan(gap.se):
            verdict = "That is too few personas to tell whether they differ"
        elif gap.value * intended < 0:
            verdict = "They differ the wrong way round, going by the human figures"
        else:
            passed, verdict = True, "They differ" + " in the same direction as people" * bool(intended)
        opening = f"Before any debate, {one} rates {first.mean():.2f} and {other} {second.mean():.2f}"
        found.append((passed, f"{opening}, a gap of {gap}. {verdict}."))
    return found


def _difference(first: NDArray[np.float64], second: NDArray[np.float64]) -> Estimate:
    from scipy.stats import t

    gap = float(first.mean() - second.mean())
    if min(len(first), len(second)) < 2:
        return Estimate(gap, np.nan, np.nan, np.nan)
    parts = [(float(sample.var(ddof=1)) / len(sample), len(sample) - 1) for sample in (first, second)]
    variance = sum(part for part, _ in parts)
    if variance < 1e-18:
        return Estimate(gap, 0, gap, gap)
    half = float(t.ppf(0.975, variance**2 / sum(part**2 / freedom for part, freedom in parts))) * variance**0.5
    return Estimate(gap, variance**0.5, gap - half, gap + half)
