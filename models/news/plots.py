"""The curves beside the poll's, and the impression that each domain leaves."""

import typing
from typing import Any

from matplotlib.figure import Figure

from llmabm.intervals import jackknife
from llmabm.interventions import Intervention
from llmabm.models.news import scores
from llmabm.models.news.polls import SHARES
from llmabm.plotting import GREY, color, dot_plot, draw_path, legend_below, style

LOOKS = {name: (color(index), "osD^"[index]) for index, name in enumerate(typing.get_args(Intervention))}


def curves(family: scores.Family) -> Figure:
    figure = Figure(figsize=(7.2, 6.2), layout="constrained")
    first = next(iter(family.values()))
    for axes, share in zip(figure.subplots(2, sharex=True), SHARES, strict=True):
        for name, outcome, prefix in scores.curves(family):
            curve, (shade, marker) = outcome.curve(prefix + share), LOOKS.get(name, (GREY, ""))
            path = {year: jackknife(curve[year]) for year in outcome.years}
            draw_path(axes, path, name, shade, ":" if prefix else f"{marker}-")
        if len(real := first.truth(share)):
            pollster = first.figures.query("is_truth")["pollster"].iloc[0]
            axes.plot(real.index, real, color="black", linewidth=2.2, marker="o", markersize=4, label=pollster)
            axes.axhline(real.median(), color="black", linewidth=0.8, linestyle="--", label=scores.FLAT)
        axes.set(ylabel=f"{share}, %", ylim=(0, 100))
        style(axes)
    legend_below(figure)
    return figure


def domains(rows: list[dict[str, Any]]) -> Figure:
    """The domains are in the order of the first condition's impressions."""
    lines: dict[str, dict[str, Any]] = {}
    for row in sorted(rows, key=lambda row: (row["condition"] != rows[0]["condition"], -row["impression"].value)):
        lines.setdefault(row["domain"], {})[row["condition"]] = row["impression"]
    figure = dot_plot({"impression, from −2 (terrible) to 2 (great)": lines}, LOOKS)
    figure.axes[0].set_xlim(-2, 2)
    figure.axes[0].axvline(0, color=GREY, linewidth=0.8)
    return figure
