"""Copying what a model's Mesa DataCollector gathers into the folder's tables, step by step."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import mesa

from llmabm import InputError, LLMModel
from llmabm.batch.folder import TABLE_NAME
from llmabm.batch.tables import TableWriter, plain


class Recorder:
    def __init__(self, out: Path, is_sweep: bool) -> None:
        self._tables = {name: TableWriter(out / f"{name}.csv") for name in ("model", "agents", "results")}
        self._out, self._is_sweep = out, is_sweep
        self.own_tables: dict[str, list[str]] = {}
        """The columns of each of the DataCollector's ``tables``."""
        self._own_rows: dict[str, int] = {}
        self.results: list[dict[str, Any]] = []
        self._model_rows = self._agent_steps = 0
        self._last_collected: int | None = None

    @property
    def text_columns(self) -> dict[str, list[str]]:
        return {name: sorted(table.text_columns) for name, table in self._tables.items() if table.text_columns}

    def record_step(self, model: LLMModel) -> None:
        """Write the rows that the model has collected since the last call."""
        collector = _collector(model)
        names, run = (["run"], [len(self.results)]) if self._is_sweep else ([], [])
        series = collector.model_vars if collector else {}
        rows = list(zip(*(values[self._model_rows :] for values in series.values()), strict=True))
        self._tables["model"].write([*names, "step", *series], ([*run, model.current_step, *row] for row in rows))
        self._model_rows += len(rows)

        # Mesa's public reader builds a DataFrame of the whole history, which would make a run quadratic.
        history = collector._agent_records if collector else {}
        steps = list(itertools.islice(reversed(history.values()), len(history) - self._agent_steps))[::-1]
        columns = [*names, "step", "agent", *(collector.agent_reporters if collector else ())]
        self._tables["agents"].write(columns, ([*run, model.current_step, *row[1:]] for step in steps for row in step))
        self._agent_steps = len(history)
        if rows or steps:
            self._last_collected = model.current_step
        for name, table in (collector.tables if collector else {}).items():
            self._record_own(name, table, dict(zip(names, run, strict=True)))

    def record_run(self, model: LLMModel, cell: dict[str, Any]) -> None:
        collector = _collector(model)
        has_reporters = collector and (collector.model_reporters or collector.agent_reporters)
        if has_reporters and self._last_collected != model.current_step:
            raise InputError(
                f"The model collected nothing in its last step, {model.current_step}, so its result would be stale. "
                "End step() with self.datacollector.collect(self)."
            )
        row = {"run": len(self.results), **cell, "seed": model.seed}
        summary = model.summary()
        if not isinstance(summary, dict):
            raise InputError(f"{type(model).__name__}.summary() must return a dict, not {summary!r}.")
        for name, value in summary.items():
            row[f"final_{name}" if name in row and row[name] != value else name] = value
        self.results.append(row)
        self._last_collected = None
        self._model_rows = self._agent_steps = 0
        self._own_rows.clear()

    def write_results(self) -> None:
        if self._is_sweep and self.results:
            columns = list({name: None for row in self.results for name in row})
            self._tables["results"].write(columns, ([row.get(name) for name in columns] for row in self.results))

    def _record_own(self, name: str, table: dict[str, list[Any]], run: dict[str, int]) -> None:
        """Add a table's new rows to ``<name>.jsonl``."""
        if not re.fullmatch(TABLE_NAME, str(name)) or "run" in table:
            raise InputError(f"The table {name!r} needs a name of a-z, 0-9 and _ alone, and no column named 'run'.")
        done = self._own_rows.get(name, 0)
        rows = list(zip(*(values[done:] for values in table.values()), strict=True))
        if rows or name not in self.own_tables:
            with (self._out / f"{name}.jsonl").open("a" if name in self.own_tables else "w", encoding="utf-8") as file:
                file.writelines(json.dumps(plain(run | dict(zip(table, row, strict=True)))) + "\n" for row in rows)
        self.own_tables[name] = list(dict.fromkeys([*self.own_tables.get(name, []), *run, *map(str, table)]))
        self._own_rows[name] = done + len(rows)


def _collector(model: LLMModel) -> Any:
    """The model's DataCollector, once it is clear that nothing in it would be left out of the folder."""
    for name, value in vars(model).items():
        if isinstance(value, mesa.DataCollector) and value is not vars(model).get("datacollector"):
            raise InputError(f"Only self.datacollector is saved. Give that name to self.{name}.")
    collector = getattr(model, "datacollector", None)
    if collector and collector.agenttype_reporters:
        raise InputError(
            "A run folder saves model_reporters, agent_reporters and tables, but not agenttype_reporters. "
            "An agent reporter given as an attribute's name is blank for agents that lack it."
        )
    return collector
