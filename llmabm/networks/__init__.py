"""Who hears whom: networkx graphs to give ``LLMModel.connect``, ways to change them, and measures on them.

On a directed edge u -> v, v hears u. An edge may have a ``weight``, and a node a ``block``. Every ``seed`` is a
whole number or a ``random.Random``, such as a model's own.

A network's file may be GraphML, GEXF, GML, node-link JSON, Pajek, Matrix Market, KONECT, an adjacency matrix or an edge
list. Graphviz, UCINET, GDF and adjacency lists are refused.

- An edge list is a table with ``source`` and ``target``, or like names such as ``ego`` and ``alter``. Or it has two
  labels and perhaps a weight on each line, with spaces between. A blank target names an agent with no ties.
- In a matrix, a row is the source. It is directed unless it is symmetric or one triangle is blank.
- The weight is the column ``weight``, or else ``value``, ``strength``, ``count`` or ``frequency``. If there is none,
  any other column of numbers is refused, since it could be the weight.
- Self-loops and ties of weight 0 are left out and counted. "Bob" beside "bob" is refused.

In the debate, a spin multiplies each peer by its weight. An LLM is shown the weight, and may not heed it.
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
