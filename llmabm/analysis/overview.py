"""The findings for a model that has no ``analyse`` of its own: the mean of everything it reports."""

import math
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from llmabm.analysis.findings import Findings, Plot
from llmabm.plotting import COLORS, color, legend_below, new_axes
from llmabm.results import Results, describe

MOST_REPORTERS, MOST_FIGURES = 8, 64


def analyse(results: Results) -> Findings:
    cells = list(results.split(results.varied))
    measures = numeric(results.runs, {"run", "seed", *results.varied})
    gaps = {name: int(results.runs[name].isna().sum()) for name in measures}
    statements = [
        f"{name} has no value in {count} of {len(results.runs)} runs. Its means are over the others."
        for name, count in gaps.items()
        if count
    ]
    rows = []
    for values, cell in cells:
        row = values | {"runs": len(cell.runs)}
        for name in measures:
            numbers = cell.runs[name].astype(float)
            row[name] = numbers.mean()
            if len(cell.runs) > 1:
                row[f"{name} sem"] = numbers.sem()
            if gaps[name]:
                row[f"{name} runs"] = numbers.count()
        rows.append(row)

    reporters = numeric(results.model, {"run", "step"})
    if left_out := reporters[MOST_REPORTERS:]:
        statements.append(f"These reporters are in model.csv, and have no figure: {', '.join(left_out)}.")
    reporters = reporters[:MOST_REPORTERS]
    drawn = cells[: len(COLORS) * (MOST_FIGURES // max(1, len(reporters)))]
    if reporters and len(drawn) < len(cells):
        statements.append(f"The figures show the first {len(drawn)} of {len(cells)} settings. The table has all.")
    plots = [plot for name in reporters for plot in _by_step(name, drawn, results)]
    return Findings(statements, pd.DataFrame(rows), plots)


def _by_step(name: str, cells: list[tuple[dict[str, Any], Results]], results: Results) -> list[Plot]:
    """As many figures as give each setting a colour of its own, all on one scale."""
    plots, size = [], math.ceil(len(cells) / math.ceil(len(cells) / len(COLORS)))
    for first in range(0, len(cells), size):
        figure, axes = new_axes("step", name)
        for index, (values, cell) in enumerate(page := cells[first : first + size]):
            by_step = cell.model[name].astype(float).groupby(cell.model["step"])
            mean, error = by_step.mean(), by_step.sem()
            axes.plot(mean.index, mean, marker="o", markersize=3, color=color(index), label=describe(values))
            axes.fill_between(mean.index, mean - error, mean + error, color=color(index), alpha=0.15, linewidth=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if results.varied:
            legend_below(figure)
        caption = f"{name} by step" + (": mean over runs, with one standard error." if len(results.runs) > 1 else ".")
        if size < len(cells):
            caption += f" Settings {first + 1} to {first + len(page)}."
        plots.append(Plot(name, figure, caption))
    if len(plots) > 1:
        lows, highs = zip(*(plot.figure.axes[0].get_ylim() for plot in plots), strict=True)
        for plot in plots:
            plot.figure.axes[0].set_ylim(min(lows), max(highs))
    return plots


def numeric(table: pd.DataFrame, but: set[str]) -> list[str]:
    kinds = {"integer", "floating", "mixed-integer-float", "boolean", "empty"}
    return [name for name in table.columns if name not in but and pd.api.types.infer_dtype(table[name]) in kinds]
