"""Writing a folder's tables as their rows arrive."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from llmabm.batch.folders.folder import RunFolder, remove_tables
from llmabm.batch.folders.rows import Rows
from llmabm.batch.folders.tables import TableWriter, plain


class FolderWriter:
    """An earlier attempt's tables, with its own in ``earlier``, stay until the first ``write``."""

    def __init__(self, out: Path, is_sweep: bool = False, earlier: Iterable[str] = ()) -> None:
        self.out, self._is_sweep, self._earlier = out, is_sweep, list(earlier)
        self.begun = False
        self._tables = {name: TableWriter(out / f"{name}.csv") for name in ("model", "agents", "results")}
        self.own_tables: dict[str, list[str]] = {}
        """The columns of each of the DataCollector's ``tables``."""
        self.results: list[dict[str, Any]] = []

    @property
    def text_columns(self) -> dict[str, list[str]]:
        return {name: sorted(table.text_columns) for name, table in self._tables.items() if table.text_columns}

    def add_to(self, folder: RunFolder) -> None:
        """Go on after the rows of a finished sweep."""
        self.begun, self.own_tables = True, dict(folder.own_tables)
        self.results = [{} for _ in range(len(folder.results))]
        for name, table in self._tables.items():
            table.go_on(folder.manifest["text_columns"].get(name, []))

    def write(self, lots: Iterable[Rows]) -> None:
        if not self.begun:
            remove_tables(self.out, self._earlier)
            self.begun = True
        for file, columns, rows in lots:
            name, _, suffix = file.partition(".")
            if suffix == "csv":
                self._tables[name].write(columns, rows)
                continue
            if rows or name not in self.own_tables:
                with (self.out / file).open("a" if name in self.own_tables else "w", encoding="utf-8") as lines:
                    lines.writelines(json.dumps(plain(dict(zip(columns, row, strict=True)))) + "\n" for row in rows)
            self.own_tables[name] = list(dict.fromkeys([*self.own_tables.get(name, []), *columns]))

    def add_result(self, row: dict[str, Any]) -> None:
        self.results.append(row)
        if self._is_sweep:
            self._tables["results"].write(list(row), [list(row.values())])
