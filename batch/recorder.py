"""Copying what a model's Mesa DataCollector gathers into the folder's tables, step by step."""

import itertools
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMModel
from llmabm.batch.tables import TableWriter


class Recorder:
    def __init__(self, out: Path, is_sweep: bool) -> None:
        self._tables = {name: TableWriter(out / f"{name}.csv") for name in ("model", "agents", "results")}
        self._is_sweep = is_sweep
        self.results: list[dict[str, Any]] = []
        self._model_rows = self._agent_steps = 0

    @property
    def text_columns(self) -> dict[str, list[str]]:
        return {name: sorted(table.text_columns) for name, table in self._tables.items() if table.text_columns}

    def record_step(self, model: LLMModel) -> None:
        """Write the rows that the model has collected since the last call."""
        collector = getattr(model, "datacollector", None)
        names, run = (["run"], [len(self.results)]) if self._is_sweep else ([], [])
        series = collector.model_vars if collector else {}
        rows = list(zip(*(values[self._model_rows :] for values in series.values()), strict=True))
        self._tables["model"].write([*names, "step", *series], ([*run, model.current_step, *row] for row in rows))
        self._model_rows += len(rows)

        # Mesa's public reader builds a DataFrame of the whole history, which would make a run quadratic.
        history = collector._agent_records if collector else {}
        steps = list(itertools.islice(reversed(history.values()), len(history) - self._agent_steps))[::-1]
        columns = [*names, "step", "agent", *(collector.agent_reporters if collector else ())]
        self._tables["agents"].write(columns, ([*run, *row] for step in steps for row in step))
        self._agent_steps = len(history)

    def record_run(self, model: LLMModel, cell: dict[str, Any]) -> None:
        collector = getattr(model, "datacollector", None)
        has_reporters = collector and (collector.model_reporters or collector.agent_reporters)
        if has_reporters and not self._model_rows and not self._agent_steps:
            raise InputError("The model never called self.datacollector.collect(self), so it has no data.")
        row = {"run": len(self.results), **cell, "seed": model.seed}
        row |= {f"final_{name}" if name in row else name: value for name, value in model.summary().items()}
        self.results.append(row)
        self._model_rows = self._agent_steps = 0

    def write_results(self) -> None:
        if self._is_sweep and self.results:
            columns = list({name: None for row in self.results for name in row})
            self._tables["results"].write(columns, ([row.get(name) for name in columns] for row in self.results))
