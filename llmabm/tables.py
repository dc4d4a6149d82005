"""Reading users' tables: CSV and TSV as spreadsheets save them, and JSON Lines."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm.errors import InputError

LARGEST_FILE = 1024**3
MISSING = frozenset({"", "na", "n/a", "nan", "null", "#n/a"})
_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 20


def read_text(path: Path) -> str:
    """A file's text, in UTF-8, UTF-16 with a byte-order mark, or else Windows-1252. Lines end in "\\n"."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is larger than the limit of 1 GB.")
        data = path.read_bytes()
        try:
            text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a JSON Lines file with its line number, or of a JSON list with its place."""
    text = read_text(path)
    number = 1
    try:
        is_list = text.lstrip().startswith("[")
        for number, item in enumerate(json.loads(text) if is_list else text.split("\n"), 1):
            if not is_list and not item.strip():
                continue
            record = item if is_list else json.loads(item)
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {number}: expected a JSON object.")
            yield number, record
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {number + error.lineno - 1}: not valid JSON ({error.msg}).") from None


def read_table(
    path: Path, needs: Sequence[str], aliases: Mapping[str, str] | None = None, *, or_else: Sequence[str] = ()
) -> pd.DataFrame:
    """A table of text, indexed by line number, whose header has the columns in ``needs`` or in ``or_else``.

    Headers are matched in any case, with spaces as underscores, and renamed through ``aliases``. Title rows
    above the header, blank rows and space around cells are ignored.
    """

    def names(cells: Sequence[str]) -> list[str]:
        plain = [column_name(cell) for cell in cells]
        renamed: list[str] = []
        for name in plain:
            alias = (aliases or {}).get(name, name)
            renamed.append(name if alias in plain or alias in renamed else alias)
        return renamed

    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        records = dict(read_records(path))
        keys = list({key: None for record in records.values() for key in record})
        header = names(keys)
        rows = {n: ["" if r.get(key) is None else str(r[key]).strip() for key in keys] for n, r in records.items()}
    else:
        text = unicodedata.normalize("NFC", read_text(path))  # Or one accented label could be two.
        candidates = [
            (len({*needs, *or_else} & set(names(cells))), len(cells), -number, separator)
            for separator in _SEPARATORS
            for number, line in enumerate(text.split("\n", _MOST_TITLE_ROWS)[:_MOST_TITLE_ROWS])
            for cells in csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
        ]
        *_, skipped, separator = max(candidates, key=lambda c: (c[0], c[2], c[1]), default=(0, ","))
        cells, rows = _rows(path, text, separator, -skipped)
        header = names(cells)
    if (absent := [name for name in needs if name not in header]) and not (or_else and set(or_else) <= set(header)):
        raise InputError(f"{path} has no column {absent[0]!r}. It needs {', '.join(needs)}, and has {header}.")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}.")
    if not rows:
        raise InputError(f"{path} has no rows.")
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=str)
    table.attrs["path"] = str(path)
    return table.loc[:, table.columns != ""]


def column_name(header: str) -> str:
    return re.sub(r"[\s\-]+", "_", header.strip().lower())


def numbers(table: pd.DataFrame, column: str, *, allow_missing: bool = False) -> "pd.Series[float]":
    """A column of ``read_table`` as numbers. A decimal comma is read as one, unless it could mark thousands."""
    cells = table[column].str.replace("\u2212", "-")
    missing = cells.str.lower().isin(MISSING)
    with_comma = cells[cells.str.contains(",", regex=False)]
    if len(with_comma) and not cells.str.contains(".", regex=False).any():
        if with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
            raise row_error(table, with_comma.index[0], f"is the comma in {with_comma.iloc[0]!r} a decimal mark?")
        cells = cells.str.replace(",", ".")
    values = pd.to_numeric(cells.mask(missing), errors="coerce").astype(float)
    wrong = ~(values.abs() < float("inf")) & ~(missing & allow_missing)
    if wrong.any():
        line = table.index[wrong][0]
        raise row_error(table, line, f"{column} is {table[column][line]!r}, which is not a plain number.")
    return values


def row_error(table: pd.DataFrame, line: object, problem: str) -> InputError:
    return InputError(f"{table.attrs['path']}, line {line}: {problem}")


def _rows(path: Path, text: str, separator: str, skipped: int) -> tuple[list[str], dict[int, list[str]]]:
    lines = io.StringIO(text.split("\n", skipped)[-1])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows = {}
    try:
        header = next(reader, [])
        for row in reader:
            cells, line = [cell.strip() for cell in row], reader.line_num + skipped
            if not any(cells) or cells == [cell.strip() for cell in header]:
                continue
            if any(cells[len(header) :]):
                raise InputError(f"{path}, line {line}: {len(cells)} cells under {len(header)} headers.")
            rows[line] = (cells + [""] * len(header))[: len(header)]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num + skipped}: {error}.") from None
    return header, rows
