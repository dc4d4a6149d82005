"""The curves beside the poll's, and the impression that each domain leaves."""

import typing
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm.intervals import jackknife
from llmabm.interventions import Intervention
from llmabm.models.news import scores
from llmabm.models.news.polls import SHARES
from llmabm.plotting import GREY, color, new_axes, style

COLORS = {name: color(index) for index, name in enumerate(typing.get_args(Intervention))}
MARKERS = dict(zip(COLORS, "osD^", strict=True))


def curves(family: scores.Family, title: str) -> Figure:
    figure = Figure(figsize=(7.2, 6.2), layout="constrained")
    panels = figure.subplots(2, sharex=True)
    first = next(iter(family.values()))
    for axes, share in zip(panels, SHARES, strict=True):
        for name, outcome, prefix in scores.curves(family):
            curve = outcome.curve(prefix + share)
            value, _, low, high = np.array([jackknife(curve[year].to_numpy()) for year in outcome.years]).T
            shade = COLORS.get(name, GREY)
            look: Any = {"linestyle": ":"} if prefix else {"marker": MARKERS[name], "markersize": 3}
            axes.plot(outcome.years, value, color=shade, label=name, linewidth=1.4, **look)
            axes.fill_between(outcome.years, low, high, color=shade, alpha=0.12, linewidth=0)
        if len(real := first.truth(share)):
            pollster = first.figures.query("is_truth")["pollster"].iloc[0]
            axes.plot(real.index, real, color="black", linewidth=2.2, marker="o", markersize=4, label=pollster)
            axes.axhline(real.median(), color="black", linewidth=0.8, linestyle="--", label=scores.FLAT)
        axes.set(ylabel=f"{share}, %", ylim=(0, 100))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5], min_n_ticks=1))
        axes.ticklabel_format(useOffset=False)
        style(axes)
    panels[0].set_title(title, fontsize="medium", loc="left")
    keys = {label: key for axes in panels for key, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure


def domains(rows: list[dict[str, Any]], title: str) -> Figure:
    figure, axes = new_axes("impression, from −2 (terrible) to 2 (great)", "", title)
    conditions = list(dict.fromkeys(row["condition"] for row in rows))
    order = list(
        dict.fromkeys(
            row["domain"]
            for row in sorted(rows, key=lambda row: (conditions.index(row["condition"]), row["impression"].value))
        )
    )
    figure.set_figheight(1.6 + len(order) * (0.16 + 0.05 * len(conditions)))
    for index, name in enumerate(conditions):
        own = [row for row in rows if row["condition"] == name]
        value, _, low, _ = np.array([row["impression"] for row in own]).T
        places = [order.index(row["domain"]) - 0.18 * (index - (len(conditions) - 1) / 2) for row in own]
        axes.errorbar(value, places, xerr=value - low, fmt=MARKERS[name], markersize=4, color=COLORS[name], label=name)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(order)), order)
    axes.set_xlim(-2, 2)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure
