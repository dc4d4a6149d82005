"""The audit's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm import Plot
from llmabm.models.debate.exact.scoring import lists_of
from llmabm.plotting import COLORS, GREY, color, legend_below, new_axes


def figures(rows: pd.DataFrame, curves: pd.DataFrame, values: dict[str, Any], title: str) -> list[Plot]:
    lock_in = _lock_in_figure(curves, values["group"]["n"], title)
    remedies = _bars(values["interventions"], values["trial_temperature"], title)
    position = _position_figure(values["position_weights"], title)
    return [
        Plot("lock_in", lock_in, "The chance that an evenly split group locks in."),
        Plot("interventions", remedies, "The same chance under each change, with standard errors."),
        Plot("response", _response_figure(rows, title), "Mean and SD over orders. An Ising agent is a straight line."),
        Plot("position", position, "An Ising agent would weigh every position alike."),
    ]


def _lock_in_figure(curves: pd.DataFrame, n: int, title: str) -> Figure:
    figure, axes = new_axes("temperature", f"chance of lock-in, n = {n}", title)
    axes.plot(curves["temperature"], curves["llm"], color=COLORS[0], label="LLM, from its response table")
    axes.plot(curves["temperature"], curves["ising"], color=COLORS[1], label="fitted Ising model")
    axes.axhline(0.5, color=GREY, linestyle=":")
    live = curves["temperature"][curves[["llm", "ising"]].max(axis=1) > 0.05]
    axes.set(xlim=(0, max(1.5, 1.1 * live.max() if len(live) else 0)), ylim=(0, 1.03))
    legend_below(figure)
    return figure


def _bars(remedies: list[dict[str, Any]], temperature: float, title: str) -> Figure:
    figure, axes = new_axes(f"chance of lock-in at T = {temperature:g}", "", title)
    table = pd.DataFrame(remedies)
    axes.barh(table["name"], table["lock_in"], xerr=table["se"], color=[GREY] + [COLORS[0]] * (len(table) - 1))
    axes.set_xlim(0, 1)
    axes.invert_yaxis()
    return figure


def _response_figure(rows: pd.DataFrame, title: str) -> Figure:
    figure, axes = new_axes("mean choice of the peers (O is +1)", "log-odds of O at temperature 1", title)
    for index, (_, heard) in enumerate(rows.query("condition == 'plain' and peers > 0").groupby("peers")):
        by_mean = heard["lean"].groupby(np.mean(lists_of(heard), axis=1))
        label = f"n = {heard['peers'].iloc[0] + 1}"
        axes.errorbar(
            by_mean.mean().index, by_mean.mean(), by_mean.std(), fmt="o-", markersize=4, color=color(index), label=label
        )
    legend_below(figure)
    return figure


def _position_figure(positions: Any, title: str) -> Figure:
    figure, axes = new_axes("position in the list of peers", "change in log-odds from I to O", title)
    axes.bar(np.arange(1, len(positions) + 1), positions, color=COLORS[0])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
