"""What a model's ``analyse`` is given, and what it hands back for the report."""

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from llmabm.llm.inputs import reading_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Results:
    """The tables of a run or sweep. Each has a ``run`` column.

    ``parameters`` are the values that all runs share, and ``varied`` names the columns of ``runs`` that
    hold the rest. ``runs`` has a row a run, ``model`` a row a step, and ``agents`` a row an agent and step.
    """

    parameters: dict[str, Any]
    varied: tuple[str, ...]
    runs: pd.DataFrame
    model: pd.DataFrame
    agents: pd.DataFrame
    inputs: dict[tuple[str, str], Any] = field(default_factory=dict, repr=False)
    values: dict[str, list[Any]] = field(default_factory=dict)
    """The values that each setting was varied over."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    """The ``tables`` of the model's DataCollector."""

    def loaded(self, path: str, reader: Callable[..., Any], *args: Any) -> Any:
        """What ``LLMModel.load`` gave for these arguments."""
        return self.inputs[path, reading_name(reader, args)]

    def split(self, names: Iterable[str]) -> Iterator[tuple[dict[str, Any], "Results"]]:
        """One part for each combination of those ``names`` that vary. In a part, they count as shared."""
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

    def by_run(self) -> Iterator["Results"]:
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


@dataclass(frozen=True)
class Plot:
    """A matplotlib figure for the report. It is also saved as ``figures/<name>.svg``."""

    name: str
    figure: "Figure"
    caption: str = ""


@dataclass(frozen=True)
class Findings:
    """``statements`` and ``table`` are printed and shown in the report. ``values`` join ``summary.json``.

    ``methods`` is a sentence or two about the model, which open the report's methods paragraph.
    ``more_tables`` and ``transcripts``, which are lists of (speaker, words), follow the figures under their titles.
    """

    statements: list[str] = field(default_factory=list)
    table: pd.DataFrame | None = None
    plots: list[Plot] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    methods: str = ""
    more_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    transcripts: dict[str, list[tuple[str, str]]] = field(default_factory=dict)


def describe(values: dict[str, Any], longest: int = 60) -> str:
    """Settings as a short label, such as "n=11, bias=0.5". A hub model goes by its last name."""
    parts = []
    for name, value in values.items():
        text = f"{value:g}" if isinstance(value, float) else re.sub(r"hf:[\w-]+/", "", str(value))
        parts.append(f"{name}={text if len(text) <= longest else f'{text[: longest // 2]}...{text[-longest // 2 :]}'}")
    return ", ".join(parts)
