"""A rule-based twin for opinions on a scale: Friedkin and Johnsen's dynamics, with a pull to the LLM's own view.

    next = persona x first opinion + inertia x last opinion + peers x mean of those heard + bias x default

Someone who hears nobody keeps their opinion.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from llmabm.errors import unknown
from llmabm.intervals import Estimate, jackknife


class OpinionWeights(NamedTuple):
    """The weights of the rule for opinions. They sum to 1, and a backlash shows as a negative weight on peers.

    Attributes:
        persona: On the agent's first opinion.
        inertia: On its last. After a single step the two are one, so this is undefined and counts as ``persona``.
        peers: On the mean of those whom it heard.
        bias: On the LLM's own view.
    """

    persona: Estimate
    inertia: Estimate
    peers: Estimate
    bias: Estimate


def fit_opinions(paths: pd.DataFrame, default: float) -> OpinionWeights | None:
    """Fit the rule for opinions (Friedkin and Johnsen's) by least squares to every update of an opinion.

    Args:
        paths: A row for each ``agent`` and ``step`` from 0, with its ``opinion``. Those with one ``talk`` met in that
            step, and ``spoke`` is whether the agent's turn was heard. Each ``unit``, such as a run, is left out in
            turn for the intervals.
        default: The opinion that the LLM gives with no persona.

    Returns:
        The weights, or None where the data cannot separate them, as when the only peer stands at ``default``.
    """
    opinions, talks, spoke = (_by_step(paths, name) for name in ("opinion", "talk", "spoke"))
    first, units = opinions[0], _by_step(paths, "unit")[0]
    steps = []
    for step in range(1, len(opinions.columns)):
        last, now = opinions[step - 1], opinions[step]
        heard = _heard(last.where(spoke[step]), talks[step])
        terms = pd.DataFrame({"inertia": last, "peers": heard, "bias": default, "moved": now})
        steps.append(terms.sub(first, axis=0).assign(unit=units))
    updates = pd.concat(steps).dropna() if steps else pd.DataFrame()
    if len(updates) < len(OpinionWeights._fields):
        return None
    free = ["inertia", "peers", "bias"] if (updates["inertia"].abs() > 1e-9).any() else ["peers", "bias"]
    parts = [part[[*free, "moved"]].to_numpy(float) for _, part in updates.groupby("unit")]
    products = np.array([part.T @ part for part in parts])
    whole = products.sum(axis=0)
    solved = pd.DataFrame([_solve(each) for each in (whole, *(whole - products))], columns=free)
    if solved.iloc[0].isna().any():
        return None
    solved["persona"] = 1 - solved.sum(axis=1, skipna=False)
    return OpinionWeights(*(jackknife(each) for each in solved.reindex(columns=OpinionWeights._fields).to_numpy().T))


def simulate_opinions(
    paths: pd.DataFrame, default: float, weights: OpinionWeights, scale: tuple[float, float]
) -> "pd.Series[float]":
    """Run the rule for opinions from the first opinions and the talks alone.

    Args:
        paths: As for ``fit_opinions``.
        default: Likewise.
        weights: What that gave.
        scale: The lowest and highest opinion.

    Returns:
        The opinions, indexed like ``paths``.
    """
    persona, inertia, peers, bias = np.nan_to_num([weight.value for weight in weights])
    talks, spoke = _by_step(paths, "talk"), _by_step(paths, "spoke")
    opinions = {0: _by_step(paths, "opinion")[0].astype(float)}
    for step in range(1, len(talks.columns)):
        last = opinions[step - 1]
        heard = _heard(last.where(spoke[step]), talks[step])
        moved = persona * opinions[0] + inertia * last + peers * heard + bias * default
        opinions[step] = moved.clip(*scale).fillna(last)
    rows = pd.MultiIndex.from_frame(paths[["step", "agent"]])
    return pd.concat(opinions).reindex(rows).set_axis(paths.index)


def _by_step(paths: pd.DataFrame, column: str) -> pd.DataFrame:
    for name in {"agent", "step", column} - set(paths.columns):
        raise unknown("column", name, paths.columns)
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
