"""Differences between conditions, and differences between those."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from llmabm.effects.inference import Effect, infer
from llmabm.effects.units import Units
from llmabm.errors import InputError, unknown

CORRECTIONS = {"holm": "holm", "bonferroni": "bonferroni", "fdr": "fdr_bh"}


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
    return replace(infer(samples), level=level, n=samples.n)
