"""Differences between conditions, and differences between those."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from llmabm.effects.inference import infer
from llmabm.effects.units import Units
from llmabm.errors import InputError, unknown
from llmabm.intervals import ALPHA, Estimate

CORRECTIONS = {"holm": "holm", "bonferroni": "bonferroni", "fdr": "fdr_bh"}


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

    level: Any
    n: int = 0
    p: float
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


def contrasts(
    table: pd.DataFrame,
    outcome: str,
    factor: str,
    control: Any,
    pair: str | None = None,
    within: Sequence[str] = (),
    *,
    unit: str | None = None,
) -> list[Effect]:
    """Set each level of a factor against the control. Rows that are left out or averaged draw a warning.

    Args:
        table: From pandas or ``llmabm.tables.read_table``.
        outcome: A column of numbers, or of yes and no, or of true and false.
        factor: The column of conditions. Case and spacing do not matter.
        control: One of its values.
        pair: The column that matches runs across conditions, such as "seed". With none, they are independent.
        within: Other settings that were varied. The effect is taken at each of their levels, and those count equally.
        unit: The column that names the independent units, such as lab groups. Rows that share a unit and a condition
            are averaged. "row" says that every row is independent. By default, it is any column of runs or seeds.

    Returns:
        An effect for each other level, in the order in which they first appear.

    Raises:
        InputError: A column or the control is not there, or a cell of the outcome is not a number. Or there is no
            ``unit``, and some other column puts the rows in groups.

    >>> runs = pd.DataFrame({"arm": ["a"] * 3 + ["b"] * 3, "seed": [1, 2, 3] * 2, "y": [1, 2, 3, 2, 4, 6]})
    >>> print(*contrasts(runs, "y", "arm", "a", pair="seed"))
    2.00 (-0.48 to 4.48)
    """
    units = Units(table, outcome, [factor], pair, within, unit)
    base, others = units.levels(0, control)
    return [_effect(units, level, {(key,): 1, (base,): -1}) for key, level in others.items()]


def interactions(
    table: pd.DataFrame,
    outcome: str,
    controls: Mapping[str, Any],
    pair: str | None = None,
    within: Sequence[str] = (),
    *,
    unit: str | None = None,
) -> list[Effect]:
    """How the effect of one factor changes with another: a difference between two differences.

    Args:
        table: As for ``contrasts``.
        outcome: Likewise.
        controls: The two factors' columns, each with its control.
        pair: As for ``contrasts``.
        within: Likewise.
        unit: Likewise.

    Returns:
        An effect for each combination of their other levels.

    Raises:
        InputError: As for ``contrasts``, or there are not two factors.
    """
    if len(controls) != 2:
        raise InputError("An interaction needs two different factors.")
    units = Units(table, outcome, list(controls), pair, within, unit)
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
    return [replace(each, p_corrected=math.nan if math.isnan(each.p) else next(adjusted)) for each in effects]


def _effect(units: Units, level: Any, weights: Mapping[tuple[str, ...], int]) -> Effect:
    samples = units.samples(weights)
    return Effect(level=level, n=samples.n, **infer(samples)._asdict())
