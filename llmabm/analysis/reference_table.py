"""A table of observed paths: reading it, and finding the rows that belong to a setting."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm.errors import InputError, counted
from llmabm.tables import MISSING, column_name, identifier, numbers, read_table, row_error

READING = "reference data"
"""The name under which a folder keeps its model's ``reference_data``."""
STEPS = "day", "week", "month", "year", "round", "period", "tick", "time"
RUNS = "run", "run_id", "runid", "replicate", "replication", "seed"
_WORDS = {True: {"true", "yes", "1"}, False: {"false", "no", "0"}, None: {"none", *MISSING}}


def read_reference(path: Path, *outcomes: str) -> dict[str, Any]:
    """The whole table as JSON, so that a folder can keep it. Its cells are still text."""
    table = read_table(path, ["step", *map(column_name, outcomes)], dict.fromkeys(STEPS, "step"))
    numbers(table, "step")
    return {"name": path.name, "lines": table.index.tolist(), "cells": table.to_dict("list"), "attrs": table.attrs}


class Reference:
    """``kept`` is from ``read_reference``. A column is a setting if it has the name of one of ``settings``."""

    def __init__(self, kept: Mapping[str, Any], settings: Collection[str], reporters: Collection[str]) -> None:
        self.name: str = kept["name"]
        self.table = table = pd.DataFrame(kept["cells"], index=kept["lines"], dtype=str)
        table.attrs = {**kept["attrs"], "path": self.name}
        self.clock = column_name(table.attrs["headers"]["step"])
        """What the table calls its steps, such as "day"."""
        self.settings = {
            name: column_name(name) for name in settings if column_name(name) in table.columns.drop("step")
        }
        self._run = next((name for name in RUNS if name in table and name not in self.settings.values()), None)
        known = {"step", self._run, *self.settings.values(), *map(column_name, reporters)}
        self._others = [name for name in table.columns if name not in known]
        self._steps = numbers(table, "step")
        self._runs = self._labels(self._run) if self._run else pd.Series("", table.index)

    def rows_of(self, setting: Mapping[str, Any], values: Mapping[str, Sequence[Any]]) -> "pd.Index[int]":
        """The lines that have this setting's values. ``values`` has those of each varied setting."""
        is_match = pd.Series(True, self.table.index)
        for name, column in self.settings.items():
            cells = self.table[column]
            own = [cell for cell in cells.unique() if _means(cell, setting[name], values.get(name, ()))]
            is_match &= cells.isin(own)
        return self.table.index[is_match]

    def paths(self, outcome: str, lines: "pd.Index[int]") -> tuple[pd.DataFrame, list[str]]:
        """A row a run and a column a step, and what a reader should know of how those lines were read."""
        values = numbers(self.table, column_name(outcome), allow_missing=True)
        rows = pd.DataFrame({"run": self._runs, "step": self._steps, "value": values}).loc[lines]
        notes = [
            f"{self.name} has runs with different {name}, which is not a setting of this model. They are pooled."
            for name in self._groupings(lines)
        ]
        if (repeated := rows.duplicated(["run", "step"])).any():
            if self._run or set(self._others) - {column_name(outcome)}:
                raise self._repeat(rows, repeated.idxmax())
            notes.append(f"{self.name} has several rows for a {self.clock} and no column 'run'. They are averaged.")
        return rows.groupby(["run", "step"])["value"].mean().unstack().dropna(how="all"), notes

    def describe(self, lines: "pd.Index[int]") -> str:
        """The settings of some lines, as the table spells them."""
        found = self.table.loc[lines, list(self.settings.values())].drop_duplicates().to_dict("records")
        shown = [", ".join(f"{name}={cell[:40]!r}" for name, cell in each.items()) for each in found[:6]]
        return "; ".join(shown) + (f"; and {counted(len(found) - 6, 'other')}" if len(found) > 6 else "")

    def _labels(self, column: str) -> "pd.Series[str]":
        cells = self.table[column]
        if (is_blank := cells.str.lower().isin(MISSING)).any():
            raise row_error(self.table, is_blank.idxmax(), f"it has no {column}. Fill it in on every row.")
        return cells.map({cell: column_name(identifier(cell)) for cell in cells.unique()})

    def _groupings(self, lines: "pd.Index[int]") -> list[str]:
        """The other columns that put several runs together, as a condition under another name would."""
        table, runs = self.table.loc[lines], self._runs[lines]
        grouping = (name for name in self._others if 1 < table[name].nunique() < runs.nunique())
        return [name for name in grouping if table[name].groupby(runs).nunique().max() == 1]

    def _repeat(self, rows: pd.DataFrame, line: Any) -> InputError:
        earlier = rows.index[(rows["run"] == rows["run"][line]) & (rows["step"] == rows["step"][line])][0]
        differing = [name for name in self._others if self.table[name][line] != self.table[name][earlier]]
        advice = (
            f"They differ in {', '.join(differing[:6])}. Name a column of runs 'run', and a column of settings as the "
            "model does. Average any rows of single people first."
        )
        same = f"{self._run} and {self.clock}" if self._run else self.clock
        advice = advice if differing else "If they are of different runs, tell them apart in a column 'run'."
        return row_error(self.table, line, f"it has the same {same} as line {earlier}. {advice}")


def _means(cell: str, value: Any, all_values: Sequence[Any]) -> bool:
    """Whether a cell spells this value. One that could spell two of a setting's values must be exact."""
    if not _spells(cell, value):
        return False
    return cell == str(value) or not any(_spells(cell, other) for other in all_values if other != value)


def _spells(cell: str, value: Any) -> bool:
    """
    >>> _spells("Own health", "own_health"), _spells("1,50", 1.5), _spells("TRUE", True), _spells("", None)
    (True, True, True, True)
    """
    if value is None or isinstance(value, bool):
        return identifier(cell).lower() in _WORDS[value]
    if isinstance(value, str):
        return column_name(cell) == column_name(value)
    try:
        if isinstance(value, list | dict):
            return bool(json.loads(cell) == value)
        could_mark_thousands = len(cell.partition(",")[2]) == 3 and not cell.startswith("0")
        number = float(cell if could_mark_thousands else cell.replace(",", ".").replace("\u2212", "-"))
    except (ValueError, RecursionError):
        return False
    return math.isclose(number, value)
