"""CSV tables that are written as a run goes, and in which text stays text."""

import csv
import enum
import itertools
import json
import math
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from types import NoneType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from llmabm import InputError
from llmabm.llm.missing import is_missing
from llmabm.tables.writing import protected, restored

_ROWS_A_WRITE = 1000


def plain(value: Any) -> Any:
    """A value as JSON can hold it. NaN, infinity and a missing answer become None."""
    if is_missing(value):
        return None
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # Half an emoji is not text.
    if isinstance(value, int | None):
        return value
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if value is pd.NA else str(value)


def cell_text(value: Any) -> str:
    """A value as a printed table shows it."""
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 0.001 <= abs(value) < 1e6 else f"{value:.2g}"
    return "" if value is None or is_missing(value) else str(value)


class TableWriter:
    """The file is replaced when the first rows come, and flushed after each lot."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.columns: list[str] = []
        self.text_columns: set[str] = set()

    def go_on(self, text_columns: Iterable[str]) -> None:
        """Add to the file that is there."""
        with self.path.open(encoding="utf-8", newline="") as file:
            self.columns, self.text_columns = list(map(restored, next(csv.reader(file)))), set(text_columns)

    def write(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """A column that is new is added, and is blank in the earlier rows."""
        if len(set(columns)) < len(columns):
            raise InputError(f"A reporter's name clashes with another column of {self.path.name}: {list(columns)}.")
        if new := [name for name in columns if name not in self.columns]:
            earlier = []
            if self.columns:
                csv.field_size_limit(2**31 - 1)
                with self.path.open(encoding="utf-8", newline="") as file:
                    earlier = [row + [""] * len(new) for row in csv.reader(file)][1:]
            self.columns += new
            self._put("w", [map(protected, self.columns), *earlier])
        given = dict(zip(columns, zip(*rows, strict=True), strict=False))
        if given:
            blank = (None,) * len(given[columns[0]])
            self._put("a", zip(*(self._cells(name, given.get(name, blank)) for name in self.columns), strict=True))

    def _put(self, mode: str, rows: Iterable[Iterable[Any]]) -> None:
        # csv quotes only the characters of its own line ending, so it is given both and the "\r" is cut.
        rows, lines = iter(rows), list[str]()
        writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
        with self.path.open(mode, encoding="utf-8", errors="replace", newline="") as file:
            while lot := list(itertools.islice(rows, _ROWS_A_WRITE)):
                writer.writerows(lot)
                file.write("".join([line[:-2] + "\n" for line in lines]))
                lines.clear()

    def _cells(self, column: str, values: Sequence[Any]) -> Sequence[Any]:
        kinds = set(map(type, values))
        if kinds <= {int, bool, NoneType}:
            return values
        if kinds <= {float, NoneType}:  # Each is spelled once. 0.0 is left as it is, since it equals -0.0.
            spelled = {value: repr(value) if math.isfinite(value) else None for value in set(values) if value}
            return list(map(spelled.get, values, values))
        if kinds == {str}:
            return list(map({text: self._cell(column, text) for text in set(values)}.get, values))
        return [self._cell(column, value) for value in values]

    def _cell(self, column: str, value: Any) -> Any:
        value = plain(value)
        if isinstance(value, list | dict):
            value = json.dumps(value, ensure_ascii=False)
        if not isinstance(value, str):
            return value
        self.text_columns.add(column)
        return protected(value)


def read_table(path: Path, text_columns: Collection[str], one_of: Collection[str] = ("step", "run")) -> pd.DataFrame:
    """A table as it was written: only an empty cell is missing, and "007" or "NA" in a text column is text."""
    try:
        table = pd.read_csv(
            path,
            dtype={protected(column): str for column in text_columns},
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        ).rename(columns=restored)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if set(text_columns) - set(table.columns) or set(one_of).isdisjoint(table.columns):
        raise InputError(f"{path} does not have the columns that llmabm wrote. `llmabm replay` rebuilds it.")
    for column in text_columns:
        if table[column].str.startswith("'").any():
            table[column] = table[column].map(restored, na_action="ignore")
    return table
