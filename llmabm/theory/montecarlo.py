"""Spin agents on any network, with all replicates advanced at once."""

from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray

from llmabm.errors import InputError
from llmabm.theory.response import chance_up


def simulate(
    graph: "nx.Graph[Any]",
    rounds: int,
    *,
    conformity: float,
    temperature: ArrayLike,
    bias: float = 0.0,
    top_p: float = 1.0,
    start: int | None = None,
    replicates: int = 1000,
    seed: int | np.random.Generator | None = None,
) -> NDArray[np.int64]:
    """``result[t, r]`` is the number of agents at +1 after t synchronous rounds in replicate r.

    ``temperature`` is one value or one a node. At round 0 each agent answers alone, unless ``start`` gives the
    number that hold +1, placed at random. On a directed edge u -> v, v hears u.
    """
    n, rng = len(graph), np.random.default_rng(seed)
    temperatures = np.reshape(temperature, (-1, 1))
    if not (n and len(temperatures) in (1, n) and (start is None or 0 <= start <= n)):
        raise InputError(f"Need a graph with nodes, 1 or {n} temperatures, and 0 <= start <= {n}.")
    hears = nx.to_scipy_sparse_array(graph, weight=None, dtype=np.dtype(np.int32)).T.tocsr()
    own = hears.diagonal()[:, None]

    def update(peer_sums: ArrayLike) -> NDArray[np.int32]:
        chance = chance_up(2 * conformity * np.asarray(peer_sums) + bias, temperatures, top_p)
        return np.where(rng.random((n, replicates)) < chance, np.int32(1), np.int32(-1))

    if start is None:
        spins = update(0)
    else:
        spins = rng.permuted(np.where(np.arange(n) < start, 1, -1)[:, None].repeat(replicates, axis=1), axis=0)
    counts = [(spins > 0).sum(axis=0)]
    for _ in range(rounds):
        spins = update(hears @ spins - own * spins)
        counts.append((spins > 0).sum(axis=0))
    return np.array(counts)
