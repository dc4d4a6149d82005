"""A text file's or a workbook's rows of cells, before it is known whether they are an edge list or a matrix."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from llmabm.networks.matrices import Row, could_be_square
from llmabm.tables import binary
from llmabm.tables.reading import FENCE, SEPARATORS

Line = tuple[int, str]
_CELL = re.compile(r'\{.*\}$|"[^"]*"(?=\s|$)|\S+')
_COMMENT = re.compile(rf"\s*[#%]|{FENCE.pattern}$")


def lines_of(text: str) -> list[Line]:
    """Those that are neither blank nor comments, with their numbers."""
    numbered = enumerate(unicodedata.normalize("NFC", text).split("\n"), 1)
    return [(number, line) for number, line in numbered if line.strip() and not _COMMENT.match(line)]


def is_delimited(lines: list[Line]) -> bool:
    """Whether it is JSON or separated by commas, semicolons or bars. A title or a weight may hold a comma too."""
    labels = [" ".join(cell for cell in cells[:2]) for _, cells in spaced_rows(lines[:1]) + spaced_rows(lines[-2:])]
    marked = [bool(re.search(r"[,;|]", re.sub(r"\b\d+,0+\b", "", each))) for each in labels]
    return 2 * sum(marked) > len(marked)


def spaced_rows(lines: list[Line]) -> list[Row]:
    """Cells are parted by tabs if every line but a title's has one, and otherwise by spaces outside quotation marks.

    >>> spaced_rows([(1, '"Ann Lee" Bob {"weight": 2}')]), spaced_rows([(1, "Ann Lee\\tBob")])
    ([(1, ['Ann Lee', 'Bob', '{"weight": 2}'])], [(1, ['Ann Lee', 'Bob'])])
    """
    tabbed = ["\t" in line.strip() for _, line in lines]
    if any(tabbed) and all(
        has or " " not in line.strip() for has, (_, line) in zip(tabbed[1:], lines[1:], strict=True)
    ):
        split = [(n, [cell.strip() for cell in line.strip().split("\t")]) for n, line in lines]
        if len({len(cells) for _, cells in split if len(cells) > 1}) > 1 or all("" in cells for _, cells in split):
            split = [(n, list(filter(None, cells))) for n, cells in split]  # Runs of tabs only line the columns up.
    else:
        split = [(n, _CELL.findall(line.strip())) for n, line in lines]
    return [(n, [cell[1:-1] if cell[:1] == '"' == cell[-1:] else cell for cell in cells]) for n, cells in split]


def square_rows(path: Path, lines: list[Line]) -> Iterator[list[Row]]:
    """Each way of cutting the file into cells that gives about as many rows as columns."""
    if binary.is_workbook(path):
        for sheet in binary.read_sheets(path).values():
            filled = [(n, cells) for n, cells in enumerate(sheet, 1) if any(cell != "" for cell in cells)]
            if filled and could_be_square(len(filled), len(filled[-1][1])):
                yield _without_margin([(n, [binary.text(cell) for cell in cells]) for n, cells in filled])
        return
    lines = [(n, line) for n, line in lines if line.strip(SEPARATORS + ' "')]
    if not lines:
        return
    csv.field_size_limit(2**31 - 1)
    for separator in SEPARATORS:
        if could_be_square(len(lines), max(line.count(separator) for _, line in lines) + 1):
            cut = ((n, next(csv.reader([line], delimiter=separator, skipinitialspace=True))) for n, line in lines)
            yield _without_margin([(n, [cell.strip() for cell in cells]) for n, cells in cut])
    if could_be_square(len(lines), len(spaced_rows(lines[-1:])[0][1])):
        yield spaced_rows(lines)


def _without_margin(rows: list[Row]) -> list[Row]:
    """Without the empty columns to the left."""
    margin = min(next((at for at, cell in enumerate(cells) if cell), 0) for _, cells in rows)
    return [(n, cells[margin:]) for n, cells in rows]
