"""GraphML, GEXF, GML, Pajek, Matrix Market and node-link JSON: told apart by content, and read by networkx or SciPy."""

import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx

from llmabm.errors import InputError
from llmabm.networks.generators import Graph
from llmabm.networks.matrices import graph_of_entries
from llmabm.networks.ties import Tie, all_numbers, check_count, graph_of, says_undirected, weight_name
from llmabm.tables import column_name

_OPENING = 10_000
_NOT_READ = {
    "a Graphviz file": r"(?im)^\s*(strict\s+)?(di)?graph\b[^\n,;]*\s*\{\s*(?!['}])",
    "a UCINET file": r"(?i)\A\s*dl\b[\s,]*(n[rcm]?\s*=|format\b)",
    "a GDF file": r"(?i)\A\s*nodedef>",
    "a LEDA file": r"(?m)^LEDA\.GRAPH",
    "a DIMACS file": r"(?m)^p (edge|col|sp) \d+ \d+",
    "an adjacency list": r"\A#.*\n# GMT ",
}
_NOT_READ_BY_SUFFIX = {".adjlist": "an adjacency list", ".tgf": "a Trivial Graph Format file"}
_DRAWING_OR_KEY = re.compile(
    r"(?i)[rgb]|color|width|thickness|curved|lty|(arrow|label|loop)[._]?(size|width|mode|cex|color|font|angle|x|y)"
    r"|edgeid|suid|networkx_key"
)
"""Numbers that Gephi, igraph, Cytoscape and networkx keep on a tie for their own use."""


def read_format(path: Path, text: str, directed: bool) -> "Graph | None":
    """None for a file in none of these formats."""
    opening = text[:_OPENING].lstrip()
    for name, pattern, read in _FORMATS:
        if re.search(pattern, opening):
            try:
                graph = read(path, text, directed)
            except InputError:
                raise
            except Exception as error:  # networkx raises whatever a malformed file happens to cause.
                reason = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
                raise InputError(f"{path} is not valid {name}: {reason}") from None
            if graph is not None and directed and not graph.is_directed():
                raise says_undirected(path)
            return graph
    other = next((name for name, pattern in _NOT_READ.items() if re.search(pattern, opening)), None)
    if other := other or _NOT_READ_BY_SUFFIX.get(path.suffix.lower()):
        raise InputError(f"{path} is {other}, which is not read. Save the network as GraphML or as an edge list.")
    return None


def _graphml(path: Path, text: str, directed: bool) -> Graph:
    return _simple(path, nx.read_graphml(path))


def _gexf(path: Path, text: str, directed: bool) -> Graph:
    return _labelled(_simple(path, nx.read_gexf(path)))


def _gml(path: Path, text: str, directed: bool) -> Graph:
    return _labelled(_simple(path, nx.parse_gml(text, label="id")))


def _node_link(path: Path, text: str, directed: bool) -> "Graph | None":
    """None for other JSON, which may be a table of ties."""
    try:
        data = json.loads(text)
    except ValueError:
        return None
    if "nodes" not in data or not (key := next((key for key in ("edges", "links") if key in data), None)):
        return None
    graph = nx.node_link_graph(data | {"multigraph": True}, directed=directed, edges=key)
    if len(graph) != len(data["nodes"]):
        raise ValueError(f"it lists {len(data['nodes'])} nodes, but their ids and its {key} name {len(graph)}.")
    return _simple(path, graph) if all("id" in node for node in data["nodes"]) else _labelled(_simple(path, graph))


def _matrix_market(path: Path, text: str, directed: bool) -> Graph:
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    content = f"{text.strip()}\n".encode()
    rows, columns, count, _, field, symmetry = mminfo(io.BytesIO(content))
    if rows != columns or field == "complex":
        raise InputError(f"{path} is a {field} matrix of {rows} by {columns}. A network's is square and real.")
    check_count(path, rows, "nodes")
    check_count(path, count, "entries")
    if directed and symmetry == "symmetric":
        raise says_undirected(path)
    matrix: Any = coo_array(mmread(io.BytesIO(content)))
    places = list(zip(matrix.row.tolist(), matrix.col.tolist(), strict=True))
    if len(set(places)) < len(places):
        raise InputError(f"{path} gives an entry twice. In a symmetric matrix, give one triangle only.")
    entries = dict(zip(places, matrix.data.tolist(), strict=True))
    return graph_of_entries([str(number) for number in range(1, rows + 1)], entries, directed)


