"""A user's own network: from a graph, a GraphML file or an edge list, to data that a run folder can keep."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self
from xml.etree.ElementTree import ParseError

import networkx as nx
from pydantic import BaseModel, Field, ValidationError

from llmabm.errors import InputError, unknown
from llmabm.networks.generators import NETWORKS, Graph, named
from llmabm.tables import column_name, numbers, read_table, read_text, row_error
from llmabm.tables.binary import DATA_FILES, WORKBOOKS
from llmabm.tables.reading import SUFFIXES

_ALIASES = dict.fromkeys(["from", "src", "u", "node1", "node_1"], "source")
_ALIASES |= dict.fromkeys(["to", "dst", "v", "node2", "node_2"], "target")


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
        directed: In an edge list, each tie runs from source to target only.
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
    """Read a GraphML file or an edge list.

    Args:
        path: The file. An edge list is a table with the columns source, target and optionally weight; or, with no
            header, two labels and an optional weight a line, separated by spaces. A blank target names an agent
            with no ties.
        directed: In an edge list, each tie runs from source to target only. GraphML states its own direction.

    Returns:
        The fields of ``NetworkData``, as JSON values.

    Raises:
        InputError: The file is unreadable or malformed, or has no nodes, parallel ties or a negative weight; or
            ``directed`` is set for undirected GraphML.
    """
    path = Path(path)
    text = "" if path.suffix.lower() in (*WORKBOOKS, *DATA_FILES) else read_text(path)
    if text.lstrip().startswith("<"):
        try:
            graph = nx.read_graphml(path)
        except (ParseError, nx.NetworkXError, ValueError, KeyError) as error:
            raise InputError(f"{path} is not valid GraphML: {error}") from None
        if directed and not graph.is_directed():
            raise InputError(f"{path} says that it is undirected. `directed` is for edge lists.")
    else:
        graph = nx.DiGraph() if directed else nx.Graph()
        for line, source, target, weight in _edges(path, text):
            if graph.get_edge_data(source, target, {"weight": weight})["weight"] != weight:
                raise InputError(f"{path}, line {line}: this tie already has another weight. Is the network directed?")
            graph.add_node(source)
            if target:
                graph.add_edge(source, target, weight=weight)
    return NetworkData.from_graph(graph).model_dump(mode="json")


def _edges(path: Path, text: str) -> list[tuple[int, str, str, float]]:
    """Each (line, source, target, weight). A blank target names an agent with no ties."""
    lines = [(n, line.split()) for n, line in enumerate(text.split("\n"), 1) if line.strip() and line[0] != "#"]
    if path.suffix.lower() in SUFFIXES or (lines and re.search("[,;]", "".join(lines[0][1]))):
        table = read_table(path, ["source", "target"], _ALIASES)
        if (table["source"] == "").any():
            raise row_error(table, (table["source"] == "").idxmax(), "the source is blank.")
        if "weight" in table and (stray := (table["target"] == "") & (table["weight"] != "")).any():
            raise row_error(table, stray.idxmax(), "there is a weight but no target.")
        weights: Any = numbers(table[table["target"] != ""], "weight") if "weight" in table else {}
        return [
            (n, row["source"], row["target"], weights.get(n, 1.0))
            for n, row in zip(table.index, table.to_dict("records"), strict=True)
        ]
    if lines and [_ALIASES.get(name, name) for name in map(column_name, lines[0][1][:2])] == ["source", "target"]:
        del lines[0]
    edges = []
    for number, (source, *rest) in lines:
        # networkx writes a tie's data as {} or {'weight': 2}.
        weight = re.fullmatch(r"|\{\}|(?:\{'weight': )?(\d+\.?\d*(?:e-?\d+)?)\}?", " ".join(rest[1:]))
        if not weight:
            raise InputError(f"{path}, line {number}: expected two labels with no spaces, and perhaps a weight.")
        edges.append((number, source, rest[0] if rest else "", float(weight[1] or 1)))
    return edges
