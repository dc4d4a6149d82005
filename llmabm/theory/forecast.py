"""The chance that a group will lock in, from its first rounds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from llmabm.errors import InputError
from llmabm.theory.chain import lock_in_from, transition

LARGEST_GROUP = 200
_DRAWS = 200
_PRIOR_SD = np.array([2.0, 4.0, 4.0])  # Of the Ising term, the copying term and the intercept, in log-odds.
_TRUST_IN_CURVE = 50.0  # In decisions, for each sum of peers.


class Forecast(NamedTuple):
    """The chance of lock-in from each state. Entry k of each array is for k agents now at +1, from 0 to n.

    Attributes:
        chance: The chance of lock-in on either side.
        low: The lower end of a 90% interval for that chance.
        high: The upper end.
    """

    chance: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def forecast_lock_in(n: int, rounds: int, peer_sums: ArrayLike, spins: ArrayLike, seed: int = 0) -> Forecast:
    """Forecast whether a group, who all hear each other, will lock in.

    First rounds say little about near-unanimous peers, and there LLMs conform more than the Ising line predicts,
    since they tend to copy one peer. So the response is a mix of the two rules where decisions are few, and the
    decisions themselves where they are many. The forecast averages over what is uncertain in both.

    Args:
        n: How many agents, from 2 to 200.
        rounds: How many rounds from now: at least 1.
        peer_sums: For each decision seen so far, the sum of the other n - 1 agents' last spins.
        spins: Those decisions, as +1 or -1, made at the temperature in question.
        seed: For the draws over which the forecast averages.

    Returns:
        The chance and its interval, for each number of agents now at +1.

    Raises:
        InputError: ``n`` or ``rounds`` is out of range, the lists differ in length, or a sum could not come from
            n - 1 spins.
    """
    ups, up = (np.asarray(peer_sums) + n - 1) / 2, np.asarray(spins) > 0
    if ups.shape != up.shape:
        raise InputError(f"Each decision needs one sum of peers, but there are {up.size} spins and {ups.size} sums.")
    if not (2 <= n <= LARGEST_GROUP and np.isin(ups, np.arange(n)).all()):
        raise InputError(f"A forecast needs 2 to {LARGEST_GROUP} agents, each of whom hears all the others.")
    chose_up, chose_down = (np.bincount(ups[side].astype(int), minlength=n) for side in (up, ~up))
    mean_spin = np.linspace(-1, 1, n)
    terms = np.column_stack([mean_spin, np.arctanh(mean_spin * (n - 1) / (n - 0.5)), np.ones(n)]) * _PRIOR_SD

    def loss(weights: NDArray[np.float64]) -> float:
        leans = terms @ weights
        return float(weights @ weights / 2 - log_expit(leans) @ chose_up - log_expit(-leans) @ chose_down)

    def gradient(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(weights + terms.T @ ((chose_up + chose_down) * expit(terms @ weights) - chose_up))

    # Laplace's approximation to the posterior of the weights.
    best = minimize(loss, np.zeros(3), jac=gradient).x
    fitted = expit(terms @ best)
    precision = np.eye(3) + terms.T * ((chose_up + chose_down) * fitted * (1 - fitted)) @ terms
    rng = np.random.default_rng(seed)
    weights = rng.multivariate_normal(best, np.linalg.inv(precision), _DRAWS, method="cholesky")
    curves = np.clip(expit(weights @ terms.T), 1e-6, 1 - 1e-6)
    responses = rng.beta(_TRUST_IN_CURVE * curves + chose_up, _TRUST_IN_CURVE * (1 - curves) + chose_down)
    chances = np.array([lock_in_from(transition(response), rounds) for response in responses])
    mean, (low, high) = chances.mean(axis=0), np.quantile(chances, [0.05, 0.95], axis=0)
    return Forecast(mean, np.minimum(low, mean), np.maximum(high, mean))
