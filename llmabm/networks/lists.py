"""Edge lists: tables with a source and a target, and lines of two labels as networkx, SNAP and KONECT write them."""

import ast
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm.errors import InputError
from llmabm.networks.matrices import Row
from llmabm.networks.ties import Tie, all_numbers, as_number, is_gap, weight_name
from llmabm.tables import column_name, numbers, read_table, row_error
from llmabm.tables.cells import check_spellings, identifier
from llmabm.tables.reading import MOST_TITLE_ROWS

_ENDS = [
    *[("from", "to"), ("src", "dst"), ("u", "v"), ("ego", "alter"), ("sender", "receiver"), ("sender", "recipient")],
    *[("source_id", "target_id"), ("from_id", "to_id"), ("fromnodeid", "tonodeid")],
    *(
        (f"{stem}1", f"{stem}2")
        for stem in ("node", "node_", "id", "id_", "v", "x", "col", "col_", "column", "column_")
    ),
]
_ALIASES = {name: end for pair in _ENDS for name, end in zip(pair, ("source", "target"), strict=True)}
_DIRECTIONS = {"directed": True, "undirected": False, "mutual": False}
_SHEET_ERRORS = ["#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"]
_KONECT = re.compile(r"\s*%\s*(sym|asym|bip)\s+(\w+)", re.IGNORECASE)
_EXPECTED = (
    "expected two labels and perhaps a weight. Put a label with spaces in quotation marks, and # before a title."
)
_ADVICE = "If it is no tie, put # before it. If it is, put the header 'source target' above it."


def is_konect(text: str) -> bool:
    return bool(_KONECT.match(text))


def has_header(rows: list[Row]) -> bool:
    """Whether one of the first rows heads an edge list, and could not as well name a matrix's columns."""
    return any(_is_header(cells, surely=True) for _, cells in rows[:MOST_TITLE_ROWS])


def table_ties(path: Path, *, is_square: bool) -> list[Tie]:
    """``is_square`` says that it may have been meant as a matrix."""
    try:
        table = read_table(path, ["source", "target"], _ALIASES)
    except InputError as error:
        if not is_square:
            raise
        advice = "As a matrix, it needs the same names along its top and its left side, and no other rows or columns."
        raise InputError(f"{error} {advice}") from None
    header = [table.attrs["headers"][end] for end in ("source", "target")]
    if _is_a_tie(header, {*table["source"], *table["target"]}):
        raise InputError(f"{path}: is {header} its header or a tie? Head the columns source and target.")
    return _ties(path, table)


def spaced_ties(path: Path, text: str, rows: list[Row]) -> list[Tie]:
    """``rows`` are from ``spaced_rows``."""
    if konect := _KONECT.match(text):
        return _konect_ties(path, rows, konect[1].lower(), konect[2].lower())
    if all(len(cells) < 2 for _, cells in rows):
        raise InputError(f"{path} has no ties: no line has two labels.")
    names, rows = _below_header(path, rows)
    records = {line: _record(path, line, names, cells) for line, cells in rows}
    return _ties(path, _table(path, records))


def _konect_ties(path: Path, rows: list[Row], direction: str, weights: str) -> list[Tie]:
    """A fourth cell is a time. Where the first line declares multiple edges, their weights add up."""
    if direction == "bip" or weights == "dynamic":
        kind = "two kinds of node with the same numbers" if direction == "bip" else "ties that come and go"
        raise InputError(f"{path} is a KONECT list of {kind}. Save it as a plain edge list.")
    records = {line: _record(path, line, ["source", "target", "weight", "time"], cells) for line, cells in rows}
    table = _table(path, records).drop(columns="time", errors="ignore")
    ties = [tie._replace(directed=direction == "asym") for tie in _ties(path, table)]
    if weights != "positive" and not weights.startswith("multi"):
        return ties
    totals: dict[Any, Tie] = {}
    for tie in ties:
        ends = (tie.source, tie.target) if tie.directed else frozenset((tie.source, tie.target))
        totals[ends] = totals[ends]._replace(weight=totals[ends].weight + tie.weight) if ends in totals else tie
    return list(totals.values())


