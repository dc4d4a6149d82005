"""The tables that the library keeps for a model, in the shape of a DataCollector's, and reading any of its tables."""

from collections.abc import Mapping
from typing import Any

import mesa
import pandas as pd

from llmabm.errors import unknown

RECORDED = "actions", "conversations", "ties", "feed", "rulings", "agreements"


class LibraryTables(dict[str, dict[str, list[Any]]]):
    """Each table's columns by name. A table exists from its first row on."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._collected_at: list[int] = []

    def add(self, table: str, row: Mapping[str, Any]) -> None:
        columns = self.setdefault(table, {})
        for name, value in {"step": self._model.current_step, **row}.items():
            columns.setdefault(name, []).append(value)

    def date_collected_rows(self) -> None:
        """Mesa does not say in which step it collected the model reporters. Rows that are new get the current one."""
        rows = next(iter(getattr(getattr(self._model, "datacollector", None), "model_vars", {}).values()), ())
        self._collected_at[len(rows) :] = []
        self._collected_at += [self._model.current_step] * (len(rows) - len(self._collected_at))

    def read(self, name: str) -> pd.DataFrame:
        collector = getattr(self._model, "datacollector", None) or mesa.DataCollector()
        if name in collector.tables:
            return pd.DataFrame(collector.tables[name])
        if name == "model":
            self.date_collected_rows()
            return pd.DataFrame({"step": self._collected_at} | collector.model_vars)
        if name == "agents":
            rows = [(int(step), *rest) for own in collector._agent_records.values() for step, *rest in own]
            return pd.DataFrame(rows, columns=["step", "agent", *collector.agent_reporters])
        if name not in RECORDED:
            raise unknown("table", name, ["model", "agents", *collector.tables, *RECORDED])
        return pd.DataFrame(self.get(name, {}))
