"""Adjacency matrices, with names along the top, along both edges, or neither. A row's agent is heard by a column's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import networkx as nx

from llmabm.errors import InputError
from llmabm.networks.generators import Graph
from llmabm.networks.ties import all_numbers, as_number, is_gap
from llmabm.tables.cells import check_spellings, identifier
from llmabm.tables.reading import MOST_TITLE_ROWS

Row = tuple[int, list[str]]
"""A line's number and its cells."""
_WIDEST_EDGE_LIST = 3


def could_be_square(height: int, width: int) -> bool:
    return 2 <= width <= height + 1 <= width + MOST_TITLE_ROWS + 2


def read_matrix(path: Path, rows: Sequence[Row], directed: bool, *, needs_row_names: bool) -> "Graph | None":
    """None where the rows, which are not blank, are not a matrix."""
    if not (found := _named_on_both_edges(rows) or (not needs_row_names and _with_no_row_names(rows))):
        return None
    names, header_line, body = found
    check_spellings(path, ((header_line, name) for name in names))
    if len(set(names)) < len(names):
        raise InputError(f"{path}, line {header_line}: two of the matrix's columns have one name.")
    entries: dict[tuple[int, int], float] = {}
    for row, (line, cells) in enumerate(body):
        for column, cell in enumerate(cells):
            if (weight := as_number(cell)) is not None and weight >= 0 and not _may_mark_thousands(cell):
                entries[row, column] = weight
            elif row != column and not is_gap(cell):
                raise InputError(f"{path}, line {line}: {cell!r} is not a plain number from 0 up, as a weight must be.")
    if not directed and len({row < column for row, column in entries if row != column}) == 1:  # One triangle is blank.
        entries |= {(column, row): weight for (row, column), weight in entries.items()}
    return graph_of_entries(names, entries, directed)


def graph_of_entries(names: Sequence[str], entries: Mapping[tuple[int, int], float], directed: bool) -> Graph:
    """It is directed unless the matrix is symmetric."""
    is_symmetric = all(entries.get((column, row), 0) == weight for (row, column), weight in entries.items())
    graph: Graph = nx.Graph() if is_symmetric and not directed else nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_weighted_edges_from((names[u], names[v], weight) for (u, v), weight in sorted(entries.items()) if weight)
    return graph


def _named_on_both_edges(rows: Sequence[Row]) -> tuple[list[str], int, list[Row]] | None:
    """The names, their line, and a row of cells for each, with the columns in the order of the rows."""
    for place, (line, header) in enumerate(rows[: MOST_TITLE_ROWS + 1]):
        body = rows[place + 1 :]
        size, names = len(body), [identifier(cells[0]) for _, cells in body]
        header = _trimmed(header)
        top, side = [identifier(cell).casefold() for cell in header[-size:]], [name.casefold() for name in names]
        if size < 2 or len(header) - size not in (0, 1) or "" in top or sorted(top) != sorted(side):
            continue
        if any(len(_trimmed(cells)) > size + 1 for _, cells in body) or _could_be_entries(header, body):
            continue
        if header[0] and any(len(cells) <= size for _, cells in body):  # Rows may end early only under a blank corner.
            continue
        order = [top.index(name) + 1 for name in side]
        return names, line, [(n, [cells[at] if at < len(cells) else "" for at in order]) for n, cells in body]
    return None


def _could_be_entries(header: list[str], body: Sequence[Row]) -> bool:
    """A symmetric matrix's first row equals its first column too. Under a number in the corner, names must count up."""
    if not all_numbers(header):
        return False
    if len(header) == len(body):
        return len(body) < _WIDEST_EDGE_LIST
    counts_up = [identifier(cell) for cell in header[1:]] == [str(number) for number in range(1, len(header))]
    is_binary = {as_number(cell) for _, cells in body for cell in cells[1:]} <= {0, 1}
    return not (counts_up and is_binary and len(body) >= _WIDEST_EDGE_LIST)


def _with_no_row_names(rows: Sequence[Row]) -> tuple[list[str], int, list[Row]] | None:
    """Any square table of numbers would do, and so it must look like a network."""
    size = len(rows[-1][1])
    above, body = rows[:-size], list(rows[-size:])
    if size < 2 or len(body) < size or any(len(cells) != size for _, cells in body):
        return None
    values = [[0.0 if is_gap(cell) else as_number(cell) for cell in cells] for _, cells in body]
    found = {value for row in values for value in row}
    is_hollow, is_symmetric = (
        not any(values[i][i] for i in range(size)),
        values == list(map(list, zip(*values, strict=True))),
    )
    if None in found or not (
        found <= {0, 1} or (is_hollow and size > 2) or (is_symmetric and size > _WIDEST_EDGE_LIST)
    ):
        return None
    line, header = above[-1] if above else (0, [])
    names = [identifier(cell) for cell in header if cell]
    has_names = len(set(names)) == len(header) == size and not (size == 2 and all_numbers(names))
    if not has_names and len(header) == size and len(names) > 1:  # It is some other table.
        return None
    if any(all_numbers(filter(None, cells)) for _, cells in (above[:-1] if has_names else above)):
        return None
    return names if has_names else [str(number) for number in range(size)], line, body


def _may_mark_thousands(cell: str) -> bool:
    whole, comma, rest = cell.partition(",")
    return bool(comma) and len(rest) == 3 and whole != "0"


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((at for at, cell in enumerate(cells, 1) if cell), default=0)]
