"""The default report, which any model gets. This module has its reporters, and gathers the other parts."""

import math
from typing import Any

import pandas as pd

from llmabm.analysis.activity_report import activity
from llmabm.analysis.agents_report import agents_outcomes
from llmabm.analysis.findings import Findings, Plot
from llmabm.analysis.rulings_report import rulings_and_agreements
from llmabm.analysis.run_means import draw_curve, means_over_runs
from llmabm.plotting import COLORS, dot_plot, legend_below, new_axes
from llmabm.results import Results, describe, numeric

MOST_REPORTERS, MOST_FIGURES, MOST_CONDITIONS = 8, 64, 20


def analyse(results: Results) -> Findings:
    conditions = _conditions(results)
    shown = conditions[conditions.cat.codes < MOST_CONDITIONS].cat.remove_unused_categories()
    found = _main_table(results, conditions) + _reporters(results, conditions, shown)
    if len(shown) < len(conditions):
        found += Findings([f"The table of results has every condition. Later tables have the first {MOST_CONDITIONS}."])
    return found + agents_outcomes(results, shown) + rulings_and_agreements(results, shown) + activity(results, shown)


def _conditions(results: Results) -> "pd.Series[Any]":
    """Each run's condition as a label, by the run's number. A setting that follows from the others is left out."""
    runs, names = results.runs.set_index("run"), list[str]()
    numbers = pd.Series(0, runs.index)
    for name in results.varied:
        if (finer := runs.groupby([*names, name], sort=False, dropna=False).ngroup()).max() > numbers.max():
            names, numbers = [*names, name], finer
    settings = runs[names].astype(object).where(runs[names].notna(), None).to_numpy()
    labels = [describe(dict(zip(names, each, strict=True))).removeprefix("condition=") for each in settings]
    if len(set(labels)) <= numbers.max():  # Long values can look alike once they are shortened.
        labels = [f"{number + 1}. {label}" for number, label in zip(numbers, labels, strict=True)]
    return pd.Series(pd.Categorical(labels, list(dict.fromkeys(labels))), runs.index, name="condition")


def _main_table(results: Results, conditions: "pd.Series[Any]") -> Findings:
    runs, statements = results.runs.set_index("run"), []
    table = runs.loc[~conditions.duplicated(), list(results.varied)].to_dict("list")
    table["runs"] = conditions.value_counts(sort=False).tolist()
    for name in numeric(runs, {"seed", *results.varied}):
        numbers = runs[name].astype(float).groupby(conditions, observed=True)
        table[name] = numbers.mean().tolist()
        if conditions.duplicated().any():
            table[f"{name} sem"] = numbers.sem().tolist()
        if gaps := runs[name].isna().sum():
            table[f"{name} runs"] = numbers.count().tolist()
            statements.append(f"{name} has no value in {gaps} of {len(runs)} runs. Its means are over the others.")
    if any(f"{name} sem" in table for name in runs):
        statements.append("Each result is a mean over runs, and sem is the standard error of that mean.")
    return Findings(statements, pd.DataFrame(table))


def _reporters(results: Results, conditions: "pd.Series[Any]", shown: "pd.Series[Any]") -> Findings:
    """A curve for each reporter that has values at several steps. Other results are set side by side by condition."""
    runs, steps = results.runs, results.model
    curves = [name for name in numeric(steps, {"run", "step"}) if steps["step"][steps[name].notna()].nunique() > 1]
    ends = {
        name: means_over_runs(runs[name], runs["run"], runs["run"].map(shown))
        for name in numeric(runs, {"run", "seed", *results.varied})
    }
    compared = [name for name in ends if name not in curves and runs[name].notna().any() and shown.nunique() > 1]
    names, has_intervals = [*curves, *compared], conditions.duplicated().any()
    what = ": the mean over runs, with its 95% interval." if has_intervals else "."
    plots = []
    for name in names[:MOST_REPORTERS]:
        if name in curves:
            plots += _by_step(steps, name, conditions, MOST_FIGURES // len(curves[:MOST_REPORTERS]), what)
        else:
            figure = dot_plot({name: {label: {"": each} for label, each in ends[name].items()}})
            plots.append(Plot(name, figure, f"{name} by condition{what}"))
    left_out = ", ".join(names[MOST_REPORTERS:])
    found = Findings([f"These reporters have no figure: {left_out}."] if left_out else [], plots=plots)
    rows = [
        {**({"condition": label} if label else {}), "result": name, "mean (95% interval)": each, "runs": each.n}
        for name, own in ends.items()
        for label, each in own.items()
    ]
    return found + Findings.of_rows("means", rows, "Means over runs") if has_intervals else found


def _by_step(steps: pd.DataFrame, name: str, conditions: "pd.Series[Any]", most_figures: int, what: str) -> list[Plot]:
    """As many figures as give each condition a colour of its own, all on one scale."""
    labels = list(conditions.cat.categories[: len(COLORS) * most_figures])
    steps = steps[["run", "step", name]]
    of_rows, have_one_end = steps["run"].map(conditions), steps.groupby("run")["step"].max().nunique() == 1
    plots, size = [], math.ceil(len(labels) / math.ceil(len(labels) / len(COLORS)))
    for first in range(0, len(labels), size):
        figure, axes = new_axes("step", name)
        for index, label in enumerate(page := labels[first : first + size]):
            draw_curve(axes, steps[of_rows == label], name, label, index)
        legend_below(figure)
        caption = f"{name} by step{what}" + ("" if have_one_end else " A run counts only until it ends.")
        if size < conditions.nunique():
            caption += f" Conditions {first + 1} to {first + len(page)} of {conditions.nunique():,}."
        plots.append(Plot(name, figure, caption))
    lows, highs = zip(*(plot.figure.axes[0].get_ylim() for plot in plots), strict=True)
    for plot in plots:
        plot.figure.axes[0].set_ylim(min(lows), max(highs))
    return plots
