"""Prediction-powered estimates: a few people correct many synthetic answers (Angelopoulos et al. 2023, PPI++)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from llmabm.errors import InputError
from llmabm.fidelity.measures import Folds
from llmabm.intervals import Estimate, jackknife, t_estimate

FEWEST_PEOPLE = 10


class Remedy(NamedTuple):
    """A mean from a few people and many synthetic answers.

    Attributes:
        combined: The estimate from both.
        people_alone: The estimate from just those who were asked.
        reliance: How much the synthetic answers count: 0 where they are no help. It can pass 1.
        people: How many were asked.
        effective_n: How many people alone would be as precise as ``combined``.
    """

    combined: Estimate
    people_alone: Estimate
    reliance: float
    people: int
    effective_n: float


@np.errstate(invalid="ignore", divide="ignore")
def prediction_powered(human: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> Remedy:
    """Estimate people's mean answer from a few of them, and a synthetic answer for everyone (PPI++).

    The interval is valid however biased the predictions are, provided that those asked were picked at random.

    Args:
        human: Each respondent's own answer, or NaN for one who was not asked.
        predicted: Each one's synthetic answer, with none missing.
        weights: Each one's survey weight, above 0. With None, all count equally.

    Returns:
        The estimate with and without the synthetic answers, and what they add.

    Raises:
        InputError: The lengths differ, a prediction or weight is wrong, fewer than 10 were asked, fewer than 2
            were not, or all who were asked agree.
    """

    y, f = np.asarray(human, dtype=float), np.asarray(predicted, dtype=float)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
    if not (y.shape == f.shape == w.shape and y.ndim == 1 and np.isfinite(f).all() and (w > 0).all()):
        raise InputError("Each respondent needs a prediction, and a weight above 0.")
    asked = ~np.isnan(y)
    if asked.sum() < FEWEST_PEOPLE or (~asked).sum() < 2:
        raise InputError(
            f"To combine people's and synthetic answers, llmabm needs {FEWEST_PEOPLE} people who were asked, and at "
            "least 2 who were not."
        )
    if np.ptp(y[asked]) == 0:
        raise InputError("All who were asked gave the same answer, so there is no telling how much people vary.")
    people, others = Folds(w[asked]), Folds(w[~asked])
    f = f - f.mean()
    mean_y, mean_f = people.mean(y[asked]), people.mean(f[asked])
    rest = jackknife(others.mean(f[~asked]))

    # The reliance that gives the least variance. It is fitted again in each replicate, so the interval allows for that.
    spread = people.mean(f[asked] ** 2) - mean_f**2
    slope = np.where(spread > 1e-12, (people.mean(y[asked] * f[asked]) - mean_y * mean_f) / spread, 0)
    reliance = np.maximum(slope, 0) * (~asked).mean()
    own, alone = jackknife(mean_y + reliance * (rest.value - mean_f)), jackknife(mean_y)
    se = float(np.hypot(own.se, reliance[0] * rest.se))
    combined = t_estimate(own.value, se, people.count - 1)
    gain = (alone.se / se) ** 2 if se > 1e-12 else 1
    return Remedy(combined, alone, float(reliance[0]), int(asked.sum()), float(asked.sum() * gain))
