"""The debate's figures. Each is drawn for one kind of debater."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm import Results
from llmabm.models.debate import analysis
from llmabm.models.debate.analysis import Twin
from llmabm.models.debate.parameters import SPIN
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
    _legend(figure, axes)
    return figure


def dynamics(cells: list[tuple[str, Results, Twin]], title: str) -> Figure:
    """Each run's m by round, over the spin twin's central 90% from the same starts."""
    figure, axes = new_axes("round", "m (O is +1, I is −1)", title)
    for index, (label, cell, twin) in enumerate(cells):
        params, shade = analysis.settings(cell), color(index)
        paths = cell.model.pivot_table(index="step", columns="run", values="m")
        style = {"marker": "o"} if paths.shape[1] == 1 else {"alpha": 0.45, "linewidth": 1}
        lines = axes.plot(paths.index, paths.to_numpy()[:, :30], color=shade, **style)
        lines[0].set_label(", ".join(filter(None, [who(cell), label])))
        if twin.spin:
            starts = ((paths.iloc[0] + 1) * params.n / 2).round().astype(int).value_counts(normalize=True)
            chances = sum(
                share * analysis.outcomes(params, *twin.spin, start)
                for start, share in zip(starts.index, starts, strict=True)
            )
            below, values = np.cumsum(chances, axis=1), analysis.m_values(params.n)
            low, high = (values[(below >= level).argmax(axis=1)] for level in (0.05, 0.95))
            name = None if index else "Ising prediction, central 90%"
            axes.fill_between(paths.index, low, high, color=shade, alpha=0.13, linewidth=0, label=name)
    axes.set_ylim(-1.08, 1.08)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, axes)
    return figure


def response(results: Results, twin: Twin, title: str) -> Figure:
    """What the fit was made to: the debater's response to the sum of its peers' choices."""
    heard = results.agents.query("peers > 0").dropna(subset="choice")
    sums = np.sort(heard["peer_sum"].unique())
    assert twin.fit
    line = 2 * twin.fit.conformity * heard["peer_sum"] + twin.fit.bias
    xlabel = "sum of the peers' last choices (O is +1, I is −1)"
    if twin.fitted_to == "log-odds":
        figure, axes = new_axes(xlabel, "log-odds of O at temperature 1", title)
        seen = heard.groupby("peer_sum")["lean"]
        label = "LLM: mean and SD over the orders in which peers were listed"
        axes.errorbar(sums, seen.mean(), seen.std(), fmt="o", color=COLORS[0], capsize=3, label=label)
    else:
        figure, axes = new_axes(xlabel, "mean choice", title)
        seen = heard["choice"].map(SPIN).groupby(heard["peer_sum"])
        axes.errorbar(sums, seen.mean(), seen.sem(), fmt="o", color=COLORS[0], capsize=3, label=who(results))
        line = np.tanh(line / (2 * heard["own_temperature"]))
    label = f"fitted spin agent ({_spin_label((twin.fit.conformity, twin.fit.bias))})"
    axes.plot(sums, line.groupby(heard["peer_sum"]).mean(), color=COLORS[1], label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, axes)
    return figure


def title(results: Results, values: dict[str, object]) -> str:
    shown = {name: results.parameters[name] for name in ("llm", "n", "rounds") if name in results.parameters}
    if results.parameters.get("agents") == "spin":
        shown.pop("llm", None)
    return describe(shown | values)


def who(results: Results) -> str:
    return "spin agents (rule-based)" if results.parameters.get("agents") == "spin" else "LLM agents"


def _spin_label(spin: tuple[float, float]) -> str:
    return f"λ = {spin[0]:.3f}, γ = {spin[1]:.3f}"


def _legend(figure: Figure, axes: Axes) -> None:
    entries = sorted(zip(*axes.get_legend_handles_labels(), strict=True), key=lambda entry: _is_baseline(entry[1]))
    legend_below(figure, entries)


def _is_baseline(label: str) -> bool:
    return label.startswith(("Ising", "agents who", "fitted"))
