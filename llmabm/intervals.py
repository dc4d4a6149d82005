"""Standard errors and 95% intervals for any statistic of means, by the jackknife."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from llmabm.errors import InputError

Replicates = NDArray[np.float64]
"""A statistic on all the data, and then with each independent unit left out in turn."""


class _Jackknifed(np.ndarray[Any, np.dtype[np.float64]]):
    """What ``means`` gives. Arithmetic keeps an array's class, so ``estimate`` can tell these from raw values."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return array[()] if array.ndim == 0 else array.view(_Jackknifed)


class Estimate(NamedTuple):
    """A number with its uncertainty. The last three fields are NaN where there are too few units.

    Attributes:
        value: The statistic on all the data.
        se: Its standard error.
        low: The lower end of its 95% interval.
        high: The upper end.

    >>> print(Estimate(0.5, 0.1, 0.3, 0.7))
    0.50 (0.30 to 0.70)
    """

    value: float
    se: float
    low: float
    high: float

    def __str__(self) -> str:
        if not np.isfinite(self.value):
            return "undefined"
        return f"{self.value:z.2f}" + ("" if np.isnan(self.se) else f" ({self.low:z.2f} to {self.high:z.2f})")

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval is on that side of zero, and else 0."""
        return int(self.low > 1e-9) - int(self.high < -1e-9)

    def within(self, least: float, most: float = np.inf) -> "Estimate":
        """The same estimate, with its interval cut to the values that the statistic can take.

        Args:
            least: The lowest of those.
            most: The highest.

        >>> print(Estimate(0.9, 0.1, 0.7, 1.1).within(0, 1))
        0.90 (0.70 to 1.00)
        """
        low, high = np.clip([self.low, self.high], least, most)
        return self._replace(low=float(low), high=float(high))


def means(values: ArrayLike, units: Sequence[Hashable], all_units: Sequence[Hashable]) -> Replicates:
    """A mean, with and without each independent unit, for ``estimate``.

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
        return jackknifed((sums.sum() - sums) / (len(own) - counts))


def jackknifed(replicates: ArrayLike) -> Replicates:
    """Replicates that were worked out some other way, marked as ``means`` marks its own."""
    return np.asarray(replicates, dtype=float).view(_Jackknifed)


def estimate(replicates: Replicates | Sequence[float], *, raw: bool | None = None) -> Estimate:
    """A statistic's standard error and 95% interval, by the jackknife with Student's t.

    For a mean of one value a unit, that is the usual t interval.

    Args:
        replicates: What ``means`` gives, or any arithmetic on several of those. Or raw values, one a unit, whose
            mean is wanted.
        raw: Which of the two it is. By default a list or tuple holds raw values, and what ``means`` gave holds
            replicates. Any other array is in doubt: it is refused or, if it looks like replicates, draws a warning.

    Returns:
        The estimate. It has no interval with fewer than two units, or where a replicate is not finite.

    Raises:
        InputError: It is empty, has more than one dimension, or needs ``raw``.

    >>> print(estimate(means([1, 2, 3], "abc", "abc")), estimate([1, 2, 3]))
    2.00 (-0.48 to 4.48) 2.00 (-0.48 to 4.48)
    """
    numbers = np.asarray(replicates, dtype=float)
    if numbers.ndim != 1 or not len(numbers):
        raise InputError(f"An estimate needs one or more numbers in one dimension, not the shape {numbers.shape}.")
    if raw or (raw is None and isinstance(replicates, Sequence)):
        numbers = np.asarray(means(numbers, range(len(numbers)), range(len(numbers))))
    elif raw is None and len(numbers) > 1 and not isinstance(replicates, _Jackknifed):
        _question(numbers)
    value, rest = float(numbers[0]), numbers[1:]
    if len(rest) < 2 or not np.isfinite(numbers).all():
        return Estimate(value, np.nan, np.nan, np.nan)
    return t_estimate(value, float(np.sqrt((len(rest) - 1) * rest.var())), len(rest) - 1)


def _question(numbers: NDArray[np.float64]) -> None:
    """A jackknife's first number lies within about 1/n SDs of the mean of the n others. A raw value seldom does."""
    advice = "Pass raw=True if they are raw values, and raw=False if they are jackknife replicates."
    rest = numbers[1:]
    if np.isfinite(numbers).all() and abs(numbers[0] - rest.mean()) > rest.std() / len(rest) + 1e-12:
        raise InputError(f"These numbers are not straight from `means`, and could be raw values. {advice}")
    warnings.warn(f"These numbers are not straight from `means`, and are taken for replicates. {advice}", stacklevel=3)


def t_estimate(value: float, se: float, freedom: float) -> Estimate:
    from scipy.stats import t

    low, high = t.interval(0.95, freedom, value, se) if se else (value, value)
    return Estimate(value, se, float(low), float(high))


def difference(first: NDArray[np.float64], second: NDArray[np.float64]) -> Estimate:
    """The difference between the means of two independent samples, with Welch's 95% interval.

    Args:
        first: One sample, as an array of one dimension.
        second: The other, which may be of another size.

    Returns:
        The first mean less the second. It has no interval unless each sample has two or more values.
    """
    from statsmodels.stats.weightstats import CompareMeans

    gap = float(first.mean() - second.mean())
    if min(len(first), len(second)) < 2:
        return Estimate(gap, np.nan, np.nan, np.nan)
    samples = CompareMeans.from_data(first, second)
    if (se := float(samples.std_meandiff_separatevar)) < 1e-9:
        return Estimate(gap, 0, gap, gap)
    return Estimate(gap, se, *map(float, samples.tconfint_diff(usevar="unequal")))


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
    return [{name: v._asdict() if isinstance(v, Estimate) else v for name, v in row.items()} for row in rows]
