"""Setting each setting's mean path beside the observed one."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from llmabm.analysis.distances import Floats, at_size, between_halves, column_means, from_flat_line, mean_distance
from llmabm.analysis.reference_table import Reference
from llmabm.errors import InputError, counted
from llmabm.intervals import Estimate
from llmabm.results import Results
from llmabm.tables import column_name


@dataclass(frozen=True)
class Validation:
    """One setting's runs beside observed paths. A number that cannot be had is NaN, and ``notes`` says why.

    Attributes:
        outcome: The reporter that was compared.
        setting: The values of the varied settings.
        estimate: The mean absolute difference between the two mean paths, with its interval over runs.
        flat: The same for a flat line at the median of the observed mean path.
        halves: The same between random halves of the observed runs, if there are several.
        this_size: What as many new observed runs as were simulated would show, on average.
        simulated: The values that were compared, with a row a run and a column a step.
        observed: Likewise.
        notes: What was left out, and anything else that bears on the numbers.
    """

    outcome: str
    setting: dict[str, Any]
    estimate: Estimate = field(default=Estimate(math.nan, n=0))
    flat: float = math.nan
    halves: float = math.nan
    this_size: float = math.nan
    simulated: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False, compare=False)
    observed: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False, compare=False)
    notes: list[str] = field(default_factory=list)

    @property
    def error(self) -> float:
        """The estimate's value."""
        return self.estimate.value

    @property
    def ci(self) -> tuple[float, float]:
        """Its 95% interval."""
        return self.estimate.ci

    def as_dict(self) -> dict[str, Any]:
        """What ``llmabm validate --json`` prints."""
        names = "setting", "outcome", "error", "ci", "flat", "halves", "this_size"
        sizes = {"steps": self.simulated.shape[1], "runs": len(self.simulated), "observed_runs": len(self.observed)}
        return {name: getattr(self, name) for name in names} | sizes | {"notes": self.notes}


def reference_for(results: Results, kept: dict[str, Any]) -> Reference:
    """A column that names both a parameter and a reporter that moves, such as ``infected``, is the reporter."""
    model = results.model
    shared = [name for name in results.parameters if name not in ("seed", "llm", *results.varied)]
    moving = [name for name in shared if name in model and model[name].astype(str).nunique() > 1]
    names = [*results.varied, *(name for name in shared if name not in moving)]
    return Reference(kept, names, list(model.columns))


def validations(results: Results, reference: Reference, outcome: str, hold_last: bool = False) -> list[Validation]:
    """An entry for each setting. ``outcome`` is a column of ``results.model``."""
    if outcome in reference.settings:
        raise InputError(f"{outcome} is a setting of these runs, so it cannot also be the outcome.")
    found, used = [], set[int]()
    yardsticks: dict[bytes, float] = {}
    for setting, part in results.split(results.varied):
        lines = reference.rows_of(part.parameters, results.values)
        used.update(lines)
        if not len(lines):
            note = f"No row of {reference.name} has these settings, so nothing is compared."
            found.append(Validation(outcome, setting, notes=[note]))
            continue
        observed, notes = reference.paths(outcome, lines)
        own = _compared(Validation(outcome, setting), _paths(part, outcome, reference), observed, hold_last)
        if len(own.observed) > 1:
            rows = own.observed.to_numpy()
            if (key := repr(rows.shape).encode() + rows.tobytes()) not in yardsticks:  # Settings may share their rows.
                yardsticks[key] = between_halves(rows, _between_means)[0]
            own = replace(
                own, halves=yardsticks[key], this_size=at_size(yardsticks[key], len(rows), len(own.simulated))
            )
        found.append(replace(own, notes=[*notes, *own.notes]))
    common = list(_unmatched(results, reference, used))
    return [replace(each, notes=[*each.notes, *common]) for each in found]


def _unmatched(results: Results, reference: Reference, used: set[int]) -> Iterator[str]:
    """A setting that follows from one that the table names, as a condition's own do, is not missed."""
    named, runs = [name for name in results.varied if name in reference.settings], results.runs.astype(str)
    cells = runs.groupby(named).ngroups if named else 1
    if unnamed := [
        name for name in results.varied if name not in named and runs.groupby([*named, name]).ngroups > cells
    ]:
        yield f"{reference.name} has no column {' or '.join(unnamed)}, so its rows count for each value of that."
    if len(unused := reference.table.index.difference(sorted(used))):
        yield f"No run has the settings of these rows of {reference.name}: {reference.describe(unused)}."


