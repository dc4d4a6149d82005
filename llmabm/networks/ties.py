"""What all formats of network share: a list of ties that becomes a graph, and the names that a weight goes by."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import networkx as nx

from llmabm.errors import InputError
from llmabm.networks.generators import MOST_TIES, Graph
from llmabm.tables import MISSING, column_name

_LIKE_A_WEIGHT = {"w", "wt", "wgt", "value", "strength", "tie_strength", "count", "freq", "frequency"}
_LIKE_A_WEIGHT |= {"v3", "x3", "col3", "column3"}
_NEVER_A_WEIGHT = {"id", "index", "__index_level_0__", "key", "label"}
_TIME_OR_ID = re.compile(r"(^|_)(id|time|timestamp|date|year|wave|step|round|period|start|end)$")
_ALSO_NAMES = {"Na", "Nan", "Null"}


class Tie(NamedTuple):
    """A blank ``target`` names an agent with no ties. ``directed`` is None where the file does not say."""

    line: int
    source: str
    target: str = ""
    weight: float = 1.0
    directed: bool | None = None


def graph_of(path: Path, ties: Sequence[Tie], directed: bool) -> Graph:
    """A tie that is listed again counts once. Among directed ties, an undirected one runs both ways."""
    stated = {tie.directed for tie in ties if tie.target}
    if directed and stated == {False}:
        raise says_undirected(path)
    graph: Graph = nx.DiGraph() if directed or True in stated else nx.Graph()
    for line, source, target, weight, one_way in ties:
        graph.add_node(source)
        if not target:
            continue
        if weight < 0:
            raise InputError(f"{path}, line {line}: a tie's weight must be a number from 0 up, not {weight:g}.")
        for ends in [(source, target), (target, source)] if one_way is False else [(source, target)]:
            if graph.get_edge_data(*ends, {"weight": weight})["weight"] != weight:
                hint = "Merge the two." if graph.is_directed() else "Is the network directed?"
                raise InputError(f"{path}, line {line}: this tie already has another weight. {hint}")
            graph.add_edge(*ends, weight=weight)
    return graph


def weight_name(path: Path, attributes: Mapping[str, Iterable[str]]) -> str | None:
    """Which of the ties' attributes is their weight. A loose name, such as "value", counts only if it is numeric."""
    names = [name for name in attributes if column_name(name) not in _NEVER_A_WEIGHT]
    filled = {name: [cell for cell in attributes[name] if not is_gap(cell)] for name in names}
    numeric = [name for name in names if filled[name] and all_numbers(filled[name])]
    for found in (
        [name for name in names if name == "weight"],
        [name for name in names if column_name(name) == "weight"],
        [name for name in names if "weight" in name.lower() and (name in numeric or name.lower() == "weights")],
        [name for name in numeric if column_name(name) in _LIKE_A_WEIGHT],
    ):
        if len(found) > 1:
            raise InputError(f"{path} has {found}, any of which could be the ties' weight. Name one of them 'weight'.")
        if found:
            return found[0]
    if doubtful := [name for name in numeric if not _TIME_OR_ID.search(column_name(name))]:
        advice = "If it is, name it 'weight'. If not, delete it, or give every tie a 'weight' of 1."
        raise InputError(f"{path}: is {doubtful[0]!r} the ties' weight? {advice}")
    return None


def is_gap(cell: str) -> bool:
    """
    >>> [is_gap(cell) for cell in ("", "NA", "NaN", "<NA>", "Nan")]
    [True, True, True, True, False]
    """
    return cell in ("<NA>", "-") or (cell.lower() in MISSING and cell not in _ALSO_NAMES)


def as_number(cell: str) -> float | None:
    """With a decimal point or comma."""
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if abs(number) < float("inf") and "_" not in cell else None


def all_numbers(cells: Iterable[str]) -> bool:
    return all(as_number(cell) is not None for cell in cells)


def check_count(path: Path, count: int, noun: str) -> None:
    if count > MOST_TIES:
        raise InputError(f"{path} has {count:,} {noun}, and the limit is {MOST_TIES:,}.")


def says_undirected(path: Path) -> InputError:
    return InputError(f"{path} says that it is undirected. `directed` is for files that do not say.")
