"""Summaries of play, and distances between them. The independent unit is always the group."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llmabm import InputError
from llmabm.intervals import Estimate, jackknife, means, share, share_difference
from llmabm.models.games.game import Game

STEPS = 20
"""A measure from 0 to 1 is rounded to the nearest twentieth, since people's figures ship no finer."""
SPLITS = 400
Floats = NDArray[np.float64]


def counts(values: pd.DataFrame) -> Floats:
    """How many of each group's values are at each twentieth. ``values`` has ``group`` and ``value``, here and below."""
    groups, names = pd.factorize(values["group"], sort=True)
    table = np.zeros((len(names), STEPS + 1))
    np.add.at(table, (groups, np.rint(STEPS * values["value"].to_numpy(float).clip(0, 1)).astype(int)), 1)
    return table


def distance(first: Floats, second: Floats) -> Floats:
    """The earth mover's distance between counts or shares: how far the mean value must move, from 0 to 1.

    >>> float(distance(np.eye(21)[0], np.eye(21)[10]))
    0.5
    """
    one, other = (each.cumsum(-1) / each.sum(-1, keepdims=True) for each in (first, second))
    gaps: Floats = np.abs(one - other).sum(-1) / STEPS
    return gaps


def distance_to(values: pd.DataFrame, shares: Sequence[float]) -> Estimate:
    """The interval leaves out one group at a time, and takes ``shares`` as known."""
    table = counts(values)
    total = table.sum(0)
    found = jackknife(distance(np.vstack([total, total - table] if len(table) > 1 else [total]), np.array(shares)))
    return found.within(0, 1)


def split_half(values: pd.DataFrame) -> list[float] | None:
    """The mean distance between two random halves of the groups, and the distance that 95% of splits stay within."""
    table, random = counts(values), np.random.default_rng(0)
    if len(table) < 4:
        return None
    firsts = np.array([table[random.permutation(len(table))[: len(table) // 2]].sum(0) for _ in range(SPLITS)])
    gaps = distance(firsts, table.sum(0) - firsts)
    return [float(gaps.mean()), float(np.quantile(gaps, 0.95))]


def at_size(halves: float, human_groups: int, groups: float) -> float:
    """What a split-half distance becomes between a new sample of so many groups and all of the human ones.

    A distance from sampling alone goes as the root of 1/a + 1/b, for samples of a and b groups.
    """
    return halves * math.sqrt((1 / groups + 1 / human_groups) / (4 / human_groups))


def mean(values: pd.DataFrame) -> Estimate:
    groups = list(values["group"])
    if (said := _yes_or_no(values)) is not None and said.nunique() == 2:
        return share(said)
    return jackknife(means(values["value"], groups, sorted(set(groups))))


def effect(treated: pd.DataFrame, control: pd.DataFrame) -> Estimate:
    """A group that is on both sides is left out of both at once, which pairs it with itself."""
    groups, sizes = (
        sorted({*treated["group"], *control["group"]}),
        [each["group"].nunique() for each in (treated, control)],
    )
    yes, other_yes = _yes_or_no(treated), _yes_or_no(control)
    is_paired_or_apart = len(groups) in (min(sizes), sum(sizes))
    if is_paired_or_apart and yes is not None and other_yes is not None and len({*yes, *other_yes}) == 2:
        return share_difference(yes, other_yes, paired=len(groups) == min(sizes))
    one, other = (means(each["value"], list(each["group"]), groups) for each in (treated, control))
    return jackknife(one - other, units=min(sizes))


def _yes_or_no(values: pd.DataFrame) -> "pd.Series[float] | None":
    """Each group's value, if there are two or more groups of one size, and each is wholly 0 or wholly 1."""
    by_group = values.groupby("group")["value"]
    is_either = values["value"].isin([0, 1]).all() and by_group.mean().isin([0, 1]).all()
    return by_group.mean() if is_either and by_group.ngroups > 1 and by_group.size().nunique() == 1 else None


def path(values: pd.DataFrame) -> dict[int, Estimate]:
    """The mean in each ``step``."""
    return {int(rows["step"].iloc[0]): mean(rows) for _, rows in values.groupby("step")}


def measured(game: type[Game], rows: pd.DataFrame, stake: int) -> dict[str, pd.DataFrame]:
    """Each of a game's measures that has values in these rows of one treatment."""
    found = {}
    for name, series in game.measures(rows, stake).items():
        values = rows[["group", "step"]].assign(value=series.astype(float)).dropna()
        if name in game.compared and not values["value"].between(0, 1).all():
            raise InputError(f"The measure {name!r} of {game.name} is compared, so it must run from 0 to 1.")
        if len(values):
            found[name] = values
    return found
