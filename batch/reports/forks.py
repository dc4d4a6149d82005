"""A fork's findings: the branch beside its parent."""

import dataclasses
import itertools
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from llmabm import Findings, Plot, Results
from llmabm.analysis.overview import numeric
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.folders.tables import plain
from llmabm.batch.plans.forks import Fork, what_changed
from llmabm.batch.reports.effects import outcomes_of, sweep_effects
from llmabm.plotting import GREY, color, legend_below, new_axes
from llmabm.results import describe

BRANCH = "branch"
MOST_REPORTERS, MOST_FIGURES = 4, 16


def tables_for_a_fork(parent: RunFolder) -> dict[str, Any]:
    model = parent.model if "run" in parent.model else parent.model.assign(run=0)
    tables = {"model": model[numeric(model, set())], "results": parent.results}
    return {name: plain(table.to_dict("list")) for name, table in tables.items()}


def with_parent(runs: pd.DataFrame, parent: dict[str, Any]) -> pd.DataFrame:
    both = [pd.DataFrame(parent["results"]).assign(**{BRANCH: "parent"}), runs.assign(**{BRANCH: "fork"})]
    return pd.concat(both, ignore_index=True)


def fork_findings(results: Results, parent: dict[str, Any], fork: Fork, vary: dict[str, list[Any]]) -> Findings:
    """The study's own analysis is not used, since it takes each setting to hold throughout."""
    before, runs = pd.DataFrame(parent["model"]), with_parent(results.runs, parent)
    reporters = [name for name in numeric(results.model, {"run", "step"}) if name in before]
    moving = [name for name in reporters if pd.concat([before[name], results.model[name]]).nunique() > 1]
    cells = list(results.split(results.varied))
    figures = itertools.product((moving or reporters)[:MOST_REPORTERS], cells)
    plots = [
        _together(name, values, cell, before, fork.step)
        for name, (values, cell) in itertools.islice(figures, MOST_FIGURES)
    ]
    outcomes = outcomes_of(runs, [BRANCH, *results.varied]) or numeric(runs, {"run", "seed", *results.varied})
    means = runs.groupby([*vary, BRANCH], sort=False, dropna=False)[outcomes].mean().reset_index()
    if vary:
        means = pd.concat(part for _, part in means.groupby(list(vary), sort=False, dropna=False))
    effects = sweep_effects(runs, {BRANCH: ["parent", "fork"]} | vary, [BRANCH, *results.varied], only=BRANCH)
    statements = [what_changed(fork.record())]
    averaged = f", averaged over {' and '.join(vary)}" if vary else ""
    statements += [
        f"{row['outcome']} at the end, fork less parent{averaged}: {row['effect (95% interval)']}."
        for table in effects.more_tables.values()
        for row in table.to_dict("records")
        if " × " not in row["contrast"]
    ]
    if len(results.runs["seed"].unique()) < 2:
        statements.append("One seed shows what can happen, and has no interval. Fork a sweep of several runs for that.")
    return dataclasses.replace(effects, statements=statements, table=means, plots=plots + effects.plots)


def _together(name: str, values: dict[str, Any], cell: Results, parent: pd.DataFrame, step: int) -> Plot:
    figure, axes = new_axes("step", name, describe(values))
    own = {"parent": parent[parent["run"].isin(cell.runs["run"])], "fork": cell.model[cell.model["step"] >= step]}
    for index, (label, table) in enumerate(own.items()):
        by_step = table[name].astype(float).groupby(table["step"])
        mean, error = by_step.mean(), by_step.sem()
        axes.plot(mean.index, mean, "o--" if index else "o-", markersize=3, color=color(index), label=label)
        axes.fill_between(mean.index, mean - error, mean + error, color=color(index), alpha=0.15, linewidth=0)
    axes.axvline(step, color=GREY, linewidth=1, linestyle=":")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure)
    spread = ": mean over runs, with one standard error" if len(cell.runs) > 1 else ""
    return Plot(name, figure, f"{name} in the parent and the fork, which are one run up to the dotted line{spread}.")
