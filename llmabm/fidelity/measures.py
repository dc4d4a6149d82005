"""Human and synthetic answers side by side: means, spread, distance, and gaps between groups. All are weighted."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from llmabm.intervals import Estimate, Replicates, jackknife

FOLDS, MOST_LEVELS, SWAPS, SMALLEST_GROUP = 200, 1000, 20, 10
Row = dict[str, Any]


@dataclass(frozen=True)
class Item:
    """People's answers to one question, beside the synthetic ones.

    Attributes:
        name: What reports call the question.
        table: A row a respondent, with NaN for no answer. Its columns are ``human``, ``synthetic`` (one draw),
            ``predicted`` (the mean of all draws) and ``weight``.
        low: The lowest possible answer.
        high: The highest.
        is_share: It is one option of a categorical question, as 0 or 1.
        is_averaged: Its synthetic answers are expected values, whose spread is not that of answers.
    """

    name: str
    table: pd.DataFrame
    low: float
    high: float
    is_share: bool = False
    is_averaged: bool = False

    @functools.cached_property
    def pairs(self) -> pd.DataFrame:
        """The rows with both answers."""
        return self.table.dropna(subset=["human", "synthetic"])

    @property
    def means(self) -> tuple[float, float]:
        """The weighted means of people's answers and of all draws, over ``pairs``."""
        human, synthetic = np.average(self.pairs[["human", "predicted"]], axis=0, weights=self.pairs["weight"])
        return float(human), float(synthetic)


class Folds:
    """Weighted means for the jackknife. Respondents are dealt to at most 200 folds, so its cost is linear."""

    def __init__(self, weights: ArrayLike) -> None:
        self.weights = np.asarray(weights, dtype=float)
        self.count = min(FOLDS, len(self.weights))
        self.fold = 1 + np.random.default_rng(0).permutation(len(self.weights)) % max(1, self.count)

    def mean(self, values: ArrayLike, among: ArrayLike = True) -> Replicates:
        weights = self.weights * np.asarray(among)
        sums, totals = (np.bincount(self.fold, each, self.count + 1) for each in (weights * values, weights))
        return np.asarray((sums.sum() - sums) / (totals.sum() - totals))

    def estimate(self, replicates: Replicates, respondents: int | None = None) -> Estimate:
        """Its ``n`` is not the folds, but the ``respondents`` that it rests on, who by default are all."""
        return replace(jackknife(replicates, units=respondents), n=respondents or len(self.weights))

    def sd(self, values: ArrayLike) -> Replicates:
        """With equal weights, the usual sample standard deviation."""
        centred, n = np.asarray(values) - self.mean(values)[0], len(self.weights)
        variance = np.maximum(self.mean(centred**2) - self.mean(centred) ** 2, 0).round(20)
        return np.asarray(np.sqrt(variance * n / np.float64(n - 1)))

    def shares(self, levels: NDArray[np.int_], count: int) -> NDArray[np.float64]:
        """A row for each replicate, with the share at each of ``count`` levels."""
        sums = np.bincount(self.fold * count + levels, self.weights, (self.count + 1) * count).reshape(-1, count)
        rest = sums.sum(axis=0) - sums
        return np.asarray(rest / rest.sum(axis=1, keepdims=True))


@np.errstate(invalid="ignore", divide="ignore")
def weighted_mean(values: ArrayLike, weights: ArrayLike) -> Estimate:
    """A survey's mean answer, with its 95% interval by the jackknife over respondents.

    Args:
        values: A number for each respondent.
        weights: Each one's survey weight, above 0.

    Returns:
        The estimate, whose ``n`` is the number of respondents.

    >>> print(weighted_mean([1, 2, 3], [1, 1, 1]))
    2.00 (-0.48 to 4.48)
    """
    folds = Folds(weights)
    return folds.estimate(folds.mean(values))


@np.errstate(invalid="ignore", divide="ignore")
def moments(item: Item) -> Row:
    """Means use every draw. Spread uses one draw a respondent, since a mean of many would vary too little."""
    pairs = item.pairs
    folds = Folds(pairs["weight"])
    human, synthetic = folds.mean(pairs["human"]), folds.mean(pairs["predicted"])
    human_sd, synthetic_sd = folds.sd(pairs["human"]), folds.sd(pairs["synthetic"])
    return {
        "n": len(pairs),
        **dict(zip(("human_mean", "synthetic_mean"), item.means if len(pairs) else (np.nan, np.nan), strict=True)),
        "bias": folds.estimate(synthetic - human),
        "bias_in_sds": folds.estimate((synthetic - human) / human_sd),
        "human_sd": human_sd[0],
        "synthetic_sd": synthetic_sd[0],
        "sd_ratio": folds.estimate(synthetic_sd / human_sd),
        "mean_error": folds.estimate(folds.mean(abs(pairs["predicted"] - pairs["human"]))),
    }


