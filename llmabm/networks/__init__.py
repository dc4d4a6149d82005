"""Who hears whom: networkx graphs to give ``LLMModel.connect``, ways to change them, and measures on them.

On a directed edge u -> v, v hears u. An edge may have a ``weight``, and a node a ``block``. Every ``seed`` is a
whole number or a ``random.Random``, such as a model's own.
"""

from llmabm.networks.files import NetworkData, from_parameter, read_network
from llmabm.networks.generators import (
    MOST_TIES,
    NETWORKS,
    complete,
    echo_chambers,
    lattice,
    named,
    pair_off,
    random_adjacency,
    random_graph,
    rewire,
    scale_free,
    small_world,
    thin,
)
from llmabm.networks.measures import assortativity, polarisation

__all__ = [
    "MOST_TIES",
    "NETWORKS",
    "NetworkData",
    "assortativity",
    "complete",
    "echo_chambers",
    "from_parameter",
    "lattice",
    "named",
    "pair_off",
    "polarisation",
    "random_adjacency",
    "random_graph",
    "read_network",
    "rewire",
    "scale_free",
    "small_world",
    "thin",
]
