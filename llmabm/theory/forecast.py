"""The chance that a group will lock in, from its first rounds."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_expit, softmax

from llmabm.errors import InputError
from llmabm.theory.chain import lock_in_from, transition

LARGEST_GROUP = 200
_DRAWS = 200
_PRIOR_SD = 4.0  # Of the log-odds' slope in the peers' mean spin, and of their intercept.
_TRUST_IN_ISING = 20.0  # In decisions, for each sum of peers.


def forecast_lock_in(n: int, rounds: int, peer_sums: ArrayLike, spins: ArrayLike, seed: int = 0) -> NDArray[np.float64]:
    """For each number of agents now at +1, the chance that a complete group of n is locked in ``rounds`` later.

    ``peer_sums`` and ``spins`` are the decisions seen so far, at the temperature in question. The agents' response
    is taken from the Ising curve where decisions are few, and from the decisions themselves where they are many.
    The forecast averages over the uncertainty in both, so it also works on unanimous or separated traces.
    """
    ups, up = (np.asarray(peer_sums) + n - 1) / 2, np.asarray(spins) > 0
    if not (2 <= n <= LARGEST_GROUP and np.isin(ups, np.arange(n)).all()):
        raise InputError(f"A forecast needs 2 to {LARGEST_GROUP} agents, each of whom hears all the others.")
    chose_up, chose_down = (np.bincount(ups[side].astype(int), minlength=n) for side in (up, ~up))

    slope, intercept = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-4, 4, 241) * _PRIOR_SD] * 2))
    curves = slope[:, None] * np.linspace(-1, 1, n) + intercept[:, None]
    log_prior = -(slope**2 + intercept**2) / (2 * _PRIOR_SD**2)
    posterior = softmax(log_expit(curves) @ chose_up + log_expit(-curves) @ chose_down + log_prior)

    rng = np.random.default_rng(seed)
    ising = np.clip(expit(curves[rng.choice(len(curves), _DRAWS, p=posterior)]), 1e-6, 1 - 1e-6)
    responses = rng.beta(_TRUST_IN_ISING * ising + chose_up, _TRUST_IN_ISING * (1 - ising) + chose_down)
    return np.asarray(np.mean([lock_in_from(transition(response), rounds) for response in responses], axis=0))
