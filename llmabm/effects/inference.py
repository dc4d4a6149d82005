"""From independent samples to an effect's interval and p-value, by a test that holds its level for such data."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmabm.intervals import (
    ALPHA,
    FEWEST_AGREEING,
    POWER,
    ROUNDING,
    Z_95,
    Z_POWER,
    Estimate,
    independent_shares,
    paired_shares,
    separation_p,
    welch,
)


class Samples(NamedTuple):
    """The means of ``values``, which are independent of each other, add up to a contrast. Paired runs make one."""

    values: list[NDArray[np.float64]]
    n: int
    """The units of the first condition, or the pairs."""
    fewest: int
    """The units of the smallest cell."""
    size: float
    """The largest outcome, beside which a difference may be mere rounding."""
    two_values: tuple[float, float] | None = None
    """No and yes, where two conditions are compared and each unit has one or the other."""


@dataclass(frozen=True, kw_only=True)
class Effect(Estimate):
    """The estimate of one contrast, with its test. What cannot be estimated, as from a single run, is NaN or None.

    Its ``n`` counts the level's runs or other units, or the pairs. Runs that all agree give no ``ci``, unless the
    outcome is yes or no.

    Attributes:
        level: The condition that is set against the control. For an interaction, the levels of both factors.
        p: The two-sided p-value. It is NaN where no run differs from the rest.
        runs_needed: Runs of each condition that would detect an effect of this size four times in five.
        p_corrected: What ``corrected`` adds.
        method: The test that gave ``ci`` and ``p``, such as "paired t". It is empty where there was none.
    """

    level: Any = None
    n: int = 0
    p: float = math.nan
    runs_needed: int | None = None
    p_corrected: float | None = None
    method: str = ""

    @property
    def effect(self) -> float:
        """The level's mean less the control's, which is the estimate's ``value``."""
        return self.value

    @property
    def sign(self) -> int:
        """1 or -1 where p is under 0.05, so that any interval is wholly on that side of zero. Else 0."""
        return (1 if self.value > 0 else -1) if self.p < ALPHA else 0

    def as_dict(self) -> dict[str, Any]:
        """What ``llmabm effects --json`` prints of it."""
        names = "level", "n", "effect", "ci", "p", "runs_needed", "detectable", "p_corrected", "method"
        return {name: getattr(self, name) for name in names}


def infer(samples: Samples) -> Effect:
    if not samples.values:
        return Effect(math.nan)
    effect, noise = float(sum(each.mean() for each in samples.values)), ROUNDING * samples.size
    effect = effect if abs(effect) > noise else 0.0
    if samples.fewest < 2:
        return Effect(effect)
    if samples.two_values:
        return _yes_or_no(effect, samples.values, *samples.two_values)
    if all(np.ptp(each) <= noise for each in samples.values):
        return _all_agree(effect, samples)
    return _by_t(effect, samples)


def _by_t(effect: float, samples: Samples) -> Effect:
    from scipy.special import stdtr, stdtrit

    se, freedom, is_widened = welch(samples.values)
    if samples.fewest < min(map(len, samples.values)):  # Some units lack a cell, whose mean then rests on the rest.
        freedom, is_widened = min(freedom, samples.fewest - 1), True
    if (exact := _sign_flip_p(samples)) >= ALPHA > 2 * stdtr(freedom, -abs(effect) / se):
        se, is_widened = abs(effect) / float(stdtrit(freedom, 1 - exact / 2)), True
    margin, p = float(stdtrit(freedom, 0.975)) * se, float(2 * stdtr(freedom, -abs(effect) / se))
    needed, count = None, len(samples.values)
    if abs(effect) > 1e-6 * se:  # Guenther's (1981) approximation to the power of a t test.
        variance = sum(each.var(ddof=1) for each in samples.values)
        needed = max(2, math.ceil(variance * ((Z_95 + Z_POWER) / effect) ** 2 + Z_95**2 / (2 * count)))
    method = ("paired t" if count == 1 else "Welch's t") + (", widened" if is_widened else "")
    detectable = margin + float(stdtrit(freedom, POWER)) * se
    low, high = effect - margin, effect + margin
    return Effect(effect, se, low, high, detectable=detectable, p=p, runs_needed=needed, method=method)


def _sign_flip_p(samples: Samples) -> float:
    """The exact mid-p-value of up to 12 pairs whose differences tie, where the t test errs 6 times in 100. Else 0.

    Under six pairs, no exact test can find anything, and the t test holds its level.
    """
    gaps, noise = samples.values[0], ROUNDING * samples.size
    is_doubted = len(samples.values) == 1 and FEWEST_AGREEING <= len(gaps) <= 12
    if not is_doubted or np.diff(np.sort(abs(gaps)), prepend=0).min() > noise:
        return 0.0
    sums = np.array(list(itertools.product([-1, 1], repeat=len(gaps)))) @ gaps
    beyond = abs(sums) - abs(gaps.sum())
    return float(np.mean(np.where(abs(beyond) <= len(gaps) * noise, 0.5, beyond > 0)))


def _all_agree(effect: float, samples: Samples) -> Effect:
    """The sign can be tested. But nothing says how far off the next run might be, so the mean has no interval."""
    if not effect:
        return Effect(effect)
    if len(samples.values) == 2 and samples.fewest == min(map(len, samples.values)):
        p, method = separation_p(*map(len, samples.values)), "permutation test"
    else:
        p, method = 2.0 ** (1 - samples.fewest), "sign test"
    return Effect(effect, 0.0 if p < ALPHA else math.nan, p=p, method=method)


def _yes_or_no(effect: float, values: list[NDArray[np.float64]], no: float, yes: float) -> Effect:
    """The runs needed are by the normal approximation, with Fleiss's correction for continuity."""
    span = yes - no
    if len(values) == 1:
        gained, lost, n = int((values[0] > 0).sum()), int((values[0] < 0).sum()), len(values[0])
        (found, p), method = paired_shares(gained, lost, n), "McNemar's exact test"
        null_variance = (gained + lost) / n
    else:
        treated, control = values[0] == yes, -values[1] == yes
        found, p = independent_shares(int(treated.sum()), len(treated), int(control.sum()), len(control))
        both = (treated.mean() + control.mean()) / 2
        null_variance, method = 2 * both * (1 - both), "Fisher's exact test"
    needed = None
    if found.value:
        spread = Z_95 * math.sqrt(null_variance) + Z_POWER * math.sqrt(sum(each.var() for each in values)) / span
        needed = math.ceil((spread / found.value) ** 2 + 2 / abs(found.value))
    found = found.times(span)
    return Effect(effect, found.se, *found.ci, detectable=found.detectable, p=p, runs_needed=needed, method=method)
