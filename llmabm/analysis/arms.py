"""Experiments inside one run, whose units, such as respondents, were dealt to arms.

A model that has one keeps the table ``outcomes``. Claims, ``effects`` and ``robustness`` then compare its arms.
"""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from llmabm.effects import Effect, contrasts
from llmabm.effects.units import level_among
from llmabm.errors import InputError, unknown

OUTCOMES = "outcomes"
COLUMNS = "unit", "factor", "level", "is_control", "outcome", "value"
ARM = "arm"


def factors_in(table: pd.DataFrame) -> list[str]:
    """There are none in a model's own table that merely has the same name."""
    return [name for name in table["factor"].unique() if name] if set(COLUMNS) <= set(table) else []


def names_arms(factor: str | None, factors: list[str]) -> bool:
    return bool(factors) and (factor is None or factor.lower() in [ARM, *map(str.lower, factors)])


def rows_of(outcomes: pd.DataFrame, outcome: str, factor: str | None) -> pd.DataFrame:
    """One outcome under one factor. "vote" will do for "vote=yes", if that is its only option."""
    factors = factors_in(outcomes)
    named = [name for name in factors if name.lower() == (factor or "").lower()] or factors
    if len(named) > 1:
        raise InputError(f"Name the factor: one of {', '.join(factors)}.")
    rows = outcomes[(outcomes["factor"] == named[0]) & (outcomes["level"] != "")]
    names = list(rows["outcome"].unique())
    alike = [name for name in names if outcome.lower() in (name.lower(), name.lower().partition("=")[0])]
    if outcome not in names and len(alike) != 1:
        raise InputError(f"Name one of {', '.join(alike)}.") if alike else unknown("outcome", outcome, names)
    return rows[rows["outcome"] == (outcome if outcome in names else alike[0])]


def levels_of(rows: pd.DataFrame, control: Any = None) -> tuple[str, list[str]]:
    """The control, and the other levels in sorted order."""
    levels = sorted(rows["level"].unique())
    if control is None:
        control = next(iter(rows.loc[rows["is_control"], "level"]), levels[0])
    control = level_among(levels, control, rows["factor"].iloc[0])
    return control, [level for level in levels if level != control]


def arm_effects(rows: pd.DataFrame, control: Any = None) -> dict[tuple[str, str], Effect]:
    """Set each arm against the control, with the units as what is independent. Units in several arms are paired.

    Args:
        rows: Those of the table ``outcomes`` for one run, factor and outcome.
        control: A level. By default, the one that ``is_control``, or the first in sorted order if that has no rows.

    Returns:
        The effects, by their level and its control. There is none if only one level has rows.
    """
    control, others = levels_of(rows, control)
    return {(level, control): effect_of(rows, level, control) for level in others}


def effect_of(rows: pd.DataFrame, level: str, control: str) -> Effect:
    both = rows[rows["level"].isin([level, control])]
    table = pd.DataFrame(
        {"value": both["value"], "is_level": both["level"] == level, "id": both["unit"].factorize()[0]}
    )
    table.attrs["varied"] = True
    is_paired = table["id"].duplicated().any()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # `n` says how many were paired.
        (effect,) = contrasts(table, "value", "is_level", False, "id" if is_paired else None, unit="id")
    return replace(effect, level=level)


def change_in_effect(before: pd.DataFrame, after: pd.DataFrame, level: str, control: str) -> Effect:
    """The effect ``after`` less the effect ``before``, over the units that have the same arm in both."""
    both = before.merge(after, on=["unit", "level"], suffixes=("_before", ""))
    return effect_of(both.assign(value=both["value"] - both["value_before"]), level, control)


def first_run(outcomes: pd.DataFrame) -> pd.DataFrame:
    """All runs of a setting have the same units, so more runs are not more evidence."""
    return outcomes[outcomes["run"] == outcomes["run"].min()] if "run" in outcomes else outcomes


def level_named(rows: pd.DataFrame, level: Any, levels: Iterable[str] | None = None) -> str:
    return level_among(list(rows["level"].unique() if levels is None else levels), level, rows["factor"].iloc[0])
