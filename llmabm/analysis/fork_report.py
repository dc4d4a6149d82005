"""A fork's findings: the branch beside its parent."""

import itertools
from typing import Any

import pandas as pd

from llmabm.analysis.effects_report import outcomes_of, sweep_effects
from llmabm.analysis.findings import Findings, Plot
from llmabm.analysis.run_means import draw_curve
from llmabm.plotting import GREY, legend_below, new_axes
from llmabm.results import Results, describe, numeric

BRANCH = "branch"
MOST_REPORTERS, MOST_FIGURES = 4, 16


def with_parent(runs: pd.DataFrame, parent: dict[str, Any]) -> pd.DataFrame:
    both = [pd.DataFrame(parent["results"]).assign(**{BRANCH: "parent"}), runs.assign(**{BRANCH: "fork"})]
    return pd.concat(both, ignore_index=True)


def fork_findings(results: Results, parent: dict[str, Any], step: int, vary: dict[str, list[Any]]) -> Findings:
    """The study's own analysis is not used, since it takes each setting to hold throughout."""
    before, runs = pd.DataFrame(parent["model"]), with_parent(results.runs, parent)
    reporters = [name for name in numeric(results.model, {"run", "step"}) if name in before]
    moving = [name for name in reporters if pd.concat([before[name], results.model[name]]).nunique() > 1]
    cells = list(results.split(results.varied))
    figures = itertools.product((moving or reporters)[:MOST_REPORTERS], cells)
    plots = [
        _together(name, values, cell, before, step) for name, (values, cell) in itertools.islice(figures, MOST_FIGURES)
    ]
    outcomes = outcomes_of(runs, [BRANCH, *results.varied]) or numeric(runs, {"run", "seed", *results.varied})
    means = runs.groupby([*vary, BRANCH], sort=False, dropna=False)[outcomes].mean().reset_index()
    if vary:
        means = pd.concat(part for _, part in means.groupby(list(vary), sort=False, dropna=False))
    effects = sweep_effects(runs, {BRANCH: ["parent", "fork"]} | vary, [BRANCH, *results.varied], "Effects", BRANCH)
    averaged = f", averaged over {' and '.join(vary)}" if vary else ""
    statements = [
        f"{row['outcome']} at the end, fork less parent{averaged}: {row['effect (95% interval)']}."
        for table in effects.more_tables.values()
        for row in table.to_dict("records")
        if " × " not in row["contrast"]
    ]
    if len(results.runs["seed"].unique()) < 2:
        statements.append("One seed shows what can happen, and has no interval. Fork a sweep of several runs for that.")
    return Findings(statements, means, plots) + effects


def _together(name: str, values: dict[str, Any], cell: Results, parent: pd.DataFrame, step: int) -> Plot:
    figure, axes = new_axes("step", name, describe(values))
    draw_curve(axes, parent[parent["run"].isin(cell.runs["run"])], name, "parent", 0)
    draw_curve(axes, cell.model[cell.model["step"] >= step], name, "fork", 1, "--")
    axes.axvline(step, color=GREY, linewidth=1, linestyle=":")
    legend_below(figure)
    spread = ": the mean over runs, with its 95% interval" if len(cell.runs) > 1 else ""
    return Plot(name, figure, f"{name} in the parent and the fork, which are one run up to the dotted line{spread}.")
