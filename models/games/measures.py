"""Summaries of play. A table of values has ``group``, ``step`` and ``value``, and the independent unit is the group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llmabm import InputError
from llmabm.analysis import column_means, grouped_mean, mean_distance
from llmabm.intervals import Estimate
from llmabm.models.games.game import Game

STEPS = 20
"""A measure from 0 to 1 is rounded to the nearest twentieth, since people's figures ship no finer."""
Floats = NDArray[np.float64]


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


def path(values: pd.DataFrame) -> dict[int, Estimate]:
    return {int(rows["step"].iloc[0]): grouped_mean(rows) for _, rows in values.groupby("step")}


def counts(values: pd.DataFrame) -> Floats:
    """How many of each group's values are at each twentieth."""
    groups, names = pd.factorize(values["group"], sort=True)
    table = np.zeros((len(names), STEPS + 1))
    np.add.at(table, (groups, np.rint(STEPS * values["value"].to_numpy(float).clip(0, 1)).astype(int)), 1)
    return table


def distance_to(values: pd.DataFrame, shares: Sequence[float]) -> Estimate:
    """The earth mover's distance, which is the mean absolute difference between two cumulative distributions."""
    table = counts(values)
    return mean_distance(column_means(_cumulative(table), table.sum(1)) - _cumulative(np.array(shares))).within(0, 1)


def distance_between(first: Floats, second: Floats) -> float:
    """The same between two sets of groups' counts."""
    return float(np.abs(_cumulative(first.sum(0)) - _cumulative(second.sum(0))).mean())


def _cumulative(table: Floats) -> Floats:
    """Without the last point, where every distribution has reached 1."""
    return np.asarray(table.cumsum(-1) / table.sum(-1, keepdims=True))[..., :-1]