def _below_header(path: Path, rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The columns' names, and the rows that are neither title nor header."""
    names = ["source", "target", "weight"]
    for place, (_, header) in enumerate(rows[:MOST_TITLE_ROWS]):
        follows_its_like = place > 0 and len(rows[place - 1][1]) == len(header)
        is_a_sentence = len(header) > max(3, *(len(cells) for _, cells in rows[-2:]))
        if _is_header(header, surely=follows_its_like) and not is_a_sentence:
            body = [row for row in rows[place + 1 :] if row[1] != header]
            if _is_a_tie(header[:2], {cell for _, cells in body for cell in cells[:2]}):
                break
            if all(cells[0] == str(n) and len(cells) == len(header) + 1 for n, (_, cells) in enumerate(body, 1)):
                body = [(line, cells[1:]) for line, cells in body]  # R numbers its rows.
            named = [_ALIASES.get(name, name) for name in map(column_name, header)]
            return named + names[len(named) :], body
    worded = [at for at, (_, cells) in enumerate(rows) if not all_numbers(c for c in cells[:2] if not is_gap(c))]
    if len(rows) > len(worded) and worded == list(range(min(len(worded), MOST_TITLE_ROWS))):  # Numbered nodes follow.
        above, body = rows[: len(worded)], rows[len(worded) :]
        if not any(len(cells) > 1 and _reads_as_tie(cells) and any(map(str.isdigit, cells[:2])) for _, cells in above):
            rows = body
    _check_first_line(path, rows)
    return names, rows


def _check_first_line(path: Path, rows: list[Row]) -> None:
    """It may be a title, a header of unknown names, or the counts of nodes and ties."""
    if len(rows) < 3:
        return
    (line, first), uses = rows[0], Counter(cell for _, cells in rows[1:] for cell in cells[:2])
    counts = [str(len(uses)), str(len(rows) - 1)]
    if (first == counts and counts[1] not in uses) or (first == [counts[0], *counts] and len(rows[1][1]) == 2):
        raise InputError(f"{path}, line {line}: is this a tie, or the counts of nodes and ties? {_ADVICE}")
    if len(first) == 1 and not all_numbers(first) and first[0] not in uses:
        advice = "If it is a title, put # before it. If it is an agent, put the header 'source target' above it."
        raise InputError(f"{path}, line {line}: is {first[0]!r} a title, or an agent with no ties? {advice}")
    strangers = [cell for cell in first[:2] if cell not in uses]
    is_out_of_place = all_numbers(uses) and not all_numbers(first[:2])
    if is_out_of_place or (len(strangers) == 2 and not all_numbers(strangers)):
        raise InputError(f"{path}, line {line}: is {' '.join(first)!r} a tie, or a title or header? {_ADVICE}")


def _is_header(cells: list[str], *, surely: bool = False) -> bool:
    """Names such as u and v, or v1 and v2, may head columns, but nodes have such names too."""
    names = [name for name in map(column_name, cells) if not surely or (len(name) > 1 and not name[-1].isdigit())]
    has_data = any(cell.startswith("{") or as_number(cell) is not None for cell in cells)
    return not has_data and {"source", "target"} <= {_ALIASES.get(name, name) for name in names}


def _is_a_tie(header: list[str], labels: set[str]) -> bool:
    """Whether "v1 v2" names two nodes and not two columns: it does if the other labels are like it."""
    if [column_name(name) for name in header] == ["source", "target"]:
        return False
    stem = re.fullmatch(r"(\D+)[12]", header[0])
    return any(label in header or (stem and re.fullmatch(rf"{re.escape(stem[1])}\d+", label)) for label in labels)


def _reads_as_tie(cells: list[str]) -> bool:
    return len(cells) <= 3 and all_numbers(cells[2:])


def _record(path: Path, line: int, names: list[str], cells: list[str]) -> dict[str, str]:
    if len(cells) == 3 and cells[2].startswith("{"):  # networkx writes a tie's attributes as a dictionary.
        literal = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cells[2])
        try:
            attributes = {column_name(name): str(value) for name, value in ast.literal_eval(literal).items()}
        except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
            raise InputError(f"{path}, line {line}: {_EXPECTED}") from None
        return attributes | dict(zip(names, cells[:2], strict=False))
    record = dict(zip(names, cells, strict=False))
    weight = record.get("weight", "")
    if len(cells) > len(names) or not (is_gap(weight) or as_number(weight) is not None):
        raise InputError(f"{path}, line {line}: {_EXPECTED}")
    return record


