"""A user's own network: from a graph or a file, to data that a run folder can keep."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import networkx as nx
from pydantic import BaseModel, Field, ValidationError

from llmabm.errors import InputError, counted, unknown
from llmabm.networks import formats, lists, rows
from llmabm.networks.generators import NETWORKS, Graph, named
from llmabm.networks.matrices import read_matrix
from llmabm.networks.ties import graph_of
from llmabm.tables import read_text
from llmabm.tables.binary import DATA_FILES, is_workbook
from llmabm.tables.reading import SUFFIXES


class NetworkData(BaseModel, frozen=True):
    """A graph as JSON, which a run folder can keep.

    Attributes:
        nodes: Each node's label, as text.
        blocks: Each node's block as text, or None where it has none.
        edges: Each tie's source and target, by position in ``nodes``, and its weight, from 0 up.
        directed: Whether a tie runs one way, so that only its target hears its source.
    """

    nodes: list[str]
    blocks: list[str | None]
    edges: list[tuple[int, int, Annotated[float, Field(ge=0, allow_inf_nan=False)]]]
    directed: bool

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        if not len(graph) or len({str(node) for node in graph}) < len(graph):
            raise InputError("A network needs nodes, and their labels must differ as text.")
        if graph.is_multigraph():
            raise InputError("This network has parallel ties. Merge them into one tie with a weight.")
        place = {node: index for index, node in enumerate(graph)}
        blocks = [None if (block := data.get("block")) is None else str(block) for _, data in graph.nodes(data=True)]
        edges = [(place[u], place[v], data.get("weight", 1)) for u, v, data in graph.edges(data=True)]
        try:
            return cls(nodes=list(map(str, graph)), blocks=blocks, edges=edges, directed=graph.is_directed())
        except ValidationError as error:
            raise InputError(
                f"A tie's weight must be a number from 0 up, not {error.errors()[0]['input']!r}."
            ) from None

    @staticmethod
    def checked_parameter(network: object) -> object:
        """For a parameter that is a generator's name, a file or a graph: a graph becomes data, and a typo an error."""
        if isinstance(network, str) and network not in NETWORKS and not {".", "/", "\\"} & set(network):
            raise unknown("network", network, NETWORKS)
        return NetworkData.from_graph(network) if isinstance(network, nx.Graph) else network

    def to_graph(self) -> Graph:
        """Self-loops and ties of weight 0 are left out, since nobody is heard along them."""
        graph: Graph = nx.DiGraph() if self.directed else nx.Graph()
        for node, block in zip(self.nodes, self.blocks, strict=True):
            graph.add_nodes_from([(node, {} if block is None else {"block": block})])
        graph.add_weighted_edges_from((self.nodes[u], self.nodes[v], w) for u, v, w in self.edges if u != v and w)
        return graph


def from_parameter(
    network: str | NetworkData, load: Callable[..., Any], n: int, *, directed: bool = False, **shape: Any
) -> Graph:
    """The graph for a model's parameter, which may be a generator's name, a file or data.

    Args:
        network: One of ``NETWORKS``, the path of a file for ``read_network``, or a ``NetworkData``.
        load: The model's ``LLMModel.load``, which keeps a file with the run.
        n: How many agents, for a generator. A file or data has its own number.
        directed: In a file that does not state its direction, each tie runs from source to target only.
        **shape: For a generator, what else ``named`` takes, such as ``degree`` and ``seed``.

    Returns:
        The graph. One from a file or data has text labels, and no self-loops or ties of weight 0.

    Raises:
        InputError: The file cannot be read as a network, or ``named`` refuses an argument.

    Example::

        self.connect(from_parameter(self.params.network, self.load, self.params.n, seed=self.random))
    """
    if isinstance(network, NetworkData):
        return network.to_graph()
    if network in NETWORKS:
        return named(network, n, **shape)
    return NetworkData(**load(network, read_network, directed)).to_graph()


def read_network(path: str | Path, directed: bool = False) -> dict[str, Any]:
    """Read a network from a file, and log what it holds.

    Args:
        path: GraphML, GEXF, GML, Pajek, Matrix Market, node-link JSON, an adjacency matrix or an edge list. An edge
            list is a table with the columns source, target and optionally weight; or two labels and an optional
            weight a line, separated by spaces. A blank target names an agent with no ties.
        directed: In a file that does not state its direction, each tie runs from source to target only.

    Returns:
        The fields of ``NetworkData``, as JSON values.

    Raises:
        InputError: The file is unreadable or malformed; has no nodes, parallel ties, a negative weight or one label
            in two spellings; or says that it is undirected while ``directed`` is set.
    """
    graph = _read_graph(Path(path), directed)
    try:
        data = NetworkData.from_graph(graph).model_dump(mode="json")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    logging.getLogger(__name__).info(in_words(path, data))
    return data


def in_words(path: str | Path, data: Mapping[str, Any]) -> str:
    """What ``read_network`` found.

    >>> in_words("a.csv", {"nodes": ["a", "b"], "edges": [[0, 1, 2.0], [1, 1, 1.0]], "directed": True})
    'Read a.csv: 2 agents, 1 tie, directed, weighted. Left out as self-loops or of weight 0: 1 tie.'
    """
    weights = [weight for source, target, weight in data["edges"] if source != target and weight]
    facts = [
        counted(len(data["nodes"]), "agent"),
        counted(len(weights), "tie"),
        "directed" if data["directed"] else "undirected",
        "weighted" if set(weights) - {1} else "unweighted",
    ]
    left_out = len(data["edges"]) - len(weights)
    remark = f" Left out as self-loops or of weight 0: {counted(left_out, 'tie')}." if left_out else ""
    return f"Read {path}: {', '.join(facts)}.{remark}"


def _read_graph(path: Path, directed: bool) -> Graph:
    suffix = path.suffix.lower()
    text = "" if suffix in DATA_FILES or is_workbook(path) else read_text(path)
    if (graph := formats.read_format(path, text, directed)) is not None:
        return graph
    lines = rows.lines_of(text)
    squares = [] if lists.is_konect(text) else list(rows.square_rows(path, lines))
    for square in squares:
        if (graph := read_matrix(path, square, directed, needs_row_names=lists.has_header(square))) is not None:
            return graph
    if suffix in SUFFIXES or rows.is_delimited(lines):
        is_square = any(len(square[-1][1]) > 3 and not lists.has_header(square) for square in squares)
        return graph_of(path, lists.table_ties(path, is_square=is_square), directed)
    return graph_of(path, lists.spaced_ties(path, text, rows.spaced_rows(lines)), directed)
