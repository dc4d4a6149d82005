"""Running a plan's models, and taking the new rows from each one's Mesa DataCollector after every step."""

import itertools
import re
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import mesa

from llmabm import InputError, LLMModel
from llmabm.batch.folders.folder import TABLE_NAME
from llmabm.model.collected import check_collected_last


class Rows(NamedTuple):
    """``file`` is a CSV table of the folder, or the JSON Lines of one of the DataCollector's own ``tables``."""

    file: str
    columns: list[str]
    values: list[Sequence[Any]]


class RowReader:
    """In a sweep, each row begins with the number of its ``run``."""

    def __init__(self, model: LLMModel, run: int | None = None) -> None:
        self.model = model
        self._run = {} if run is None else {"run": run}
        self._taken: dict[str, int] = {}
        self._last_collected: int | None = None

    def steps(self) -> Generator[list[Rows], None, None]:
        """Run the model to its end. Yields the rows that it starts with, and those of each step."""
        try:
            yield self.new_rows()
            while not self.model.finished:
                self.model.step()
                yield self.new_rows()
        finally:
            self.model.release()

    def new_rows(self) -> list[Rows]:
        collector, when = _collector(self.model), self._run | {"step": self.model.current_step}
        series = self._columnar("model.csv", when, collector.model_vars if collector else {})

        # Mesa's public reader builds a DataFrame of the whole history, which would make a run quadratic.
        history, first = collector._agent_records if collector else {}, tuple(when.values())
        steps = list(itertools.islice(reversed(history.values()), len(history) - self._taken.get("agents.csv", 0)))
        self._taken["agents.csv"] = len(history)
        columns = [*when, "agent", *(collector.agent_reporters if collector else ())]
        agents = Rows("agents.csv", columns, [first + row[1:] for step in reversed(steps) for row in step])
        if series.values or steps:
            self._last_collected = self.model.current_step

        tables = collector.tables if collector else {}
        if both := tables.keys() & self.model._library_tables.keys():
            raise InputError(f"llmabm records a table named {min(both)!r} for this model. Give yours another name.")
        tables = tables | self.model._library_tables
        for name, table in tables.items():
            if not re.fullmatch(TABLE_NAME, str(name)) or "run" in table:
                raise InputError(f"The table {name!r} needs a name of a-z, 0-9 and _ alone, and no column named 'run'.")
        return [series, agents, *(self._columnar(f"{name}.jsonl", self._run, each) for name, each in tables.items())]

    def result(self, cell: dict[str, Any]) -> dict[str, Any]:
        """The finished run's row of ``results.csv``."""
        model, collector = self.model, _collector(self.model)
        has_reporters = collector and (collector.model_reporters or collector.agent_reporters)
        if has_reporters and self._last_collected != model.current_step:
            raise InputError(
                f"The model collected nothing in its last step, {model.current_step}, so its result would be stale. "
                "End step() with self.datacollector.collect(self)."
            )
        row = {"run": self._run.get("run", 0), **cell, "seed": model.seed}
        summary = model.summary()
        if not isinstance(summary, dict):
            raise InputError(f"{type(model).__name__}.summary() must return a dict, not {summary!r}.")
        if type(model).summary is not LLMModel.summary:
            check_collected_last(model)
        for name, value in summary.items():
            row[f"final_{name}" if name in row and row[name] != value else name] = value
        return row

    def _columnar(self, file: str, first: dict[str, int], table: dict[str, list[Any]]) -> Rows:
        taken = self._taken.get(file, 0)
        rows = zip(*(values[taken:] for values in table.values()), strict=True)
        new = Rows(file, [*first, *map(str, table)], [(*first.values(), *row) for row in rows])
        self._taken[file] = taken + len(new.values)
        return new


def numbers_of(result: dict[str, Any]) -> dict[str, Any]:
    """What a single run's ``summary.json`` keeps of its result."""
    return {name: value for name, value in result.items() if name not in ("run", "seed")}


def _collector(model: LLMModel) -> Any:
    """The model's DataCollector, once it is clear that nothing in it would be left out of the folder."""
    for name, value in vars(model).items():
        if isinstance(value, mesa.DataCollector) and value is not vars(model).get("datacollector"):
            raise InputError(f"Only self.datacollector is saved. Rename self.{name} to that.")
    collector = getattr(model, "datacollector", None)
    if collector and collector.agenttype_reporters:
        raise InputError(
            "A run folder saves model_reporters, agent_reporters and tables, but not agenttype_reporters. "
            "An agent reporter given as an attribute's name is blank for agents that lack it."
        )
    return collector
