"""The debate's figures. Each is drawn for one kind of debater."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm import Results
from llmabm.models.debate import analysis
from llmabm.models.debate.analysis import Twin
from llmabm.plotting import COLORS, GREY, color, legend_below, new_axes
from llmabm.results import describe


def consensus(curves: list[tuple[str, pd.DataFrame, pd.DataFrame]], axis: str, title: str) -> Figure:
    """Mean final |m| against one parameter. A curve is a label, its measured cells, and its baselines."""
    figure, axes = new_axes(axis, "consensus: mean final |m|", title)
    for index, (label, cells, baselines) in enumerate(curves):
        shade = color(index)
        axes.errorbar(cells[axis], cells["abs_m"], cells["sem"], fmt="o", color=shade, capsize=3, label=label, zorder=3)
        for column, style, own_shade, name in (
            ("ising", "-", COLORS[1], "Ising prediction"),
            ("independent", "--", GREY, "agents who ignore each other"),
        ):
            if baselines[column].notna().any():
                line_shade = own_shade if len(curves) == 1 else shade
                axes.plot(baselines[axis], baselines[column], style, color=line_shade, label=None if index else name)
    axes.set_ylim(0, 1.05)
    legend_below(figure)
    return figure


def dynamics(cells: list[tuple[str, Results, Twin]], title: str) -> Figure:
    """Each run's m by round, over the spin twin's central 90%."""
    figure, axes = new_axes("round", "m", title)
    for index, (label, cell, twin) in enumerate(cells):
        params, shade = analysis.settings(cell), color(index)
        paths = cell.model.pivot_table(index="step", columns="run", values="m")
        style: dict[str, Any] = {"marker": "o"} if paths.shape[1] == 1 else {"alpha": 0.45, "linewidth": 1}
        lines = axes.plot(paths.index, paths.to_numpy()[:, :30], color=shade, **style)
        lines[0].set_label(", ".join(filter(None, [who(cell), label])))
        if twin.spin:
            if analysis.is_exact(params):  # Then the twin can be started where each run started.
                starts = [params.model_copy(update={"start": (m + 1) / 2}) for m in paths.iloc[0]]
                outcomes = {
                    start.start: analysis.twin_outcomes(start, twin) for start in {s.start: s for s in starts}.values()
                }
                m, chances = outcomes[starts[0].start][0], np.mean([outcomes[s.start][1] for s in starts], axis=0)
            else:
                m, chances = analysis.twin_outcomes(params, twin)
            below = np.cumsum(chances, axis=1)
            low, high = (m[np.arange(len(m)), (below >= level).argmax(axis=1)] for level in (0.05, 0.95))
            name = None if index else "Ising prediction, central 90%"
            axes.fill_between(paths.index, low, high, color=shade, alpha=0.13, linewidth=0, label=name)
    axes.set_ylim(-1.08, 1.08)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure)
    return figure


def phase(table: pd.DataFrame, panels: dict[str, str], title: str) -> Figure:
    """Maps of consensus over temperature and bias. ``panels`` gives each one's heading and column."""
    figure = Figure(figsize=(7.2, 3.7), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (heading, column) in zip(row, panels.items(), strict=True):
        grid = table.pivot_table(index="bias", columns="temperature", values=column, dropna=False)
        mesh = axes.pcolormesh(grid.columns, grid.index, grid.to_numpy(), vmin=0, vmax=1, shading="nearest")
        axes.set(xlabel="temperature", title=heading)
    row[0].set_ylabel("bias")
    figure.colorbar(mesh, ax=row, label="consensus: mean final |m|")
    figure.suptitle(title, fontsize="medium")
    return figure


def response(results: Results, twin: Twin, title: str) -> Figure:
    """What the fit was made to: the debater's response to the sum of its peers' choices."""
    heard = analysis.decisions(results)
    sums = np.sort(heard["peer_sum"].unique())
    assert twin.fit
    line = 2 * twin.fit.conformity * heard["peer_sum"] + twin.fit.bias
    xlabel = "the first option's lead among the peers"
    if twin.fitted_to == "log-odds":
        figure, axes = new_axes(xlabel, "its log-odds at temperature 1", title)
        seen = heard.groupby("peer_sum")["lean"]
        label = "LLM: mean and SD over the orders in which peers were listed"
        axes.errorbar(sums, seen.mean(), seen.std(), fmt="o", color=COLORS[0], capsize=3, label=label)
    else:
        figure, axes = new_axes(xlabel, "mean choice", title)
        first = (analysis.two_options(analysis.settings(results)) or [""])[0]
        seen = (2 * (heard["choice"] == first) - 1).groupby(heard["peer_sum"])
        axes.errorbar(sums, seen.mean(), seen.sem(), fmt="o", color=COLORS[0], capsize=3, label=who(results))
        line = np.tanh(line / (2 * heard["own_temperature"]))
    label = f"fitted spin agent ({_spin_label((twin.fit.conformity, twin.fit.bias))})"
    axes.plot(sums, line.groupby(heard["peer_sum"]).mean(), color=COLORS[1], label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure)
    return figure


def title(results: Results, values: dict[str, object]) -> str:
    shown = {name: results.parameters[name] for name in ("llm", "n", "rounds") if name in results.parameters}
    if results.parameters.get("agents") == "spin" or results.parameters.get("models") or "models" in results.varied:
        shown.pop("llm", None)
    return describe({name: value for name, value in shown.items() if value is not None} | values)


def who(results: Results) -> str:
    return "spin agents (rule-based)" if results.parameters.get("agents") == "spin" else "LLM agents"


def _spin_label(spin: tuple[float, float]) -> str:
    return f"λ = {spin[0]:.3f}, γ = {spin[1]:.3f}"
