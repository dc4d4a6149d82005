"""Making and changing networks. Generated nodes are 0 to n - 1."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import networkx as nx
import numpy as np

from llmabm.errors import InputError, unknown

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Graph: TypeAlias = "nx.Graph[Any]"
Seed: TypeAlias = int | random.Random | None
NETWORKS = "complete", "random", "lattice", "small_world", "scale_free", "echo_chambers"
MOST_TIES = 5_000_000


def complete(n: int) -> Graph:
    """A network in which everyone hears everyone.

    Args:
        n: How many agents.

    Returns:
        An undirected graph on the nodes 0 to n - 1.

    Raises:
        InputError: ``n`` is negative.
    """
    _check_size(n)
    return cast(Graph, nx.complete_graph(n))


def random_graph(n: int, rho: float, seed: Seed = None) -> Graph:
    """Erdos and Renyi's network, in which each pair is tied independently.

    Args:
        n: How many agents.
        rho: The chance of each tie.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Returns:
        An undirected graph on the nodes 0 to n - 1, with a mean degree of about rho * (n - 1).

    Raises:
        InputError: ``n`` is negative, or ``rho`` is not from 0 to 1.
    """
    _check_size(n)
    _check_share("rho", rho)
    return cast(Graph, nx.fast_gnp_random_graph(n, rho, seed=_stream(seed).getrandbits(32)))


def lattice(n: int) -> Graph:
    """A square grid whose edges wrap around, so that everyone has four neighbours.

    Args:
        n: How many agents in all.

    Returns:
        An undirected graph on the nodes 0 to n - 1, numbered row by row.

    Raises:
        InputError: ``n`` is not a square of 9 or more.
    """
    side = math.isqrt(max(n, 0))
    if side * side != n or side < 3:
        raise InputError(f"A lattice needs a square n of 9 or more, such as {max(3, side + 1) ** 2}, not {n}.")
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side, periodic=True))
    graph.graph["lattice_side"] = side  # So that it can be drawn as a grid.
    return cast(Graph, graph)


def small_world(n: int, degree: int = 4, shortcuts: float = 0.1, seed: Seed = None) -> Graph:
    """Watts and Strogatz's ring of nearest neighbours, with some ties moved at random.

    Args:
        n: How many agents.
        degree: Each one's neighbours on the ring: an even number from 2 to n - 1.
        shortcuts: The chance that a tie is moved.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Returns:
        An undirected graph on the nodes 0 to n - 1.

    Raises:
        InputError: ``degree`` is odd or out of range, or ``shortcuts`` is not from 0 to 1.
    """
    _check_degree(n, degree)
    _check_share("shortcuts", shortcuts)
    return cast(Graph, nx.watts_strogatz_graph(n, degree, shortcuts, seed=_stream(seed).getrandbits(32)))


def scale_free(n: int, degree: int = 4, seed: Seed = None) -> Graph:
    """Barabasi and Albert's preferential attachment, which gives a few agents many ties.

    Args:
        n: How many agents.
        degree: What the mean degree approaches as n grows: an even number from 2 to n - 1.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Returns:
        An undirected graph on the nodes 0 to n - 1.

    Raises:
        InputError: ``degree`` is odd or out of range.
    """
    _check_degree(n, degree)
    return nx.barabasi_albert_graph(n, degree // 2, seed=_stream(seed).getrandbits(32))


def echo_chambers(n: int, blocks: int = 2, degree: float = 4, homophily: float = 0.8, seed: Seed = None) -> Graph:
    """Blocks of near-equal size, with random ties within and between them.

    Args:
        n: How many agents.
        blocks: How many blocks, from 2 to n / 2.
        degree: How many ties an agent has on average.
        homophily: The expected share of those that lie in its own block, from 0 to 1.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Returns:
        An undirected graph on the nodes 0 to n - 1. Each has a ``block``, counted from 0.

    Raises:
        InputError: An argument is out of range, or the blocks are too small to hold so many ties.
    """
    _check_share("homophily", homophily)
    if not 2 <= blocks <= n / 2:
        raise InputError(f"Echo chambers need 2 or more blocks of 2 or more agents, not {blocks} for n={n}.")
    sizes = [len(range(block, n, blocks)) for block in range(blocks)]
    pairs_within = sum(math.comb(size, 2) for size in sizes)
    ties = n * degree / 2
    within, between = ties * homophily / pairs_within, ties * (1 - homophily) / (math.comb(n, 2) - pairs_within)
    if max(within, between) > 1:
        raise InputError(
            f"Blocks of {sizes[-1]} cannot hold degree {degree} at homophily {homophily}. Lower the degree."
        )
    # networkx's own block model draws once for each pair in a block, however sparse it is.
    stream, graph = _stream(seed), cast(Graph, nx.Graph())
    for block, size in enumerate(sizes):
        first = len(graph)
        graph.add_nodes_from(range(first, first + size), block=block)
        graph.add_edges_from((first + u, first + v) for u, v in random_graph(size, within, stream).edges)
    block_of = nx.get_node_attributes(graph, "block")
    graph.add_edges_from((u, v) for u, v in random_graph(n, between, stream).edges if block_of[u] != block_of[v])
    return graph


def named(
    kind: str,
    n: int,
    *,
    degree: int = 4,
    shortcuts: float = 0.1,
    blocks: int = 2,
    homophily: float = 0.8,
    seed: Seed = None,
) -> Graph:
    """The network of the generator with this name, for a model that takes it as a parameter.

    Args:
        kind: One of ``NETWORKS``.
        n: How many agents.
        degree: The mean number of ties an agent, except in "complete" and "lattice".
        shortcuts: For "small_world": the chance that a tie is moved.
        blocks: For "echo_chambers": how many there are.
        homophily: For "echo_chambers": the share of ties that lie inside blocks.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Returns:
        An undirected graph on the nodes 0 to n - 1.

    Raises:
        InputError: The name is unknown, the generator refuses an argument, or there would be over ``MOST_TIES`` ties.
    """
    makers: dict[str, Callable[[], Graph]] = {
        "complete": lambda: complete(n),
        "random": lambda: random_graph(n, min(1, degree / max(1, n - 1)), seed),
        "lattice": lambda: lattice(n),
        "small_world": lambda: small_world(n, degree, shortcuts, seed),
        "scale_free": lambda: scale_free(n, degree, seed),
        "echo_chambers": lambda: echo_chambers(n, blocks, degree, homophily, seed),
    }
    if kind not in makers:
        raise unknown("network", kind, makers)
    if n * (n - 1 if kind == "complete" else min(n, degree)) / 2 > MOST_TIES:
        raise InputError(f"This network has over {MOST_TIES:,} ties. Lower n or its density.")
    return makers[kind]()


def thin(graph: Graph, rho: float, seed: Seed = None) -> Graph:
    """Drop ties at random.

    Args:
        graph: Any network. It is not changed.
        rho: The chance that each tie is kept.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Returns:
        A copy with all the nodes, and the ties that were kept.

    Raises:
        InputError: ``rho`` is not from 0 to 1.
    """
    _check_share("rho", rho)
    stream, thinned = _stream(seed), graph.copy()
    thinned.remove_edges_from([edge for edge in graph.edges if stream.random() >= rho])
    return thinned


def rewire(graph: Graph, opinions: Mapping[Any, Hashable], chance: float, seed: Seed = None) -> None:
    """Move ties between those who disagree, each to someone whom the hearer agrees with.

    Args:
        graph: It changes in place, and keeps its number of ties. Where it is undirected, either end may be the hearer.
        opinions: Each node's opinion. A node that is absent is left alone.
        chance: That each such tie moves. It stays if the hearer already hears all who agree.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Raises:
        InputError: ``chance`` is not from 0 to 1.
    """
    _check_share("chance", chance)
    stream, camps = _stream(seed), defaultdict(list)
    heard = graph.pred if isinstance(graph, nx.DiGraph) else graph.adj
    for node, opinion in opinions.items():
        camps[opinion].append(node)
    for speaker, hearer, data in list(graph.edges(data=True)):
        disagree = speaker in opinions and hearer in opinions and opinions[speaker] != opinions[hearer]
        if not disagree or stream.random() >= chance:
            continue
        if not graph.is_directed() and stream.random() < 0.5:
            speaker, hearer = hearer, speaker
        camp = camps[opinions[hearer]]
        hears_all = len(heard[hearer]) >= len(graph) - 1
        for candidates in stream.choices(camp, k=8), () if hears_all else camp:  # Guesses nearly always spare a search.
            if free := [node for node in candidates if node != hearer and not graph.has_edge(node, hearer)]:
                graph.remove_edge(speaker, hearer)
                graph.add_edges_from([(stream.choice(free), hearer, data)])
                break


def pair_off(graph: Graph, seed: Seed = None) -> list[list[Any]]:
    """Choose who talks with whom. Ties are drawn in proportion to their weight, until no two free nodes are tied.

    Args:
        graph: Any network. A tie's direction is ignored, and one with no weight counts as 1.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Returns:
        Pairs of nodes, each in a random order. No node is in two.
    """
    stream, busy, pairs = _stream(seed), set[Any](), []
    ties = [(one, other, weight) for one, other, weight in graph.edges(data="weight", default=1) if weight > 0]
    for one, other, _ in sorted(ties, key=lambda tie: stream.expovariate(tie[2])):
        if one != other and one not in busy and other not in busy:
            busy |= {one, other}
            pairs.append(stream.sample([one, other], 2))
    return pairs


def random_adjacency(n: int, degree: float, seed: Seed = None) -> "csr_array[Any]":
    """A sparse random graph as a SciPy matrix, for ``theory.simulate`` at sizes that networkx cannot hold.

    Args:
        n: How many agents.
        degree: The mean number of ties an agent. Self-loops and repeats are dropped, so keep it far below n.
        seed: A whole number or a ``random.Random``. With None, each call differs.

    Returns:
        A symmetric n by n array in CSR form, with 1 for a tie.
    """
    from scipy.sparse import coo_array

    rng = np.random.default_rng(_stream(seed).getrandbits(64))
    ends = rng.integers(n, size=(2, round(n * degree / 2)), dtype=np.int32)
    first, second = ends[:, ends[0] != ends[1]]
    ties = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(n, n)).tocsr()
    return cast("csr_array[Any]", (ties + ties.T).astype(np.int8))


def _stream(seed: Seed) -> random.Random:
    return seed if isinstance(seed, random.Random) else random.Random(seed)


def _check_size(n: int) -> None:
    if n < 0:
        raise InputError(f"A network's n is a number of agents, from 0 up, not {n}.")


def _check_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value}.")


def _check_degree(n: int, degree: int) -> None:
    if degree % 2 or not 2 <= degree < n:
        raise InputError(f"This network needs an even degree from 2 to n - 1, not {degree} for n={n}.")
