"""The exact distribution of outcomes for n agents who all hear each other and update together."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from llmabm.errors import InputError
from llmabm.theory.response import chance_up

LARGEST_CHAIN = 3000


def exact_chain(
    n: int,
    rounds: int,
    *,
    conformity: float,
    temperature: float,
    bias: float = 0.0,
    top_p: float = 1.0,
    start: int | None = None,
) -> NDArray[np.float64]:
    """``result[t, k]`` is the chance that k agents hold +1 after t rounds.

    At round 0 each answers alone, unless ``start`` gives the number that hold +1.

    >>> exact_chain(2, 1, conformity=0, temperature=1)[-1].round(2).tolist()
    [0.25, 0.5, 0.25]
    """
    if not (1 <= n <= LARGEST_CHAIN and rounds >= 0 and (start is None or 0 <= start <= n)):
        raise InputError(
            f"The exact chain needs 1 <= n <= {LARGEST_CHAIN}, rounds >= 0 and 0 <= start <= n, "
            f"not n={n}, rounds={rounds}, start={start}."
        )

    def ups_among(agents: int, peer_sum: int) -> NDArray[np.float64]:
        chance = float(chance_up(2 * conformity * peer_sum + bias, temperature, top_p))
        # SciPy overflows on chances near the smallest float.
        return np.asarray(binom.pmf(np.arange(agents + 1), agents, chance if chance > 1e-200 else 0.0))

    # An agent does not count itself, so those at +1 and those at -1 see different sums.
    transition = np.array(
        [np.convolve(ups_among(k, 2 * k - n - 1), ups_among(n - k, 2 * k - n + 1)) for k in range(n + 1)]
    )
    states = [ups_among(n, 0) if start is None else np.eye(1, n + 1, start)[0]]
    for _ in range(rounds):
        states.append(states[-1] @ transition)
    return np.array(states)
