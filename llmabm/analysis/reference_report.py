"""The part of a report that sets the runs beside observed paths."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from llmabm.analysis.findings import MOST_SETTINGS_DRAWN, Findings, Plot
from llmabm.analysis.reference_table import READING
from llmabm.analysis.validation import Validation, reference_for, validations
from llmabm.errors import InputError
from llmabm.intervals import Estimate, estimate
from llmabm.plotting import GREY, color, draw_path, legend_below, new_grid
from llmabm.results import Results, describe, numeric
from llmabm.tables import column_name

TITLE, MOST_RUNS_DRAWN = "Distance from the reference data", 30
METHOD = (
    "The error is the mean absolute difference between the simulated and the observed mean path, over the steps that "
    "both have. Its 95% interval is by the jackknife over simulated runs, with the lower end lowered by what noise may "
    "have added, and takes the observed path as known. 'flat' is the error of a flat line at that path's median, "
    "'halves' the error between random halves of the observed runs, and 'this size' what as many new observed runs as "
    "were simulated would show."
)


def reference_findings(results: Results) -> Findings:
    """For a model with ``reference_data``. The runs are paid for by now, so a fault in the table is only told."""
    kept = next((data for (_, reading), data in results.inputs.items() if reading == READING), None)
    if kept is None:
        return Findings()
    try:
        reference = reference_for(results, kept)
        reporters = numeric(results.model, {"run", "step", *reference.settings})
        outcomes = [name for name in reporters if column_name(name) in reference.table]
        found = [each for outcome in outcomes for each in validations(results, reference, outcome)]
    except InputError as error:
        return Findings([f"The reference data cannot be compared. {error}"])
    if not found:
        return Findings([f"No column of {reference.name} has a model reporter's name, so nothing is compared."])
    return validation_findings(found, reference.name, TITLE)


def validation_findings(found: Sequence[Validation], source: str, title: str = "") -> Findings:
    """With no ``title``, the table is the main one."""
    values, statements = {"reference": [each.as_dict() for each in found]}, notes_of(found)
    if not (compared := [each for each in found if not math.isnan(each.error)]):
        return Findings(statements, values=values)
    outcomes = dict.fromkeys(each.outcome for each in compared)
    by_outcome = {name: [each for each in compared if each.outcome == name] for name in outcomes}
    statements = [*(_statement(own, source) for own in by_outcome.values()), *statements]
    plots, table = [_plot(own, source) for own in by_outcome.values()], pd.DataFrame(rows_of(found), dtype=object)
    return Findings(statements, None if title else table, plots, values, METHOD, {title: table} if title else {})


def _statement(found: Sequence[Validation], source: str) -> str:
    first, nearer = found[0], sum(each.estimate.side_of(each.flat) < 0 for each in found)
    opening = f"Against {source}, the error in {first.outcome} is"
    if len(found) == 1:
        return f"{opening} {first.estimate}, and a flat line's is {first.flat:.3g}."
    return f"{opening} clearly less than a flat line's in {nearer} of {len(found)} settings."


def rows_of(found: Sequence[Validation]) -> list[dict[str, Any]]:
    rows = []
    for each in found:
        row = {**each.setting, "outcome": each.outcome, "error (95% interval)": str(each.estimate), "flat": each.flat}
        if any(not math.isnan(other.halves) for other in found):
            row |= {"halves": each.halves, "this size": each.this_size}
        rows.append(
            row | {"steps": each.simulated.shape[1], "runs": len(each.simulated), "observed runs": len(each.observed)}
        )
    return rows


def notes_of(found: Sequence[Validation]) -> list[str]:
    """Each note once. One that does not hold for all says which settings or outcomes it is about."""
    about: dict[str, list[Validation]] = {}
    for each in found:
        for note in each.notes:
            about.setdefault(note, []).append(each)
    notes, outcomes, settings = [], {each.outcome for each in found}, {describe(each.setting) for each in found}
    for note, own in about.items():
        parts = []
        for names, every in (
            ([each.outcome for each in own], outcomes),
            ([describe(each.setting) for each in own], settings),
        ):
            if set(names) != every:
                listed = list(dict.fromkeys(names))
                parts.append("; ".join(listed[:3]) + (f"; and {len(listed) - 3} more" if len(listed) > 3 else ""))
        notes.append(f"{', '.join(parts)}: {note}" if parts else note)
    return notes


def _plot(found: Sequence[Validation], source: str) -> Plot:
    outcome, drawn = found[0].outcome, found[:MOST_SETTINGS_DRAWN]
    figure = new_grid([("step", outcome, describe(each.setting, 24).replace(", ", "\n")) for each in drawn])
    for axes in figure.axes[1:]:
        axes.sharey(figure.axes[0])
    for axes, each in zip(figure.axes, drawn, strict=True):
        path: dict[Any, Estimate] = {step: estimate(list(runs.dropna())) for step, runs in each.simulated.items()}
        if len(each.observed) > 1:
            axes.plot(each.observed.head(MOST_RUNS_DRAWN).T, color=GREY, alpha=0.25, linewidth=0.6)
        axes.plot(each.observed.mean(), color="black", marker="o", markersize=2, label="observed")
        axes.axhline(each.observed.mean().median(), color=GREY, linestyle="--", linewidth=1, label="flat line")
        draw_path(axes, path, "simulated", color(0))
    legend_below(figure)
    caption = f"{outcome} beside {source}. A band is the 95% interval over runs, and a faint line is an observed run."
    caption += " The table has more settings." if len(found) > len(drawn) else ""
    return Plot(f"{outcome} against the reference", figure, caption)
