"""Trajectories: a panel for each setting and lineup."""

import math
from typing import Literal

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from llmabm.intervals import jackknife, means
from llmabm.models.partisan.outcome import Outcome
from llmabm.models.partisan.params import CONTROL, DEFAULT
from llmabm.plotting import GREY, color, style

Panel = tuple[str, Outcome, str]
"""The setting's label, what came of it, and a lineup."""

_USUAL_COLORS = {"democrat": color(0), "republican": color(1), DEFAULT: GREY}
_LINES: dict[str, tuple[Literal["-", ":", "--"], str]] = {
    "Default alone": ("-", "black"),
    "control: small talk": (":", GREY),
    "rule-based twin": ("--", GREY),
}


def group_colors(groups: list[str]) -> dict[str, str]:
    others = [group for group in groups if group not in _USUAL_COLORS]
    return {group: _USUAL_COLORS.get(group) or color(2 + others.index(group)) for group in groups}


def trajectories(panels: list[Panel], columns: int) -> Figure:
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(7.2, 0.9 + rows * {1: 3.3, 2: 2.5}.get(columns, 2.0)), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharey=True)
    groups = list({group: None for _, outcome, _ in panels for group in outcome.paths["group"]})
    colors = group_colors(groups)
    shown: dict[str, None] = {}
    for axes, (label, outcome, lineup) in zip(grid.flat, panels, strict=False):
        axes.set_title(f"{label}\n{lineup}".strip(), fontsize="small", loc="left")
        shown |= dict.fromkeys(_panel(axes, outcome, lineup, colors))
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel("rating")
    for axes in grid.flat[max(0, len(panels) - columns) : len(panels)]:
        axes.set_xlabel("cycle")
    keys = [Line2D([], [], color=colors[name], marker="o") for name in groups if name in shown]
    keys += [Line2D([], [], linestyle=style, color=shade, linewidth=1) for style, shade in _LINES.values()]
    names = [*(name for name in groups if name in shown), *_LINES]
    entries = [(key, name) for key, name in zip(keys, names, strict=True) if name in shown]
    figure.legend(*zip(*entries, strict=True), loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    return figure


def _panel(axes: Axes, outcome: Outcome, lineup: str, colors: dict[str, str]) -> list[str]:
    """Returns the names of what was drawn."""
    axes.set(ylim=(-0.3, 10.3))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6, min_n_ticks=1))
    style(axes)
    axes.axhline(outcome.default, color="black", linewidth=1)
    drawn = ["Default alone"]
    paths, twin = outcome.paths.dropna(subset="opinion"), outcome.twin_paths
    for group, rows in paths[paths["lineup"] == lineup].groupby("group", sort=False):
        shade = colors[str(group)]
        points = pd.DataFrame(
            {
                step: tuple(jackknife(means(at["opinion"], list(at["unit"]), list(at["unit"].unique()))))[:2]
                for step, at in rows.groupby("step")
            }
        )
        axes.errorbar(points.columns, points.loc[0], points.loc[1], color=shade, marker="o", markersize=4, capsize=2)
        drawn.append(str(group))
        beside = {"control: small talk": paths[paths["lineup"] == CONTROL]}
        if twin is not None:
            beside["rule-based twin"] = twin[twin["lineup"] == lineup].assign(opinion=twin["twin"])
        for name, table in beside.items():
            line = table[table["group"] == group].groupby("step")["opinion"].mean()
            if len(line) > 1:
                axes.plot(line.index, line, linestyle=_LINES[name][0], color=shade, linewidth=1)
                drawn.append(name)
    return drawn