@np.errstate(invalid="ignore", divide="ignore")
def distance(item: Item) -> Row:
    """The earth mover's distance, in points. Two samples always differ a little: ``by_chance`` says how much."""
    answers = item.pairs[["human", "synthetic"]].to_numpy(float) - item.low
    span, folds = item.high - item.low, Folds(item.pairs["weight"])
    step = 1 if span <= MOST_LEVELS and (answers % 1 == 0).all() else span / MOST_LEVELS
    levels, count = np.rint(answers / step).astype(int), round(span / step) + 1

    def between(both: NDArray[np.int_]) -> Replicates:
        apart = folds.shares(both[:, 0], count) - folds.shares(both[:, 1], count)
        return np.asarray(step * abs(apart.cumsum(axis=1)).sum(axis=1))

    found, rng = folds.estimate(between(levels)), np.random.default_rng(0)
    by_chance = np.mean([between(rng.permuted(levels, axis=1))[0] for _ in range(SWAPS)])
    return {"distance": found.within(0), "by_chance": by_chance}


@np.errstate(invalid="ignore", divide="ignore")
def subgroups(item: Item, groups: "pd.Series[Any]") -> list[Row]:
    pairs, folds = item.pairs, Folds(item.pairs["weight"])
    return [
        {
            "group": group,
            "n": int(among.sum()),
            "human": folds.mean(pairs["human"], among)[0],
            "synthetic": folds.mean(pairs["predicted"], among)[0],
            "bias": folds.estimate(folds.mean(pairs["predicted"] - pairs["human"], among), int(among.sum())),
        }
        for group, among in _members(item, groups).items()
    ]


@np.errstate(invalid="ignore", divide="ignore")
def polarisation(item: Item, groups: "pd.Series[Any]") -> Row | None:
    """The gap between the two groups that lie furthest apart among people, and what it implies."""
    pairs, folds, members = item.pairs, Folds(item.pairs["weight"]), _members(item, groups)
    if len(members) < 2:
        return None
    order = sorted(members, key=lambda group: folds.mean(pairs["human"], members[group])[0])
    high, low = members[order[-1]], members[order[0]]
    human, synthetic = (folds.mean(pairs[name], high) - folds.mean(pairs[name], low) for name in ("human", "predicted"))
    human_sd, fewest = folds.sd(pairs["human"]), int(min(high.sum(), low.sum()))
    return {
        "between": f"{order[-1]} and {order[0]}",
        "human_gap": folds.estimate(human, fewest),
        "synthetic_gap": folds.estimate(synthetic, fewest),
        "overstated_in_sds": folds.estimate((synthetic - human) / human_sd, fewest),
        "human_n": sample_size(human[0], human_sd[0]),
        "synthetic_n": sample_size(synthetic[0], folds.sd(pairs["synthetic"])[0]),
    }


@np.errstate(invalid="ignore", divide="ignore")
def drift(first: Item, second: Item) -> dict[str, Any]:
    """How the same respondents' synthetic answers differ between two runs, prompts or LLMs.

    Args:
        first: A question, whose weights are used.
        second: The same one, asked again. A row counts if it has the same index and human answer in both.

    Returns:
        ``n``, the number of such rows, and three of ``Estimate``, in points of the scale: ``shift`` (the mean of the
        second ``predicted`` less the first), ``mean_change`` (that of its absolute size) and ``change_in_error``
        (above 0 where the second lies further from people's answers).
    """
    both = first.pairs.join(second.pairs.add_suffix("_then"), how="inner")
    both = both[both["human"] == both["human_then"]]
    folds, moved = Folds(both["weight"]), both["predicted_then"] - both["predicted"]
    worse = abs(both["predicted_then"] - both["human"]) - abs(both["predicted"] - both["human"])
    found: dict[str, Estimate] = {
        name: folds.estimate(folds.mean(values))
        for name, values in [("shift", moved), ("mean_change", abs(moved)), ("change_in_error", worse)]
    }
    return {"n": len(both), **found}


def sample_size(effect: float, sd: float, power: float = 0.99, alpha: float = 0.05) -> float:
    """The n at which a two-sided one-sample t-test finds an effect.

    Args:
        effect: The true difference, of either sign.
        sd: The standard deviation of one answer, in the same units.
        power: The chance of finding it, between 0 and 1.
        alpha: The test's significance level.

    Returns:
        An unrounded n of at least 2. It is NaN past a billion, or where ``effect`` or ``sd`` is 0.

    >>> round(sample_size(7.8, 31.4), 2)
    299.67
    """
    from scipy.optimize import brentq
    from scipy.stats import nct, t

    def shortfall(n: float) -> float:
        critical, shift = t.isf(alpha / 2, n - 1), abs(effect) / sd * math.sqrt(n)
        return power - float(nct.sf(critical, n - 1, shift) + np.nan_to_num(nct.sf(critical, n - 1, -shift)))

    if not (sd > 0 and abs(effect) > 0) or shortfall(1e9) > 0:
        return math.nan
    return 2.0 if shortfall(2) <= 0 else math.exp(brentq(lambda log: shortfall(math.exp(log)), math.log(2), 21))


def _members(item: Item, groups: "pd.Series[Any]") -> dict[str, NDArray[np.bool_]]:
    own = groups.reindex(item.pairs.index)
    sizes = own.value_counts().sort_index()
    return {
        f"{group:g}" if isinstance(group, float) else str(group): own.isin([group]).to_numpy()
        for group in sizes.index[sizes >= SMALLEST_GROUP]
    }