def _pajek(path: Path, text: str, directed: bool) -> Graph:
    """networkx takes all that follows the first heading of ties for ties, so it is given one section at a time."""
    count, vertices, sections = _pajek_sections(path, text)
    if len(nx.parse_pajek([f"*vertices {count}", *vertices])) < count:  # Their labels repeat.
        vertices = [f"{line.split()[0]} {line.split()[0]}" for line in vertices]
    opening = [f"*vertices {count}", *vertices]
    ties = [Tie(0, node) for node in nx.parse_pajek(opening)]
    for heading, lines in sections.items():
        part = _simple(path, nx.parse_pajek([*opening, heading, *lines]))
        if len(part) > count:
            raise ValueError(f"a tie names the vertex {list(part)[count]}, which it does not have.")
        ties += [Tie(0, u, v, w, part.is_directed()) for u, v, w in part.edges(data="weight", default=1)]
    return graph_of(path, ties, directed or ("*arcs" in sections and "*edges" not in sections))


def _pajek_sections(path: Path, text: str) -> tuple[int, list[str], dict[str, list[str]]]:
    """The number of vertices, a line for each, and the lines of each section that has ties."""
    count, vertices, sections = 0, [], dict[str, list[str]]()
    for section in re.split(r"(?m)^\s*(?=\*)", re.sub(r"(?m)^\s*%.*", "", text)):
        first, *lines = [line.strip() for line in section.split("\n") if line.strip()] or [""]
        heading = first.lower().partition(":")[0].split()[:2]
        if heading[:1] == ["*vertices"]:
            check_count(path, count := int(heading[1]), "nodes")
            given = {line.split()[0]: line for line in lines if len(line.split()) > 1}
            ids = given if len(given) == count else map(str, range(1, count + 1))
            vertices = [given.get(number, f"{number} {number}") for number in ids]
        elif heading[:1] in (["*partition"], ["*vector"], ["*permutation"]):
            break
        elif lines:
            kind = heading[0].removesuffix("list")
            if kind not in ("*arcs", "*edges", "*matrix") or kind in sections:
                raise ValueError(f"its section {first} is not read. It may have one of arcs and one of edges.")
            if kind != heading[0]:
                lines = [f"{source} {target}" for source, *targets in map(str.split, lines) for target in targets]
            for cells in map(str.split, lines):
                has_weight = len(cells) > 2 and not cells[2].isalpha()
                if len(cells) < 2 or (has_weight and ("," in cells[2] or not all_numbers(cells[2:3]))):
                    raise ValueError(f"{' '.join(cells)!r} is not two vertices and perhaps a weight, such as 1 2 0.5.")
            sections[kind] = lines
    return count, vertices, sections


def _simple(path: Path, graph: Graph) -> Graph:
    """With no parallel ties, and its weights and blocks under those names."""
    simple: Graph = nx.DiGraph(graph) if graph.is_directed() else nx.Graph(graph)
    if simple.number_of_edges() < graph.number_of_edges():
        u, v = next(ends for ends in simple.edges if graph.number_of_edges(*ends) > 1)
        hint = "" if graph.is_directed() else ", or make the network directed"
        raise InputError(f"{path} has parallel ties from {u} to {v}. Merge them into one tie with a weight{hint}.")
    ties, defaults = [data for _, _, data in simple.edges(data=True)], graph.graph.get("edge_default", {})
    values: dict[str, list[str]] = {}
    for data in defaults, *ties:
        for name, value in data.items():
            if not _DRAWING_OR_KEY.fullmatch(str(name)):
                values.setdefault(str(name), []).append("" if value is None else str(value))
    if weight := weight_name(path, values):
        for data in ties:
            data["weight"] = data.get(weight, defaults.get(weight, 1))
    for _, data in simple.nodes(data=True):
        for name in [name for name in data if column_name(name) == "block"]:
            data.setdefault("block", data[name])
    return simple


def _labelled(graph: Graph) -> Graph:
    """Nodes go by their labels if each has its own, and otherwise by their ids."""
    for attribute in "label", "name":
        labels = {
            node: str(data[attribute]) for node, data in graph.nodes(data=True) if data.get(attribute) not in (None, "")
        }
        if len(set(labels.values())) == len(graph):
            return nx.relabel_nodes(graph, labels)
    return graph


_FORMATS: list[tuple[str, str, Callable[[Path, str, bool], "Graph | None"]]] = [
    ("GEXF", r"(?s)\A(?=<).*<gexf\b", _gexf),
    ("GraphML", r"\A<(?!NA>|\w+://)", _graphml),
    ("node-link JSON", r"\A\{", _node_link),
    ("Matrix Market", r"(?i)\A%%?MatrixMarket", _matrix_market),
    ("Pajek", r"(?im)^\s*\*vertices\b", _pajek),
    ("GML", r"(?m)^\s*graph\s*\[", _gml),
]
"""Each one's name, what tells it from the others, and its reader."""
