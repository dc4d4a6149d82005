"""Agents on any sparse network, with all replicates advanced at once."""

from collections.abc import Callable
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from llmabm.errors import InputError
from llmabm.theory.response import LARGEST_RESULT, chance_up
from llmabm.theory.table import ResponseTable

SPINS_AT_ONCE = 8_000_000
MOST_TABLE_TEMPERATURES = 100

Rule = Callable[[Any, NDArray[Any]], NDArray[Any]]
"""From some agents' rows, and the sums of their peers in each replicate, to their chances of +1."""


def simulate(
    graph: Any,
    rounds: int,
    *,
    conformity: float,
    temperature: ArrayLike,
    bias: float = 0.0,
    top_p: float = 1.0,
    start: int | None = None,
    table: ResponseTable | None = None,
    sequential: bool = False,
    replicates: int = 1000,
    seed: int | np.random.Generator | None = None,
) -> NDArray[np.int64]:
    """Run many replicates of a debate between two options on any network, by Monte Carlo.

    Args:
        graph: A networkx graph or a SciPy sparse adjacency matrix, perhaps weighted. On an edge u -> v, v hears u.
        rounds: How many rounds follow round 0.
        conformity: Lambda, the pull of each peer. With ``table``, it multiplies the peers' effect on the LLM.
        temperature: 0 or more: one value, or one a node in the graph's order.
        bias: Gamma, which is added to the log-odds of +1 at temperature 1.
        top_p: Above 0 and at most 1. A side that holds this much alone is certain.
        start: How many hold +1 at round 0, placed at random. With None, each answers alone.
        table: An LLM's responses to each number of peers that occurs. It needs unweighted ties, and at most 100
            distinct temperatures. With None, the agents are spins.
        sequential: Agents update one at a time, in an order that is drawn once. Otherwise they update together.
        replicates: How many runs. Rounds x replicates must be under 100 million.
        seed: A whole number or a NumPy generator. With None, each call differs.

    Returns:
        An array of shape (rounds + 1, replicates). ``result[t, r]`` is the number at +1 after t rounds in replicate r.

    Raises:
        InputError: The graph is empty or of another type, an argument is out of range, or the table does not suit.
    """
    hears, rng = _hearing(graph), np.random.default_rng(seed)
    n, temperatures = hears.shape[0], np.reshape(temperature, (-1, 1))
    if not (len(temperatures) in (1, n) and (start is None or 0 <= start <= n) and replicates > 0):
        raise InputError(f"Need 1 or {n} temperatures, 0 <= start <= {n}, and 1 or more replicates.")
    if not 0 <= rounds < LARGEST_RESULT / replicates:
        raise InputError(f"Need rounds >= 0, and rounds x replicates under {LARGEST_RESULT:,}.")
    temperatures = np.broadcast_to(temperatures, (n, 1))

    def spin_rule(rows: Any, sums: NDArray[Any]) -> NDArray[Any]:
        return chance_up(2 * conformity * sums.astype(float) + bias, temperatures[rows], top_p)

    rule: Rule = spin_rule
    if hears.dtype.kind == "i" and np.ptp(temperatures) == 0:  # Few sums can occur, so each is worked out once.
        most = np.diff(hears.indptr).max()
        by_sum = spin_rule(0, np.r_[0 : most + 1, -most:0])
        rule = lambda rows, sums: by_sum[sums]  # noqa: E731
    first_chances = chance_up(bias, temperatures, top_p)
    if table:
        settings = {"conformity": conformity, "bias": bias, "top_p": top_p}
        rule, first_chances = _table_rule(hears, temperatures, table, settings)
    groups = [(rows, hears[rows]) for rows in _independent_sets(hears, rng)] if sequential else [(slice(None), hears)]

    def draw(chances: NDArray[Any], width: int) -> NDArray[np.int8]:
        return 2 * (rng.random((len(chances), width)) < chances).view(np.int8) - np.int8(1)

    counts = np.empty((rounds + 1, replicates), dtype=np.int64)
    for first in range(0, replicates, widest := max(1, SPINS_AT_ONCE // n)):
        width = min(widest, replicates - first)
        if start is None:
            spins = draw(first_chances, width)
        else:
            in_order = np.where(np.arange(n) < start, np.int8(1), np.int8(-1))
            spins = rng.permuted(in_order[:, None].repeat(width, axis=1), axis=0)
        for step in range(rounds + 1):
            for rows, heard in groups if step else ():
                spins[rows] = draw(rule(rows, heard @ spins), width)
            counts[step, first : first + width] = (np.einsum("ij->j", spins, dtype=np.int64) + n) // 2
    return counts


def _hearing(graph: Any) -> Any:
    """Row v holds the weights of those whom v hears, itself left out. Unweighted ties get the narrowest type."""
    if isinstance(graph, nx.Graph) and len(graph):
        graph = nx.to_scipy_sparse_array(graph)
    if not hasattr(graph, "tocsr") or not 0 < graph.shape[0] == graph.shape[1]:
        raise InputError("Need a networkx graph with nodes, or a square SciPy sparse matrix.")
    hears: Any = sparse.csr_array(graph.T, copy=True)
    hears.sum_duplicates()
    hears.data[hears.indices == np.repeat(np.arange(hears.shape[0], dtype=np.int32), np.diff(hears.indptr))] = 0
    hears.eliminate_zeros()
    narrowest = np.min_scalar_type(-int(np.diff(hears.indptr).max()) - 1)
    return hears.astype(narrowest if (hears.data == 1).all() else np.float32)


def _table_rule(
    hears: Any, temperatures: NDArray[Any], table: ResponseTable, settings: dict[str, float]
) -> tuple[Rule, NDArray[Any]]:
    """The rule of an LLM, and each agent's chance of +1 alone."""
    levels, level = np.unique(temperatures[:, 0], return_inverse=True)
    if (hears.data != 1).any() or len(levels) > MOST_TABLE_TEMPERATURES:
        raise InputError(f"A response table needs unweighted ties and at most {MOST_TABLE_TEMPERATURES} temperatures.")
    degrees = np.diff(hears.indptr)
    sizes, size = np.unique(np.append(degrees, 0), return_inverse=True)
    lookup = np.zeros((len(levels), len(sizes), sizes.max() + 1))
    for row, temperature in enumerate(levels):
        for column, peers in enumerate(sizes):
            lookup[row, column, : peers + 1] = table.chances(int(peers), temperature, **settings)
    level, size, degrees = level[:, None], size[:-1, None], degrees[:, None]

    def rule(rows: Any, sums: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(lookup[level[rows], size[rows], (sums.astype(np.int32) + degrees[rows]) // 2])

    return rule, lookup[level, 0, 0]


def _independent_sets(hears: Any, rng: np.random.Generator) -> list[NDArray[np.intp]]:
    """Groups with no tie inside. Updating them in turn is the same as one agent at a time in a random order."""
    n = hears.shape[0]
    place, (u, v) = rng.permutation(n), hears.nonzero()
    earlier, later = np.where(place[u] < place[v], u, v), np.where(place[u] < place[v], v, u)
    waiting, groups = np.ones(n, dtype=bool), []
    while waiting.any():
        ready = waiting.copy()
        ready[later] = False
        groups.append(np.flatnonzero(ready))
        waiting &= ~ready
        earlier, later = earlier[waiting[earlier]], later[waiting[earlier]]
    return groups
