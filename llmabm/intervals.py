"""Standard errors and 95% intervals: for a mean, for any statistic of means by the jackknife, and for shares."""

import functools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from llmabm.errors import InputError

Replicates = NDArray[np.float64]
"""A statistic on all the data, and then with each independent unit left out in turn."""
ROUNDING = 1e-12
"""A difference that is this small a share of the numbers is none."""
ALPHA, POWER = 0.05, 0.8
Z_95, Z_POWER = 1.959964, 0.841621
FEWEST_AGREEING = 6
"""So many units that all fall on one side of zero pass a two-sided sign test."""
_TINY_SAMPLE = 5
_GRID = (np.arange(500) + 0.5) / 500


@dataclass(frozen=True)
class Estimate:
    """A number with its uncertainty. ``se``, ``low`` and ``high`` are NaN where there are too few units.

    Units that all agree say nothing of the spread, so they give no interval. If they are enough to pass an exact
    test, which takes six, then ``se`` is 0 and ``sign`` is that of the value.

    Attributes:
        value: The statistic on all the data.
        se: Its standard error.
        low: The lower end of its 95% interval.
        high: The upper end.
        n: The independent units that it rests on: the pairs, or those of the smaller group. None if not known.
        detectable: The smallest effect that these units would detect four times in five.

    >>> print(Estimate(0.5, 0.1, 0.3, 0.7))
    0.50 (0.30 to 0.70)
    """

    value: float
    se: float = math.nan
    low: float = math.nan
    high: float = math.nan
    n: int | None = None
    detectable: float = math.nan

    def __iter__(self) -> Iterator[float]:
        """``value, se, low, high = found``"""
        return iter((self.value, self.se, self.low, self.high))

    def __str__(self) -> str:
        if not np.isfinite(self.value):
            return "undefined"
        size = self.high - self.low if self.high > self.low else abs(self.value)
        digits = min(8, 2 - int(math.log10(size))) if 1e-9 < size < 0.0995 else 2
        interval = "" if np.isnan(self.low) else f" ({self.low:z.{digits}f} to {self.high:z.{digits}f})"
        return f"{self.value:z.{digits}f}{interval}"

    @property
    def ci(self) -> tuple[float, float]:
        """The 95% interval, as ``(low, high)``."""
        return self.low, self.high

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval is on that side of zero, or enough units agree on it. Else 0."""
        return self.side_of(0)

    def side_of(self, mark: float) -> int:
        """Which side of a number the estimate is on.

        Args:
            mark: The number, which takes the place that zero has in ``sign``.

        Returns:
            1 where it is clearly above, -1 where it is clearly below, and else 0.
        """
        low, high = (self.value, self.value) if self.se == 0 else (self.low, self.high)
        return int(low > mark + 1e-9) - int(high < mark - 1e-9)

    def times(self, factor: float) -> Self:
        """The same estimate in other units.

        Args:
            factor: A positive number, such as 100 for percent.

        Returns:
            A copy, with each of its sizes multiplied.

        >>> print(Estimate(0.5, 0.1, 0.3, 0.7).times(100))
        50.00 (30.00 to 70.00)
        """
        names = "value", "se", "low", "high", "detectable"
        return replace(self, **{name: factor * getattr(self, name) for name in names})

    def within(self, least: float, most: float = np.inf) -> Self:
        """The same estimate, with its interval cut to the values that the statistic can take.

        Args:
            least: The lowest of those.
            most: The highest.

        Returns:
            A copy, with the shorter interval.

        >>> print(Estimate(0.9, 0.1, 0.7, 1.1).within(0, 1))
        0.90 (0.70 to 1.00)
        """
        low, high = np.clip([self.low, self.high], least, most)
        return replace(self, low=float(low), high=float(high))


def means(values: ArrayLike, units: Sequence[Hashable], all_units: Sequence[Hashable]) -> Replicates:
    """A mean, with and without each independent unit, for ``jackknife``.

    Args:
        values: The numbers to average.
        units: For each value, the unit that it belongs to, such as a run or a respondent.
        all_units: Every unit once, including any that has no value here.

    Returns:
        The mean of all, and then with each of ``all_units`` left out in turn; NaN where nothing is left. Replicates
        over the same ``all_units`` combine by arithmetic, as in a difference or a ratio.

    >>> means([1, 2, 6], ["a", "a", "b"], ["a", "b"]).tolist()
    [3.0, 6.0, 1.5]
    """
    place = {unit: index for index, unit in enumerate(all_units, 1)}
    own = np.array([place[unit] for unit in units], dtype=int)
    sums = np.bincount(own, np.asarray(values, dtype=float), len(place) + 1)
    counts = np.bincount(own, minlength=len(place) + 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((sums.sum() - sums) / (len(own) - counts), dtype=float)


def estimate(values: Sequence[float]) -> Estimate:
    """The mean of independent values, with Student's 95% interval.

    Args:
        values: A list or tuple, with one number for each run, respondent or other independent unit.

    Returns:
        The estimate. It has no interval unless two or more values differ, and all are finite.

    Raises:
        InputError: It is empty, or is an array, which might hold what ``means`` gives.

    >>> print(estimate([1, 2, 3]), estimate([2, 2]))
    2.00 (-0.48 to 4.48) 2.00
    """
    if not isinstance(values, Sequence):
        raise InputError(
            "`estimate` takes a list of values, as in estimate(list(values)). "
            "For what `means` gives, or any arithmetic on that, call `jackknife` in its place."
        )
    numbers = _one_dimension(values)
    return jackknife(means(numbers, range(len(numbers)), range(len(numbers))))


def jackknife(replicates: ArrayLike, *, units: int | None = None) -> Estimate:
    """Any statistic's standard error and 95% interval, by the jackknife with Student's t.

    Args:
        replicates: What ``means`` gives, or any arithmetic on several of those. For plain values, use ``estimate``.
        units: How many units the statistic rests on, if not all: those of a subgroup, or of the smaller of two
            groups. It sets the degrees of freedom.

    Returns:
        The estimate. It has no interval with fewer than two units, or where a replicate is not finite, or none differs.

    Raises:
        InputError: It is empty, or has more than one dimension.

    >>> print(jackknife(means([1, 2, 3], "abc", "abc")))
    2.00 (-0.48 to 4.48)
    """
    numbers = _one_dimension(replicates)
    value, rest = float(numbers[0]), numbers[1:]
    units = len(rest) if units is None else min(units, len(rest))
    if units < 2 or not np.isfinite(numbers).all():
        return Estimate(value, n=units)
    return t_estimate(value, float(np.sqrt((len(rest) - 1) * rest.var())), units - 1)


def _one_dimension(values: ArrayLike) -> NDArray[np.float64]:
    numbers = np.asarray(values, dtype=float)
    if numbers.ndim != 1 or not len(numbers):
        raise InputError(f"An estimate needs one or more numbers in one dimension, not the shape {numbers.shape}.")
    return numbers


def t_estimate(value: float, se: float, freedom: float, n: int | None = None) -> Estimate:
    """With Student's interval. By default, it rests on one unit more than its degrees of freedom."""
    from scipy.special import stdtrit

    n = int(freedom) + 1 if n is None else n
    if se <= 10 * ROUNDING * max(1e-3, abs(value)):
        return Estimate(value, 0.0 if freedom + 1 >= FEWEST_AGREEING else np.nan, n=n)
    margin = float(stdtrit(freedom, 1 - ALPHA / 2)) * se
    return Estimate(value, se, value - margin, value + margin, n, margin + float(stdtrit(freedom, POWER)) * se)


