"""From scores to a choice: softmax at a temperature, then top-p, then one uniform draw."""

import bisect
import functools
import itertools
import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from llmabm.errors import InputError

KEPT_DRAWS = 2000


class Draw(NamedTuple):
    """An agent drew the option at ``place``. The ``scores`` include whatever its model added to the LLM's."""

    agent: int
    step: int
    question: str
    options: Sequence[Any]
    scores: Sequence[float]
    temperature: float
    top_p: float
    place: int


class LatestDraws(deque[tuple[Any, ...]]):
    """A model's, for the app's inspector. Each has the fields of a ``Draw``, in a plain tuple for speed."""


def probabilities(scores: Sequence[float], temperature: float = 1.0, top_p: float = 1.0) -> list[float]:
    """The chance of each option, by softmax at a temperature and then top-p.

    Args:
        scores: Each option's log-probability, up to a constant. Minus infinity rules one out.
        temperature: 0 or more. 0 shares everything among the best options.
        top_p: Above 0 and at most 1. The likeliest options are kept until they hold this much, with any tied with
            the last one kept, so the order of the options never matters.

    Returns:
        Chances that sum to 1, in the order of ``scores``.

    Raises:
        InputError: ``temperature`` or ``top_p`` is out of range, a score is NaN, or there is no finite best one.

    >>> probabilities([0.0, math.log(3)])
    [0.25, 0.75]
    """
    if not (temperature >= 0 and 0 < top_p <= 1):
        raise InputError(f"Need temperature >= 0 and 0 < top_p <= 1, not {temperature} and {top_p}.")
    best = max(scores, default=math.nan)
    if not math.isfinite(best) or any(map(math.isnan, scores)):
        raise InputError(f"Cannot draw from the scores {list(scores)}.")
    if temperature == 0:
        weights = [float(score == best) for score in scores]
    else:
        weights = [math.exp((score - best) / temperature) for score in scores]
    if top_p < 1:
        needed, held = top_p * sum(weights), 0.0
        for smallest in sorted(weights, reverse=True):
            held += smallest
            if held >= needed:
                break
        weights = [weight if weight >= smallest else 0.0 for weight in weights]
    total = sum(weights)
    return [weight / total for weight in weights]


def pick(scores: tuple[float, ...], temperature: float, top_p: float, uniform: float) -> int:
    """The option on which a uniform number falls, as ``random.choices`` would have it.

    >>> pick((0.0, math.log(3)), 1, 1, 0.24), pick((0.0, math.log(3)), 1, 1, 0.26)
    (0, 1)
    """
    bounds = _bounds(scores, temperature, top_p)
    return bisect.bisect(bounds, uniform * bounds[-1], 0, len(bounds) - 1)


@functools.lru_cache(maxsize=4096)
def _bounds(scores: tuple[float, ...], temperature: float, top_p: float) -> list[float]:
    return list(itertools.accumulate(probabilities(scores, temperature, top_p)))
