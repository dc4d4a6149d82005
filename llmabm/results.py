"""The tables that a model's ``analyse`` is given."""

import contextlib
import dataclasses
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from llmabm.errors import InputError
from llmabm.llm.inputs import reading_name, reading_on_record
from llmabm.llm.store import CallStore


@dataclass(frozen=True)
class Results:
    """The tables of a run or sweep. Each has a ``run`` column.

    Attributes:
        parameters: The values that all runs share.
        varied: The columns of ``runs`` that hold the other settings.
        runs: A row a run, with its summary.
        model: A row a step.
        agents: A row an agent and step.
        inputs: What was read from files. Use ``loaded``.
        values: The values that each setting was varied over.
        tables: The ``tables`` of the model's DataCollector, and those that llmabm keeps for it.
        model_class: The ``LLMModel`` that was run.
        calls_file: The folder's ``calls.sqlite``, if there is a folder.
    """

    parameters: dict[str, Any]
    varied: tuple[str, ...]
    runs: pd.DataFrame
    model: pd.DataFrame
    agents: pd.DataFrame
    inputs: dict[tuple[str, str], Any] = field(default_factory=dict, repr=False)
    values: dict[str, list[Any]] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    model_class: Any = field(default=None, repr=False)
    calls_file: Path | None = field(default=None, repr=False)

    @classmethod
    def of(cls, model: Any) -> "Results":
        """The tables of a live model so far, so that ``summary`` can share code with ``analyse``.

        Args:
            model: An ``LLMModel`` with a ``datacollector``.

        Returns:
            What its report would be given, less its summary and inputs.
        """
        rows = model.table("model").assign(run=0), model.table("agents").assign(run=0)
        tables = {name: model.table(name).assign(run=0) for name in model.datacollector.tables}
        runs = pd.DataFrame({"run": [0], "seed": model.seed})
        return cls(dict(model.params), (), runs, *rows, tables=tables, model_class=type(model))

    def loaded(self, path: str, reader: Callable[..., Any], *args: Any) -> Any:
        """What the run read from a file.

        Args:
            path: As given to ``LLMModel.load``.
            reader: Likewise.
            *args: Likewise.

        Returns:
            What that call gave.
        """
        readings = [reading for file, reading in self.inputs if file == str(path)]
        if (reading := reading_on_record(reading_name(reader, args), readings)) not in readings:
            raise InputError(f"No run loaded {path} with this reader and these arguments.")
        return self.inputs[str(path), reading]

    def split(self, names: Iterable[str]) -> Iterator[tuple[dict[str, Any], "Results"]]:
        """Part the runs by some of their settings.

        Args:
            names: Settings. Those that were not varied are ignored.

        Yields:
            Each combination of their values, with its runs. In a part, they count as shared.
        """
        wanted = set(names)
        by = [name for name in self.varied if name in wanted]
        if not by:
            yield {}, self
            return
        for part in self._parts(runs for _, runs in self.runs.groupby(by, sort=False, dropna=False)):
            (first,) = part.runs[by].head(1).to_dict("records")
            values = {str(name): None if pd.isna(value) else value for name, value in first.items()}
            shared = self.parameters | {name: self._as_given(name, value) for name, value in values.items()}
            varied = tuple(name for name in self.varied if name not in by)
            yield values, dataclasses.replace(part, parameters=shared, varied=varied)

    def of_one_setting(self) -> "Results":
        """These runs, for a model's ``estimates`` that would mean nothing over unlike settings.

        Returns:
            The same runs, with every setting among their ``parameters``.

        Raises:
            InputError: They differ in a setting. The message tells the user to limit the claim with ``where``.
        """
        if differing := [name for name in self.varied if self.runs[name].nunique(dropna=False) > 1]:
            raise InputError(f"These runs differ in {differing[0]}. Limit the claim to one of its values with `where`.")
        return next(self.split(self.varied))[1]

    def by_run(self) -> Iterator["Results"]:
        """Each run by itself, in order."""
        return self._parts(self.runs.iloc[[place]] for place in range(len(self.runs)))

    def _parts(self, groups: Iterable[pd.DataFrame]) -> Iterator["Results"]:
        model, agents = _rows_by_run(self.model), _rows_by_run(self.agents)
        tables = {name: _rows_by_run(table) for name, table in self.tables.items()}
        for runs in groups:
            own = {name: rows(runs) for name, rows in tables.items()}
            yield dataclasses.replace(self, runs=runs, model=model(runs), agents=agents(runs), tables=own)

    def _as_given(self, name: str, cell: Any) -> Any:
        """A table holds a list or dictionary as JSON text."""
        structured = [value for value in self.values.get(name, []) if isinstance(value, list | dict)]
        return next((value for value in structured if json.dumps(value, ensure_ascii=False) == cell), cell)


def _rows_by_run(table: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Finds some runs' rows without reading the whole table again, which would make a sweep's report quadratic."""
    places, none = table.groupby("run").indices, np.empty(0, dtype=int)
    return lambda runs: table.take(np.sort(np.concatenate([places.get(run, none) for run in runs["run"]])))


def at_last_step(rows: pd.DataFrame) -> pd.DataFrame:
    """Each run's rows of its own last step."""
    return rows[rows["step"] == rows.groupby("run")["step"].transform("max")]


def setting_values(vary: Mapping[str, list[Any]], conditions: Mapping[str, Mapping[str, Any]]) -> dict[str, list[Any]]:
    """The values of each varied setting, and of each that the named conditions set."""
    names = next(iter(conditions.values()), {})
    each = {name: {json.dumps(own[name]): own[name] for own in conditions.values()} for name in names}
    return {**vary, **{name: list(values.values()) for name, values in each.items()}}


def numeric(table: pd.DataFrame, but: set[str]) -> list[str]:
    """The columns of numbers, or of true and false. A whole number may be too large to count as one."""
    kinds = {"integer", "floating", "mixed-integer-float", "boolean", "empty"}
    names = [name for name in table.columns if name not in but and pd.api.types.infer_dtype(table[name]) in kinds]
    return [name for name in names if table[name].dtype != object or (table[name].dropna().abs() < 1e308).all()]


def calls_of(results: Results) -> contextlib.closing[CallStore]:
    """The runs' call store, which is empty where there is no folder."""
    return contextlib.closing(CallStore(results.calls_file, read_only=results.calls_file is not None))


def describe(values: dict[str, Any], longest: int = 60) -> str:
    """Settings as a short label. An LLM from the hub goes by its last name, and the home folder by ``~``.

    Args:
        values: Settings by name.
        longest: The most characters of one value. A longer one loses its middle.

    Returns:
        The label.

    >>> describe({"n": 11, "bias": 0.50})
    'n=11, bias=0.5'
    """
    parts, home = [], f"{Path.home()}{os.sep}"
    for name, value in values.items():
        text = f"{value:g}" if isinstance(value, float) else re.sub(r"hf:[\w-]+/", "", str(value))
        text = text.replace(home, "~" + os.sep) if len(home) > 2 else text
        parts.append(f"{name}={text if len(text) <= longest else f'{text[: longest // 2]}...{text[-longest // 2 :]}'}")
    return ", ".join(parts)