def difference(first: NDArray[np.float64], second: NDArray[np.float64]) -> Estimate:
    """The difference between the means of two independent samples, with Welch's 95% interval.

    Welch's is too narrow where the smaller sample may vary little by mere chance, and is widened there.

    Args:
        first: One sample, as an array of one dimension.
        second: The other, which may be of another size.

    Returns:
        The first mean less the second. It has no interval unless each sample has two or more values, and some differ.
    """
    gap, n = float(first.mean() - second.mean()), min(len(first), len(second))
    if n < 2:
        return Estimate(gap, n=n)
    if max(np.ptp(first), np.ptp(second)) <= ROUNDING * max(abs(first).max(), abs(second).max()):
        return Estimate(gap, 0.0 if separation_p(len(first), len(second)) < ALPHA else np.nan, n=n)
    return t_estimate(gap, *welch([first, second])[:2], n)


def separation_p(first: int, second: int) -> float:
    """The two-sided permutation p-value of two samples, of these sizes, that do not overlap."""
    return 2 / math.comb(first + second, first)


def welch(samples: Sequence[NDArray[np.float64]]) -> tuple[float, float, bool]:
    """The standard error of a sum of independent means, its degrees of freedom, and whether Welch's were widened.

    Welch's test trusts a small sample that happens to vary little: with 2 runs against 30, it finds an effect in one
    null experiment of eight. So a sample is taken to vary no less than all do together, where it is the smaller and
    values are few; or where it is under half the size of another, and is tiny or that other is skewed.
    """
    sizes, variances = np.array([len(each) for each in samples]), np.array([each.var(ddof=1) for each in samples])
    has_few_values = sum(len(np.unique(each)) for each in samples) <= sizes.sum() / 2 or not variances.all()
    is_doubted = sizes < sizes.max()
    if not has_few_values:
        largest = max(samples, key=len)
        skew = np.mean((largest - largest.mean()) ** 3) / largest.std() ** 3
        is_doubted = (2 * sizes < sizes.max()) & (
            (sizes <= _TINY_SAMPLE) | (abs(skew) > 2 * math.sqrt(6 / len(largest)))
        )
    floor = np.average(variances, weights=sizes - 1) * is_doubted
    parts = np.maximum(variances, floor) / sizes
    freedom = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    return math.sqrt(parts.sum()), float(freedom), bool((floor > variances).any())


