"""The exact distribution of outcomes for n agents who all hear each other and update together."""

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln, xlog1py, xlogy

from llmabm.errors import InputError
from llmabm.theory.response import LARGEST_RESULT, chance_up
from llmabm.theory.table import ResponseTable

LARGEST_CHAIN = 3000
LOCK_IN = 0.8


def exact_chain(
    n: int,
    rounds: int,
    *,
    conformity: float,
    temperature: float,
    bias: float = 0.0,
    top_p: float = 1.0,
    start: int | None = None,
    table: ResponseTable | None = None,
) -> NDArray[np.float64]:
    """The exact distribution of outcomes for a group who all hear each other and update together.

    Args:
        n: How many agents, from 1 to 3,000.
        rounds: How many rounds follow round 0.
        conformity: Lambda, the pull of each peer. With ``table``, it multiplies the peers' effect on the LLM.
        temperature: 0 or more.
        bias: Gamma, which is added to the log-odds of +1 at temperature 1.
        top_p: Above 0 and at most 1. A side that holds this much alone is certain.
        start: How many hold +1 at round 0. With None, each answers alone.
        table: An LLM's responses to n - 1 peers. With None, the agents are spins.

    Returns:
        An array of shape (rounds + 1, n + 1). ``result[t, k]`` is the chance that k agents hold +1 after t rounds.

    Raises:
        InputError: An argument is out of range, n x rounds is over 100 million, or the table does not cover the group.

    >>> exact_chain(2, 1, conformity=0, temperature=1)[-1].round(2).tolist()
    [0.25, 0.5, 0.25]
    """
    if rounds * n > LARGEST_RESULT:
        raise InputError(f"n x rounds can be at most {LARGEST_RESULT:,}.")
    states, step = _chain(n, rounds, conformity, temperature, bias, top_p, start, table)
    for _ in range(rounds):
        states.append(states[-1] @ step)
    return np.array(states)


def lock_in_chance(
    n: int,
    rounds: int,
    *,
    conformity: float,
    temperature: float,
    bias: float = 0.0,
    top_p: float = 1.0,
    start: int | None = None,
    table: ResponseTable | None = None,
) -> float:
    """The exact chance that the group of ``exact_chain`` ends ``locked_in``.

    Args:
        n: How many agents, from 1 to 3,000.
        rounds: How many rounds follow round 0: at least 1.
        conformity: Lambda, the pull of each peer. With ``table``, it multiplies the peers' effect on the LLM.
        temperature: 0 or more.
        bias: Gamma, which is added to the log-odds of +1 at temperature 1.
        top_p: Above 0 and at most 1. A side that holds this much alone is certain.
        start: How many hold +1 at round 0. With None, each answers alone.
        table: An LLM's responses to n - 1 peers. With None, the agents are spins.

    Returns:
        The chance of lock-in on either side.

    Raises:
        InputError: An argument is out of range, or the table does not cover the group.
    """
    (first,), step = _chain(n, rounds, conformity, temperature, bias, top_p, start, table)
    return float(first @ lock_in_from(step, rounds))


def locked_in(before: ArrayLike, last: ArrayLike) -> NDArray[np.bool_]:
    """Whether consensus (the size of the mean choice) ends at 0.8 or more, on the side that it held a round before.

    Args:
        before: The mean spin m, from -1 to 1, in the last round but one.
        last: The mean spin in the last round.

    Returns:
        Booleans, in the shape that the two broadcast to. A flipping group has not locked in.

    >>> locked_in([0.2, -1.0], [0.8, 1.0]).tolist()
    [True, False]
    """
    return np.asarray((np.abs(last) >= LOCK_IN - 1e-9) & (np.multiply(before, last) > 0))


def independent_counts(chances: ArrayLike) -> NDArray[np.float64]:
    """The exact distribution of outcomes for agents who ignore each other.

    Args:
        chances: Each agent's chance of +1.

    Returns:
        For each k from 0 to the number of agents, the chance that k of them hold +1.

    >>> independent_counts([0.5, 1]).tolist()
    [0.0, 0.5, 0.5]
    """
    from scipy.signal import convolve

    each = np.asarray(chances, dtype=float)
    if len(each) > LARGEST_CHAIN:  # Halving keeps a large group from costing its size squared.
        one, other = map(independent_counts, np.array_split(each, 2))
        return np.asarray(convolve(one, other))
    return functools.reduce(np.convolve, np.column_stack([1 - each, each]), np.ones(1))


def transition(chances: ArrayLike) -> NDArray[np.float64]:
    """The step from k to k' agents at +1, where ``chances[j]`` is one agent's chance of +1 when j others hold it."""
    chance = np.append(chances, 0.0)  # The extra entry serves groups of no agents.
    n = len(chance) - 1
    # An agent does not count itself, so those at +1 see one fewer than those at -1.
    return np.array([np.convolve(_binomial(k, chance[k - 1]), _binomial(n - k, chance[k])) for k in range(n + 1)])


def lock_in_from(step: NDArray[np.float64], rounds: int) -> NDArray[np.float64]:
    """For each number of agents now at +1, the chance of lock-in ``rounds`` later."""
    if rounds < 1:
        raise InputError("Lock-in needs at least one more round.")
    m = (2 * np.arange(len(step)) - (len(step) - 1)) / (len(step) - 1)
    chance: NDArray[np.float64] = (step * locked_in(m[:, None], m)).sum(axis=1)
    for _ in range(rounds - 1):
        chance = step @ chance
    return chance


def _chain(
    n: int,
    rounds: int,
    conformity: float,
    temperature: float,
    bias: float,
    top_p: float,
    start: int | None,
    table: ResponseTable | None,
) -> tuple[list[NDArray[np.float64]], NDArray[np.float64]]:
    if not (1 <= n <= LARGEST_CHAIN and rounds >= 0 and (start is None or 0 <= start <= n)):
        raise InputError(
            f"The exact chain needs 1 <= n <= {LARGEST_CHAIN}, rounds >= 0 and 0 <= start <= n, "
            f"not n={n}, rounds={rounds}, start={start}."
        )

    def chances(peers: int) -> NDArray[np.float64]:
        if table:
            return table.chances(peers, temperature, conformity=conformity, bias=bias, top_p=top_p)
        return chance_up(2 * conformity * (2 * np.arange(peers + 1) - peers) + bias, temperature, top_p)

    first = _binomial(n, chances(0)[0]) if start is None else np.eye(1, n + 1, start)[0]
    return [first], transition(chances(n - 1))


def _binomial(n: int, chance: float) -> NDArray[np.float64]:
    """Through logarithms, because scipy.stats.binom overflows on chances near the smallest float."""
    k = np.arange(n + 1)
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return np.asarray(np.exp(ways + xlogy(k, chance) + xlog1py(n - k, -min(chance, 1.0))))
