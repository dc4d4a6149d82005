"""The limit of a large group, in which the mean spin m follows a map with no noise."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import ive

from llmabm.errors import InputError
from llmabm.theory.response import chance_up


class FixedPoint(NamedTuple):
    """A state that ``mean_field`` leaves in place.

    Attributes:
        m: Its mean spin, from -1 to 1.
        stable: Whether a group that starts nearby moves towards it.
    """

    m: float
    stable: bool


def mean_field(
    m: ArrayLike,
    *,
    conformity: ArrayLike,
    peers: float,
    temperature: ArrayLike,
    bias: ArrayLike = 0.0,
    top_p: float = 1.0,
    shares: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """The next round's mean spin in a large group: tanh((conformity * peers * m + bias / 2) / temperature), at top-p 1.

    For a mixed population, give ``conformity``, ``temperature`` or ``bias`` one value for each type.

    Args:
        m: This round's mean spin, from -1 to 1, or an array of them.
        conformity: Lambda, the pull of each peer.
        peers: How many each agent hears. It does not hear itself, so n agents at density rho have rho * (n - 1).
        temperature: 0 or more.
        bias: Gamma, which is added to the log-odds of +1 at temperature 1.
        top_p: Above 0 and at most 1. A side that holds this much alone is certain.
        shares: Each type's weight in the average of their curves. With None, they count evenly.

    Returns:
        An array in the shape of ``m``.

    Raises:
        InputError: ``temperature`` or ``top_p`` is out of range.

    >>> round(float(mean_field(0.04, conformity=0.15, peers=10, bias=0.08, temperature=0.35)), 3)
    0.278
    """
    leans = 2 * np.asarray(conformity) * peers * np.asarray(m, dtype=float)[..., None] + np.asarray(bias)
    weights = None if shares is None else np.asarray(shares, dtype=float)
    return np.asarray(np.average(2 * chance_up(leans, temperature, top_p) - 1, axis=-1, weights=weights))


def vector_mean_field(
    m: ArrayLike, *, conformity: float, peers: float, temperature: float, bias: ArrayLike = 0.0
) -> NDArray[np.float64]:
    """The next round's mean opinion, where an opinion is a unit vector s of any dimension (the n-vector model).

    An agent draws s with density ~ exp(s . f / T), where f = conformity * peers * m + bias / 2. In one dimension
    this is ``mean_field``.

    Args:
        m: This round's mean opinion: one vector, of length at most 1.
        conformity: Lambda, the pull of each peer.
        peers: How many others each agent hears.
        temperature: T, above 0.
        bias: A vector like ``m``. A single number applies to every dimension.

    Returns:
        A vector like ``m``.

    Raises:
        InputError: The temperature is not above 0.
    """
    if not temperature > 0:
        raise InputError(f"The n-vector mean field needs a temperature above 0, not {temperature}.")
    field = (conformity * peers * np.atleast_1d(np.asarray(m, dtype=float)) + np.asarray(bias) / 2) / temperature
    strength, dimensions = float(np.linalg.norm(field)), len(field)
    if strength < 1e-6:
        return np.asarray(field / dimensions)
    length = ive(dimensions / 2, min(strength, 1e8)) / ive(dimensions / 2 - 1, min(strength, 1e8))
    return np.asarray(length * field / strength)


def critical_temperature(*, conformity: float, peers: float, dimensions: int = 1) -> float:
    """The temperature below which a large, unbiased group keeps a consensus.

    Args:
        conformity: Lambda, the pull of each peer.
        peers: How many others each agent hears.
        dimensions: 1 for spins, or that of the opinions in ``vector_mean_field``.

    Returns:
        conformity * peers / dimensions. Without positive conformity a group never orders, and this is 0.
    """
    return max(0.0, conformity * peers / dimensions)


def fixed_points(*, conformity: float, peers: float, temperature: float, bias: float = 0.0) -> list[FixedPoint]:
    """Every mean spin that ``mean_field`` leaves in place, for one type of agent at top-p 1.

    Args:
        conformity: Lambda, the pull of each peer.
        peers: How many others each agent hears.
        temperature: Above 0.
        bias: Gamma, which is added to the log-odds of +1 at temperature 1.

    Returns:
        One to three points, in rising order. Under strong negative conformity the only one is unstable, and the
        group flips as one every round.

    Raises:
        InputError: The temperature is not above 0.

    >>> [(round(m, 2), stable) for m, stable in fixed_points(conformity=0.2, peers=10, temperature=1, bias=0.2)]
    [(-0.95, True), (-0.1, False), (0.97, True)]
    """
    if not temperature > 0:
        raise InputError(f"Fixed points need a temperature above 0, not {temperature}.")
    coupling, field = conformity * peers / temperature, bias / (2 * temperature)

    def excess(m: float) -> float:
        return math.tanh(coupling * m + field) - m

    # The excess is monotonic between the points where the map's slope is 1, so each piece has one root at most.
    edges = {-1.0, 1.0}
    if coupling > 1:
        turn = math.acosh(math.sqrt(coupling))
        edges |= {m for sign in (-1, 1) if -1 < (m := (sign * turn - field) / coupling) < 1}
    pieces = itertools.pairwise(sorted(edges))
    roots = {float(brentq(excess, low, high, xtol=1e-14)) for low, high in pieces if excess(low) * excess(high) <= 0}
    return [FixedPoint(m, -1 < coupling * (1 - m * m) <= 1) for m in sorted(roots)]
