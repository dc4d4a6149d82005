"""Standard errors and 95% intervals for any statistic of means, by the jackknife."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Replicates = NDArray[np.float64]
"""A statistic on all the data, and then with each independent unit left out in turn."""


class Estimate(NamedTuple):
    """With its standard error and 95% interval, which are NaN where there are too few units."""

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


def difference(first: NDArray[np.float64], second: NDArray[np.float64]) -> Estimate:
    """Between the means of two independent samples, with Welch's interval."""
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


def as_text(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows as a table for a report, with each estimate in words."""
    return pd.DataFrame({name: str(v) if isinstance(v, Estimate) else v for name, v in row.items()} for row in rows)


def as_numbers(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Rows for ``Findings.values``, with each estimate as a dictionary."""
    return [{name: v._asdict() if isinstance(v, Estimate) else v for name, v in row.items()} for row in rows]
