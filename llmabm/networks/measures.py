"""How opinions sit on a network. A node absent from ``opinions`` is left out."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from statistics import fmean
from typing import Any

from llmabm.errors import InputError
from llmabm.networks.generators import Graph


def polarisation(graph: Graph, opinions: Mapping[Any, Hashable]) -> float | None:
    """The total variation distance between two blocks' opinions, averaged over pairs of blocks.

    Args:
        graph: A network whose nodes have a ``block``. Those with none are left out.
        opinions: Each node's opinion, as a category. A node that is absent is left out.

    Returns:
        From 0, where blocks think alike, to 1, where they share no opinion. None with fewer than two blocks.

    Raises:
        InputError: ``opinions`` has a node that the network lacks.
    """
    if strangers := [node for node in opinions if node not in graph]:
        raise InputError(f"There is an opinion for {strangers[0]!r}, which is not a node of the network.")
    counts: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for node, opinion in opinions.items():
        if (block := graph.nodes[node].get("block")) is not None:
            counts[block][opinion] += 1
    distances = [
        sum(abs(a[opinion] / a.total() - b[opinion] / b.total()) for opinion in a | b) / 2
        for a, b in itertools.combinations(counts.values(), 2)
    ]
    return fmean(distances) if distances else None


def assortativity(graph: Graph, opinions: Mapping[Any, Hashable]) -> float | None:
    """Newman's coefficient of how far ties join those who agree.

    Args:
        graph: Any network. Ties count by their ``weight``, and self-loops do not count.
        opinions: Each node's opinion, as a category. A node that is absent is left out.

    Returns:
        From -1 to 1: 1 where only the like-minded are tied, and about 0 by chance. None where there is nothing to
        measure, as when all agree.
    """
    spoken: dict[Hashable, float] = defaultdict(float)
    heard: dict[Hashable, float] = defaultdict(float)
    total = agreeing = 0.0
    for speaker, hearers in graph.adjacency():
        for hearer, tie in hearers.items():
            if speaker != hearer and speaker in opinions and hearer in opinions:
                weight = tie.get("weight", 1)
                spoken[opinions[speaker]] += weight
                heard[opinions[hearer]] += weight
                agreeing += weight * (opinions[speaker] == opinions[hearer])
                total += weight
    expected = sum(weight * heard[opinion] for opinion, weight in spoken.items())
    return (agreeing * total - expected) / (total**2 - expected) if expected < total**2 * (1 - 1e-12) else None
