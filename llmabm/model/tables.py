"""The tables that the library keeps for a model, in the shape of a DataCollector's."""

from collections.abc import Mapping
from typing import Any

RECORDED = "actions", "conversations", "ties", "feed"


class LibraryTables(dict[str, dict[str, list[Any]]]):
    """Each table's columns by name. A table exists from its first row on."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def add(self, table: str, row: Mapping[str, Any]) -> None:
        columns = self.setdefault(table, {})
        for name, value in {"step": self._model.current_step, **row}.items():
            columns.setdefault(name, []).append(value)
