"""What the methods share, and the cheapest of them: the correction."""

import functools
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, Protocol

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from llmabm.calibration.answers import Cell, Predictions, Shares, Tallies
from llmabm.calibration.baselines import distance
from llmabm.calibration.pollster import Pollster, Progress
from llmabm.calibration.splits import Split, sampled
from llmabm.llm.calibrated.correction import Array, Correction, place_terms, without_habit

HOTTEST = 1000
_SHRINKING = 1e-4
"""It keeps a weight finite where the answers leave it free."""


class Method(Protocol):
    """One way to calibrate. Only ``tested`` and ``saved`` see the test's questions."""

    def cross_validated(self) -> Predictions:
        """For fitting cells, each by a fit that left its fold out."""

    def tested(self) -> Predictions:
        """For the test's cells, by a fit on all the others."""

    def saved(self, also: Tallies) -> dict[str, Any]:
        """Write any files, and give the record's fields. The last fit may use ``also``, which are of the test."""


class CorrectionMethod:
    def __init__(self, pollster: Pollster, split: Split, share: float, seed: int, progress: Progress) -> None:
        self._pollster, self._split, self._progress = pollster, split, progress
        self._test_cells = sampled(split.test, share, seed)
        self.scores = pollster.scores(sampled(split.fitting, share, seed), progress)

    def cross_validated(self) -> Predictions:
        split, cells, found = self._split, list(self.scores), Predictions()
        for fold in {split.fold_of[cell.question] for cell in cells}:
            fitted = _fitted({cell: self.scores[cell] for cell in split.outside(fold, cells)}, split.fitting)
            found |= {cell: _corrected(fitted, self.scores[cell]) for cell in split.inside(fold, cells)}
        return found

    @functools.cached_property
    def test_scores(self) -> dict[Cell, Array]:
        return self._pollster.scores(self._test_cells, self._progress)

    def tested(self) -> Predictions:
        fitted = _fitted(self.scores, self._split.fitting)
        return {cell: _corrected(fitted, scores) for cell, scores in self.test_scores.items()}

    def saved(self, also: Tallies) -> dict[str, Any]:
        more = {cell: scores for cell, scores in self.test_scores.items() if cell in also}
        return {"correction": _fitted(self.scores | more, {**self._split.fitting, **also})}


def softmax_weights(terms: Sequence[Array], shares: Sequence[Shares], least: Sequence[float]) -> Array:
    """The weights with which softmax(terms @ weights) is nearest to the shares, by cross-entropy.

    ``least`` has a bound for each of the first weights.
    """
    sizes = [len(each) for each in shares]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(sizes)), sizes)
    rows, wanted = np.concatenate([each - each.mean(0) for each in terms]), np.concatenate(shares)
    scales = np.where(rows.std(0) > 1e-9, rows.std(0), 1)
    rows /= scales

    def loss(weights: Array) -> tuple[float, Array]:
        logits = rows @ weights
        logprobs = logits - np.logaddexp.reduceat(logits, starts)[owner]
        value = -wanted @ logprobs + _SHRINKING * weights @ weights
        return value, rows.T @ (np.exp(logprobs) - wanted) + 2 * _SHRINKING * weights

    bounds = [(bound * scale, None) for bound, scale in zip_longest(least, scales, fillvalue=-np.inf)]
    return np.asarray(minimize(loss, np.zeros(len(scales)), jac=True, method="L-BFGS-B", bounds=bounds).x / scales)


def _fitted(scores: Mapping[Cell, Array], tallies: Tallies) -> Correction:
    """Scores that run against people's answers are flattened, and never turned upside down."""
    if not scores:
        return Correction()
    shares = [tallies[cell].shares for cell in scores]

    def with_habit(habit: float) -> Correction:
        terms = [np.column_stack([without_habit(each, 0, habit), place_terms(len(each))]) for each in scores.values()]
        slope, first, second, last = softmax_weights(terms, shares, least=[1 / HOTTEST])
        return Correction(habit=habit, temperature=1 / slope, first=first, second=second, last=last)

    def total_distance(correction: Correction) -> float:
        return sum(map(distance, (_corrected(correction, each) for each in scores.values()), shares))

    least = min(softmax(each)[0] for each in scores.values())
    return min(map(with_habit, [0, least] if 0.01 < least < 0.99 else [0]), key=total_distance)


def _corrected(correction: Correction, scores: Array) -> Shares:
    return np.asarray(softmax(correction.logits(scores, range(len(scores)))))
