"""One agent's rule."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from llmabm.errors import InputError

LARGEST_RESULT = 100_000_000


def chance_up(lean: ArrayLike, temperature: ArrayLike, top_p: float = 1.0) -> NDArray[np.float64]:
    """The chance that a rule-based agent chooses the first of two options, whose spin is +1.

    Args:
        lean: Its log-odds of +1 at temperature 1.
        temperature: 0 or more. At 0 the agent follows the sign of ``lean``.
        top_p: Above 0 and at most 1. A side that holds this much alone is certain, but a lean of 0 stays even.

    Returns:
        Chances, in the shape that ``lean`` and ``temperature`` broadcast to.

    Raises:
        InputError: ``temperature`` or ``top_p`` is out of range.

    >>> chance_up([-1, 0, 1], 0).tolist()
    [0.0, 0.5, 1.0]
    """
    lean, temperature = np.asarray(lean, dtype=float), np.asarray(temperature, dtype=float)
    if not (np.all(temperature >= 0) and 0 < top_p <= 1):
        raise InputError(f"Need temperature >= 0 and 0 < top_p <= 1, not {temperature} and {top_p}.")
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        chance = np.where(lean == 0, 0.5, expit(lean / temperature))
    return np.where((np.maximum(chance, 1 - chance) >= top_p) & (lean != 0), lean > 0, chance)