def share(said: ArrayLike) -> Estimate:
    """The share of independent units that say yes, with Clopper and Pearson's exact 95% interval.

    Args:
        said: For each unit, true or 1 for yes, and false or 0 for no.

    Returns:
        The estimate. Its ``se`` is that of a normal interval as wide.

    Raises:
        InputError: It is empty, or holds another value.

    >>> print(share([1, 1, 1]))
    1.00 (0.29 to 1.00)
    """
    from scipy.stats import binomtest

    yes = _yes_or_no(said)
    low, high = binomtest(int(yes.sum()), len(yes)).proportion_ci()
    return share_estimate(float(yes.mean()), low, high, len(yes))


def share_difference(first: ArrayLike, second: ArrayLike, *, paired: bool = False) -> Estimate:
    """One share less another, with a 95% interval that agrees with Fisher's exact test, or if paired with McNemar's.

    Args:
        first: As for ``share``.
        second: Likewise.
        paired: The two list the same units, in the same order.

    Returns:
        The estimate. Its ``se`` is that of a normal interval as wide.

    Raises:
        InputError: As for ``share``, or they are paired and differ in length.
    """
    one, other = _yes_or_no(first), _yes_or_no(second)
    if not paired:
        return independent_shares(int(one.sum()), len(one), int(other.sum()), len(other))[0]
    if len(one) != len(other):
        raise InputError(f"Paired answers must be as many on each side, not {len(one)} and {len(other)}.")
    return paired_shares(int((one > other).sum()), int((one < other).sum()), len(one))[0]


def _yes_or_no(said: ArrayLike) -> NDArray[np.float64]:
    if not np.isin(numbers := _one_dimension(said), (0, 1)).all():
        raise InputError("A share needs true or false, or 1 or 0, for every unit. Leave missing answers out.")
    return numbers


@functools.lru_cache(maxsize=4096)
def paired_shares(gained: int, lost: int, n: int) -> tuple[Estimate, float]:
    """The change in a share over ``n`` pairs, and McNemar's exact p-value. The interval is Fay and Lumbard's (2021)."""
    from scipy.stats import binom

    changed = gained + lost

    def least(up: int) -> tuple[float, float]:
        p = float(binom.sf(up - 1, changed, 0.5))
        changing = _lower_limits(changed, n) if p < ALPHA / 2 else 1 - _lower_limits(n - changed, n)
        return _lower_end(np.outer(changing, 2 * _lower_limits(up, changed) - 1), p), p

    (low, p_up), (minus_high, p_down) = least(gained), least(lost)
    return share_estimate((gained - lost) / n, low, -minus_high, n), min(1.0, 2 * min(p_up, p_down))


@functools.lru_cache(maxsize=4096)
def independent_shares(yes: int, n: int, other_yes: int, other_n: int) -> tuple[Estimate, float]:
    """One share less another, and Fisher's exact p-value, as twice the smaller tail.

    The interval is the melded one of Fay, Proschan and Brittain (2015).
    """
    from scipy.stats import hypergeom

    def least(x: int, n: int, y: int, m: int) -> tuple[float, float]:
        p = float(hypergeom.sf(x - 1, n + m, x + y, n))
        return _lower_end(np.add.outer(_lower_limits(x, n), _lower_limits(m - y, m) - 1), p), p

    (low, p_up), (minus_high, p_down) = least(yes, n, other_yes, other_n), least(other_yes, other_n, yes, n)
    found = share_estimate(yes / n - other_yes / other_n, low, -minus_high, min(n, other_n))
    return found, min(1.0, 2 * min(p_up, p_down))


def _lower_limits(yes: int, n: int) -> NDArray[np.float64]:
    """Clopper and Pearson's lower limit for a share, at evenly spaced levels of confidence."""
    from scipy.special import betaincinv

    return np.asarray(betaincinv(yes, n - yes + 1, _GRID), dtype=float) if yes else np.zeros(1)


def _lower_end(limits: NDArray[np.floating], one_sided_p: float) -> float:
    """The end is above zero just when the exact test says so. The grid alone could miss that by a hair."""
    end = float(np.quantile(limits, ALPHA / 2, method="hazen"))
    return max(end, 1e-8) if one_sided_p < ALPHA / 2 else min(end, 0.0)


def share_estimate(value: float, low: float, high: float, n: int) -> Estimate:
    """From an interval for a share or a difference of shares. Its ``se`` is that of a normal interval as wide."""
    se = float(high - low) / (2 * Z_95)
    detectable = (Z_95 + Z_POWER) * se
    return Estimate(value, se, float(low), float(high), n, detectable if detectable <= 1 else math.nan)


def as_text(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows as a table for a report.

    Args:
        rows: Each row's values, by column.

    Returns:
        A table with each ``Estimate`` in words, such as "0.50 (0.30 to 0.70)", and other values as they are.
    """
    return pd.DataFrame({name: str(v) if isinstance(v, Estimate) else v for name, v in row.items()} for row in rows)


def as_numbers(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Rows for ``Findings.values``.

    Args:
        rows: Each row's values, by column.

    Returns:
        Copies, with each ``Estimate`` as a dictionary of ``value``, ``se``, ``low`` and ``high``.
    """
    ends = "value", "se", "low", "high"
    return [
        {name: dict(zip(ends, v, strict=True)) if isinstance(v, Estimate) else v for name, v in row.items()}
        for row in rows
    ]