def _paths(results: Results, outcome: str, reference: Reference) -> pd.DataFrame:
    """Where the table counts in years and the model reports its ``year``, that is what they are matched on."""
    model = results.model
    clock = next((name for name in model.columns if column_name(name) == reference.clock), "step")
    steps = pd.to_numeric(model[clock], errors="coerce").astype(float)
    rows = pd.DataFrame({"run": model["run"], "step": steps, "value": model[outcome].astype(float)})
    if steps.isna().any() or rows.duplicated(["run", "step"]).any():
        raise InputError(
            f"The model's {clock} is not a number of its own at each step. Give {reference.name} a column 'step'."
        )
    paths = rows.pivot(index="run", columns="step", values="value")
    return paths.where(np.isfinite(paths)).dropna(how="all")


def _compared(blank: Validation, simulated: pd.DataFrame, observed: pd.DataFrame, hold_last: bool) -> Validation:
    simulated, observed = (each.dropna(axis=1, how="all") for each in (simulated, observed))
    if not len(steps := simulated.columns.intersection(observed.columns).sort_values()):
        has = f"the runs have {_span(simulated.columns)}, and the data {_span(observed.columns)}"
        return replace(blank, notes=[f"No step has a value of {blank.outcome} on both sides: {has}."])
    if hold_last:
        simulated, observed = _held(simulated), _held(observed)
    notes = [*_left_out("simulated", simulated, steps), *_left_out("observed", observed, steps)]
    if _ended_early(simulated, steps) or _ended_early(observed, steps):
        notes.append(
            "A mean is over the runs that are still going. If each run keeps its last value, as with --hold-last, "
            f"the error is {_error(_held(simulated)[steps], _held(observed)[steps])}."
        )
    simulated, observed = (each[steps].dropna(how="all") for each in (simulated, observed))
    error, flat = _error(simulated, observed), float(from_flat_line(observed.mean()).mean())
    if math.isnan(error.low):
        reason = "the runs all agree" if (error.n or 0) > 1 else "a step has only one run"
        notes.append(f"There is no interval, since {reason}.")
    return replace(blank, estimate=error, flat=flat, simulated=simulated, observed=observed, notes=notes)


def _held(paths: pd.DataFrame) -> pd.DataFrame:
    """Each run keeps its last value for as long as the longest goes on. Gaps within a run stay."""
    return paths.fillna(paths.ffill(axis=1).where(paths.bfill(axis=1).isna()))


def _error(simulated: pd.DataFrame, observed: pd.DataFrame) -> Estimate:
    return mean_distance(column_means(simulated) - observed.mean().to_numpy(), units=int(simulated.count().min()))


def _between_means(first: Floats, second: Floats) -> float:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A half may lack a step.
        return float(np.nanmean(np.abs(np.nanmean(first, axis=0) - np.nanmean(second, axis=0))))


def _left_out(side: str, paths: pd.DataFrame, steps: "pd.Index[Any]") -> Iterator[str]:
    if len(alone := paths.columns.difference(steps)):
        yield f"Only the {side} runs have {_span(alone)}, which {'is' if len(alone) == 1 else 'are'} left out."
    if ended := _ended_early(paths, steps):
        yield f"Of {counted(len(paths), f'{side} run')}, {ended} ended before step {steps[-1]:g}."
    if gaps := int((paths.isna() & paths.bfill(axis=1).notna())[steps].to_numpy().sum()):
        yield f"The {side} runs lack {counted(gaps, 'value')} before their ends. Each mean is over the other runs."


def _ended_early(paths: pd.DataFrame, steps: "pd.Index[Any]") -> int:
    return int(paths.bfill(axis=1)[steps[-1]].isna().sum())


def _span(steps: "pd.Index[Any]") -> str:
    if len(steps) < 2:
        return f"step {steps[0]:g}" if len(steps) else "none"
    return f"{len(steps):,} steps between {steps.min():g} and {steps.max():g}"
