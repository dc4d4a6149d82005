"""One agent's rule."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from llmabm.errors import InputError

LARGEST_RESULT = 100_000_000


def chance_up(lean: ArrayLike, temperature: ArrayLike, top_p: float = 1.0) -> NDArray[np.float64]:
    """The chance of the spin +1, where ``lean`` is its log-odds at temperature 1.

    Temperature 0 follows the sign of ``lean``. With top-p, a side that holds ``top_p`` alone is certain.

    >>> chance_up([-1, 0, 1], 0).tolist()
    [0.0, 0.5, 1.0]
    """
    lean, temperature = np.asarray(lean, dtype=float), np.asarray(temperature, dtype=float)
    if not (np.all(temperature >= 0) and 0 < top_p <= 1):
        raise InputError(f"Need temperature >= 0 and 0 < top_p <= 1, not {temperature} and {top_p}.")
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        chance = np.where(lean == 0, 0.5, expit(lean / temperature))
    return np.where((np.maximum(chance, 1 - chance) >= top_p) & (lean != 0), lean > 0, chance)
