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
    """The next round's m: tanh((conformity * peers * m + bias / 2) / temperature), at top-p 1.

    An agent does not hear itself, so n agents at density rho have rho * (n - 1) peers. For a mixed population,
    give ``conformity``, ``temperature`` or ``bias`` one value for each type: their curves are averaged, evenly
    or by ``shares``.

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

    An agent draws s with density ~ exp(s . f / T), where f = conformity * peers * m + bias / 2. ``bias`` is a
    vector like ``m``. In one dimension this is ``mean_field``.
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
    """Below this temperature an unbiased group orders. Without positive conformity it never does: 0."""
    return max(0.0, conformity * peers / dimensions)


def fixed_points(*, conformity: float, peers: float, temperature: float, bias: float = 0.0) -> list[FixedPoint]:
    """Every m that the map leaves in place, in rising order.

    Under strong negative conformity the only one is unstable, and the group flips as one every round.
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
