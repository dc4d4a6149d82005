"""More than two options: an agent picks option k with chance ~ exp((2 lambda n_k + h_k) / T).

n_k is the number of peers on k, and h is gamma for the first option and 0 for the rest. With two options this
is the Ising rule. This form of the Potts model is this project's own.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from llmabm.errors import InputError


def potts_mean_field(
    shares: ArrayLike, *, conformity: float, peers: float, temperature: float, bias: float = 0.0
) -> NDArray[np.float64]:
    """The next round's share of each option in a large group.

    Args:
        shares: This round's shares, which sum to 1 along the last axis.
        conformity: Lambda, the pull of each peer.
        peers: How many others each agent hears.
        temperature: Above 0.
        bias: Gamma, which is added to the first option's score at temperature 1.

    Returns:
        An array in the shape of ``shares``.

    Raises:
        InputError: The temperature is not above 0.
    """
    if not temperature > 0:
        raise InputError(f"The Potts mean field needs a temperature above 0, not {temperature}.")
    scores = 2 * conformity * peers * np.asarray(shares, dtype=float)
    scores[..., 0] += bias
    return np.asarray(softmax(scores / temperature, axis=-1))


def potts_thresholds(q: int) -> tuple[float, float]:
    """The two values of K = 2 lambda peers / T between which an unbiased group's end depends on its start.

    Args:
        q: How many options.

    Returns:
        The K from which an ordered state exists, and that above which the even one is unstable.

    Raises:
        InputError: There are fewer than 2 options.

    >>> [round(threshold, 4) for threshold in potts_thresholds(3)]
    [2.7456, 3.0]
    """
    if q < 2:
        raise InputError(f"There must be 2 or more options, not {q}.")

    def coupling(order: float) -> float:
        """The K at which a state with this order parameter is fixed."""
        return float((np.log1p((q - 1) * order) - np.log1p(-order)) / order)

    return float(minimize_scalar(coupling, bounds=(1e-9, 1 - 1e-9), method="bounded").fun), float(q)
