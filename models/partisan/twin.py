"""The rule-based twin: Friedkin and Johnsen's opinion dynamics, with a pull to Default.

    next = persona x first opinion + inertia x last opinion + peers x mean of those heard + bias x Default's rating

The weights sum to 1. Both functions take a table with a row for each ``agent`` and ``step``, whose ``talk``
says who met in that step, and ``spoke`` whether the agent's turn was heard. Someone who hears nobody
keeps their opinion.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from llmabm.intervals import Estimate, jackknife


class Weights(NamedTuple):
    persona: Estimate
    inertia: Estimate
    peers: Estimate
    bias: Estimate


def fit(paths: pd.DataFrame, default: float) -> Weights | None:
    """Least squares on every update of ``opinion``, with each ``unit`` left out in turn for the intervals.

    The weights are not held between 0 and 1, so a backlash shows as a negative weight on peers.
    It is None where the data cannot separate them, as when the only peer stands where Default does.
    After one cycle the last opinion is the first, so inertia is undefined and counts as persona.
    """
    opinions, talks, spoke = (_by_step(paths, name) for name in ("opinion", "talk", "spoke"))
    first, units = opinions[0], paths.groupby("agent")["unit"].first()
    steps = [
        pd.DataFrame(
            {
                "inertia": opinions[step - 1] - first,
                "peers": _heard(opinions[step - 1].where(spoke[step]), talks[step]) - first,
                "bias": default - first,
                "moved": opinions[step] - first,
                "unit": units,
            }
        )
        for step in range(1, len(opinions.columns))
    ]
    updates = pd.concat(steps).dropna() if steps else pd.DataFrame()
    if len(updates) < len(Weights._fields):
        return None
    free = ["inertia", "peers", "bias"] if (updates["inertia"].abs() > 1e-9).any() else ["peers", "bias"]
    parts = [part[[*free, "moved"]].to_numpy(float) for _, part in updates.groupby("unit")]
    products = np.array([part.T @ part for part in parts])
    whole = products.sum(axis=0)
    solved = pd.DataFrame([_solve(each) for each in (whole, *(whole - products))], columns=free)
    if solved.iloc[0].isna().any():
        return None
    solved["persona"] = 1 - solved.sum(axis=1, skipna=False)
    return Weights(*(jackknife(each) for each in solved.reindex(columns=Weights._fields).to_numpy().T))


def simulate(paths: pd.DataFrame, default: float, weights: Weights) -> "pd.Series[float]":
    """The twin's opinion for each row, from the first opinions and the talks alone."""
    persona, inertia, peers, bias = np.nan_to_num([weight.value for weight in weights])
    talks, spoke = _by_step(paths, "talk"), _by_step(paths, "spoke")
    opinions = {0: paths[paths["step"] == 0].set_index("agent")["opinion"].reindex(talks.index).astype(float)}
    for step in range(1, len(talks.columns)):
        last = opinions[step - 1]
        heard = _heard(last.where(spoke[step]), talks[step])
        moved = persona * opinions[0] + inertia * last + peers * heard + bias * default
        opinions[step] = moved.clip(0, 10).fillna(last)
    rows = pd.MultiIndex.from_frame(paths[["step", "agent"]])
    return pd.concat(opinions).reindex(rows).set_axis(paths.index)


def _by_step(paths: pd.DataFrame, column: str) -> pd.DataFrame:
    return paths.pivot(index="agent", columns="step", values=column)


def _heard(opinions: "pd.Series[float]", talks: "pd.Series[float]") -> "pd.Series[float]":
    """The mean opinion of the others in each agent's talk."""
    by_talk = opinions.astype(float).groupby(talks)
    others = by_talk.transform("count") - opinions.notna()
    return (by_talk.transform("sum") - opinions.fillna(0)) / others.where(others > 0)


def _solve(products: np.ndarray) -> np.ndarray:
    """The normal equations, from the products of the predictors and, last, the outcome."""
    squares, crossed = products[:-1, :-1], products[:-1, -1]
    if np.linalg.matrix_rank(squares, rtol=1e-8) < len(squares) or squares.trace() < 1e-12:
        return np.full(len(squares), np.nan)
    return np.linalg.solve(squares, crossed)
