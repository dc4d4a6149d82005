"""The limit of a large group, in which the mean spin m follows a map with no noise."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq

from llmabm.errors import InputError
from llmabm.theory.response import chance_up


class FixedPoint(NamedTuple):
    m: float
    stable: bool


def mean_field(
    m: ArrayLike, *, conformity: float, peers: float, temperature: float, bias: float = 0.0
) -> NDArray[np.float64]:
    """The next round's m: tanh((conformity * peers * m + bias / 2) / temperature).

    An agent does not hear itself, so n agents at density rho have rho * (n - 1) peers.

    >>> round(float(mean_field(0.04, conformity=0.15, peers=10, bias=0.08, temperature=0.35)), 3)
    0.278
    """
    return 2 * chance_up(2 * conformity * peers * np.asarray(m, dtype=float) + bias, temperature) - 1


def critical_temperature(*, conformity: float, peers: float) -> float:
    """Below this temperature an unbiased group orders. Without positive conformity it never does: 0."""
    return max(0.0, conformity * peers)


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
