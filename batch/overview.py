"""The findings for a model that has no ``analyse`` of its own: the mean of everything it reports."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from llmabm import Findings, Plot, Results
from llmabm.plotting import COLORS, color, legend_below, new_axes
from llmabm.results import describe

MOST_REPORTERS = 8


def overview(results: Results) -> Findings:
    cells = list(results.split(results.varied))
    measures = _numeric(results.runs, {"run", "seed", *results.varied})
    rows = []
    for values, cell in cells:
        row = values | {"runs": len(cell.runs)}
        for name in measures:
            row[name] = cell.runs[name].mean()
            if len(cell.runs) > 1:
                row[f"{name} sem"] = cell.runs[name].sem()
        rows.append(row)

    plots = []
    for name in _numeric(results.model, {"run", "step"})[:MOST_REPORTERS]:
        figure, axes = new_axes("step", name)
        for index, (values, cell) in enumerate(cells[: len(COLORS)]):
            by_step = cell.model.groupby("step")[name]
            mean, error = by_step.mean(), by_step.sem()
            axes.plot(mean.index, mean, marker="o", markersize=3, color=color(index), label=describe(values))
            axes.fill_between(mean.index, mean - error, mean + error, color=color(index), alpha=0.15, linewidth=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if results.varied:
            legend_below(figure, list(zip(*axes.get_legend_handles_labels(), strict=True)))
        caption = f"{name} by step" + (": mean over runs, with one standard error." if len(results.runs) > 1 else ".")
        if len(cells) > len(COLORS):
            caption += f" The first {len(COLORS)} of {len(cells)} settings are drawn."
        plots.append(Plot(name, figure, caption))
    return Findings(table=pd.DataFrame(rows), plots=plots)


def _numeric(table: pd.DataFrame, but: set[str]) -> list[str]:
    return [name for name in table.select_dtypes(["number", "bool"]).columns if name not in but]