def _table(path: Path, records: dict[int, dict[str, str]]) -> pd.DataFrame:
    """A line with no weight has the weight 1."""
    table = pd.DataFrame(list(records.values()), index=list(records), dtype=object)
    table = table.reindex(columns=list(dict.fromkeys(["source", "target", *table.columns])))
    if "weight" in table:
        table["weight"] = table["weight"].mask(table["weight"].isna() & ~table["target"].fillna("").map(is_gap), "1")
    table = table.astype(object).fillna("").astype(str)
    table.attrs["path"] = str(path)
    return table


def _ties(path: Path, table: pd.DataFrame) -> list[Tie]:
    if (blank := table["source"] == "").any():
        raise row_error(table, blank.idxmax(), "the source is blank.")
    if (failed := table["source"].isin(_SHEET_ERRORS) | table["target"].isin(_SHEET_ERRORS)).any():
        raise row_error(table, failed.idxmax(), "a spreadsheet's error stands in place of a label.")
    sources, targets = (_labels(table[end]) for end in ("source", "target"))
    is_tie = (sources != "") & (targets != "")
    weights: Any = pd.Series(1.0, table.index)
    if name := _weight_column(path, table, is_tie):
        if (stray := ~is_tie & ~table[name].map(is_gap)).any():
            end = "target" if sources[stray].iloc[0] else "source"
            gap = f", since {cell} marks a gap" if (cell := table[end][stray].iloc[0]) else ""
            raise row_error(table, stray.idxmax(), f"there is a weight but no {end}{gap}.")
        weights = numbers(table[is_tie], name).reindex(table.index)
    columns = (each.tolist() for each in (table.index, sources, targets, weights, _directions(table)))
    ties = [
        Tie(line, source, target, weight, directed) if source and target else Tie(line, source or target)
        for line, source, target, weight, directed in zip(*columns, strict=True)
        if source or target
    ]
    check_spellings(path, ((tie.line, label) for tie in ties for label in (tie.source, tie.target) if label))
    return ties


def _labels(cells: "pd.Series[str]") -> "pd.Series[str]":
    return cells.map({cell: "" if is_gap(cell) else identifier(cell) for cell in cells.unique()})


def _weight_column(path: Path, table: pd.DataFrame, is_tie: "pd.Series[bool]") -> str | None:
    return weight_name(path, {name: table[name][is_tie].unique() for name in table.columns.drop(["source", "target"])})


def _directions(table: pd.DataFrame) -> "pd.Series[Any]":
    """Gephi's column Type. One with none of its words is about something else."""
    kinds = table["type"].str.lower() if "type" in table else pd.Series("", table.index)
    known = kinds.isin(list(_DIRECTIONS))
    if known.any() and (wrong := ~known & ~kinds.map(is_gap)).any():
        raise row_error(table, wrong.idxmax(), f"the type {kinds[wrong].iloc[0]!r} is not Directed or Undirected.")
    return pd.Series([_DIRECTIONS.get(kind) for kind in kinds.tolist()], table.index, dtype=object)
