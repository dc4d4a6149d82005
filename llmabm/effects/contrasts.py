"""Differences between conditions, and differences between those, by Welch's or the paired t interval."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from llmabm.effects.units import ROUNDING, Units
from llmabm.errors import InputError, unknown

CORRECTIONS = {"holm": "holm", "bonferroni": "bonferroni", "fdr": "fdr_bh"}
_Z_95, _Z_POWER = 1.959964, 0.841621


class Effect(NamedTuple):
    """One contrast. What cannot be estimated, as from a single run, is NaN or None.

    Attributes:
        level: The condition that is set against the control. For an interaction, the levels of both factors.
        n: Its runs, or the pairs.
        effect: Its mean less the control's.
        ci: The 95% interval.
        p: The two-sided p-value. It is NaN where no run differs from the rest.
        runs_needed: Runs of each condition that would detect an effect of this size four times in five.
        detectable: The smallest effect that these runs would detect four times in five.
        p_corrected: What ``corrected`` adds.
    """

    level: Any
    n: int
    effect: float
    ci: tuple[float, float]
    p: float
    runs_needed: int | None
    detectable: float
    p_corrected: float | None = None

    def __str__(self) -> str:
        size = self.ci[1] - self.ci[0] if self.ci[1] > self.ci[0] else abs(self.effect)
        digits = min(8, 2 - int(math.log10(size))) if 0 < size < 0.1 else 2
        interval = (
            "" if math.isnan(self.ci[0]) else " ({:z.{digits}f} to {:z.{digits}f})".format(*self.ci, digits=digits)
        )
        return f"{self.effect:z.{digits}f}{interval}"

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval is on that side of zero, and else 0."""
        return int(self.ci[0] > 0) - int(self.ci[1] < 0)


def contrasts(
    table: pd.DataFrame, outcome: str, factor: str, control: Any, pair: str | None = None, within: Sequence[str] = ()
) -> list[Effect]:
    """Set each level of a factor against the control. Rows that are left out or averaged draw a warning.

    Args:
        table: A row a run, from pandas or ``llmabm.tables.read_table``. Rows that share a ``run`` are averaged.
        outcome: A column of numbers.
        factor: The column of conditions. Case and the spelling of a number do not matter.
        control: One of its values.
        pair: The column that matches runs across conditions, such as "seed". With none, the interval is Welch's.
        within: With ``pair``, other settings that were varied. Runs are matched on these too, and averaged over them.

    Returns:
        An effect for each other level, in the order in which they first appear.

    Raises:
        InputError: A column or the control is not there, or a cell of the outcome is not a number.

    >>> runs = pd.DataFrame({"arm": ["a"] * 3 + ["b"] * 3, "seed": [1, 2, 3] * 2, "y": [1, 2, 3, 2, 4, 6]})
    >>> print(*contrasts(runs, "y", "arm", "a", pair="seed"))
    2.00 (-0.48 to 4.48)
    """
    units = Units(table, outcome, [factor], pair, within)
    base, others = units.levels(0, control)
    return [_effect(units, level, {(key,): 1, (base,): -1}) for key, level in others.items()]


def interactions(
    table: pd.DataFrame, outcome: str, controls: Mapping[str, Any], pair: str | None = None, within: Sequence[str] = ()
) -> list[Effect]:
    """How the effect of one factor changes with another: a difference between two differences.

    Args:
        table: As for ``contrasts``.
        outcome: A column of numbers.
        controls: The two factors' columns, each with its control.
        pair: As for ``contrasts``.
        within: Likewise.

    Returns:
        An effect for each combination of their other levels.

    Raises:
        InputError: As for ``contrasts``, or there are not two factors.
    """
    if len(controls) != 2:
        raise InputError("An interaction needs two different factors.")
    units = Units(table, outcome, list(controls), pair, within)
    (a, others_a), (b, others_b) = (units.levels(place, control) for place, control in enumerate(controls.values()))
    return [
        _effect(units, (others_a[x], others_b[y]), {(x, y): 1, (a, y): -1, (x, b): -1, (a, b): 1})
        for x in others_a
        for y in others_b
    ]


def corrected(effects: Sequence[Effect], method: str = "holm") -> list[Effect]:
    """Correct p-values for the number of contrasts. The intervals stay as they are.

    Args:
        effects: All the contrasts that were looked at.
        method: "holm", "bonferroni", or "fdr" for Benjamini and Hochberg's.

    Returns:
        The same effects, with ``p_corrected``.
    """
    from statsmodels.stats.multitest import multipletests

    if method not in CORRECTIONS:
        raise unknown("correction", method, CORRECTIONS)
    tested = [each.p for each in effects if not math.isnan(each.p)]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        adjusted = iter(multipletests(tested, method=CORRECTIONS[method])[1].tolist() if tested else [])
    return [each._replace(p_corrected=math.nan if math.isnan(each.p) else next(adjusted)) for each in effects]


def _effect(units: Units, level: Any, weights: Mapping[tuple[str, ...], int]) -> Effect:
    """``samples`` are independent of each other. Paired runs make one, of each pair's own difference."""
    from scipy.stats import t

    samples = units.samples(weights)
    n, nan = len(samples[0]), math.nan
    effect = float(sum(sample.mean() for sample in samples)) if all(map(len, samples)) else nan
    if min(map(len, samples)) < 2:
        return Effect(level, n, effect, (nan, nan), nan, None, nan)
    variances = np.array([sample.var(ddof=1) for sample in samples])
    sizes = np.array(list(map(len, samples)))
    noise = ROUNDING * max(abs(sample).max() for sample in samples)
    effect = effect if abs(effect) > noise else 0.0
    if (se := math.sqrt((variances / sizes).sum())) <= noise:
        return Effect(level, n, effect, (effect, effect), nan, None, nan)
    freedom = se**4 / ((variances / sizes) ** 2 / (sizes - 1)).sum()
    margin, p = float(t.ppf(0.975, freedom)) * se, float(2 * t.sf(abs(effect) / se, freedom))
    needed = None
    if abs(effect) > 1e-6 * se:  # Guenther's (1981) approximation to the power of a t test.
        needed = max(2, math.ceil(variances.sum() * ((_Z_95 + _Z_POWER) / effect) ** 2 + _Z_95**2 / (2 * len(samples))))
    detectable = margin + float(t.ppf(0.8, freedom)) * se
    return Effect(level, n, effect, (effect - margin, effect + margin), p, needed, detectable)
