"""The audit's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from llmabm import Plot
from llmabm.models.debate.exact.scoring import lists_of
from llmabm.plotting import COLORS, GREY, color, legend_below, new_axes


def lock_in(curves: pd.DataFrame, n: int, title: str) -> Plot:
    figure, axes = new_axes("temperature", f"chance of lock-in, n = {n}", title)
    axes.plot(curves["temperature"], curves["llm"], color=COLORS[0], label="LLM, from its response table")
    axes.plot(curves["temperature"], curves["ising"], color=COLORS[1], label="fitted Ising model")
    axes.axhline(0.5, color=GREY, linestyle=":")
    live = curves["temperature"][curves[["llm", "ising"]].max(axis=1) > 0.05]
    axes.set(xlim=(0, max(1.5, 1.1 * live.max() if len(live) else 0)), ylim=(0, 1.03))
    legend_below(figure)
    return Plot("lock_in", figure, "The chance that an evenly split group locks in.")


def interventions(table: pd.DataFrame, temperature: float, title: str) -> Plot:
    figure, axes = new_axes(f"chance of lock-in at T = {temperature:g}", "", title)
    axes.barh(table["name"], table["lock_in"], xerr=table["se"], color=[GREY] + [COLORS[0]] * (len(table) - 1))
    axes.set_xlim(0, 1)
    axes.invert_yaxis()
    return Plot("interventions", figure, "The chance of lock-in under each change, with standard errors.")


def response(rows: pd.DataFrame, title: str) -> Plot:
    figure, axes = new_axes("mean choice of the peers (O is +1)", "log-odds of O at temperature 1", title)
    for index, (_, heard) in enumerate(rows.query("condition == 'plain' and peers > 0").groupby("peers")):
        by_mean = heard["lean"].groupby(np.mean(lists_of(heard), axis=1))
        lean, label = by_mean.mean(), f"n = {heard['peers'].iloc[0] + 1}"
        axes.errorbar(lean.index, lean, by_mean.std(), fmt="o-", markersize=4, color=color(index), label=label)
    legend_below(figure)
    return Plot("response", figure, "Mean and SD over the peers' orders. The rule-based baseline is a straight line.")


def position(weights: Any, title: str) -> Plot:
    figure, axes = new_axes("position in the list of peers", "change in log-odds from I to O", title)
    axes.bar(np.arange(1, len(weights) + 1), weights, color=COLORS[0])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return Plot("position", figure, "The rule-based baseline would weigh every position alike.")
