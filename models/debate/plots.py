"""The debate's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm import Plot, Results
from llmabm.models.debate.twin import Twin, decisions, settings, spin_outcomes
from llmabm.plotting import COLORS, GREY, color, legend_below, new_axes
from llmabm.results import describe

MOST_CURVES, MOST_STARTS = 6, 12
BASELINES = (
    ("ising", "rule-based baseline", "-", COLORS[1]),
    ("independent", "agents who ignore each other", "--", GREY),
)


def starts(results: Results, gaps: dict[str, "pd.Series[float]"]) -> Plot:
    """``gaps`` has, for each setting, the gap in mean m between opposite starts at each round."""
    figure, axes = new_axes("round", "gap in mean choice between starts", title(results))
    shown = list(gaps.items())[:MOST_STARTS]
    for (label, gap), shade in zip(shown, colormaps["plasma"](np.linspace(0, 0.85, len(shown))), strict=True):
        axes.plot(gap, "o-", markersize=4, color=shade, label=label or who(results))
    gap = shown[0][1]
    axes.plot(gap.where(gap.index == 0, 0), "--", color="black", linewidth=2, label="agents who ignore\neach other")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right center", frameon=False)
    caption = "How long groups keep their opposite starts. A shared bias cannot keep them apart, but interaction can."
    return Plot("starts", figure, caption)


def consensus(results: Results, table: pd.DataFrame) -> list[Plot]:
    """Mean final |m| against temperature, or else against the first number that varies."""
    if set(results.varied) == {"temperature", "bias"}:
        return [phase(results, table)]
    numeric = [name for name in results.varied if name != "start" and results.runs[name].dtype.kind in "if"]
    if not numeric:
        return []
    axis = "temperature" if "temperature" in numeric else numeric[0]
    all_curves, found = curves(results, table, axis), []
    for first in range(0, len(all_curves), MOST_CURVES):
        figure, axes = new_axes(axis, "final consensus", title(results))
        for index, (label, rows) in enumerate(all_curves[first : first + MOST_CURVES]):
            x, shade = rows[axis], color(index)
            axes.errorbar(x, rows["abs_m"], rows["sem"], fmt="o", color=shade, capsize=3, label=label or who(results))
            for column, name, style, own in BASELINES:
                if rows[column].notna().any():
                    axes.plot(x, rows[column], style, color=shade if label else own, label=None if index else name)
        axes.set_ylim(0, 1.05)
        legend_below(figure)
        caption = (
            "Points are means over runs, with standard errors. The solid line is what rule-based agents with the same "
            "conformity and bias would do. The dashed line is the consensus that bias and chance give with no "
            "interaction."
        )
        found.append(Plot("consensus", figure, caption))
    return found


def dynamics(results: Results, cells: list[tuple[dict[str, Any], Results, Twin]]) -> Plot:
    figure, axes = new_axes("round", "mean choice (m)", title(results))
    for index, (values, cell, twin) in enumerate(cells):
        paths = cell.model.pivot_table(index="step", columns="run", values="m")
        style: dict[str, Any] = {"marker": "o"} if paths.shape[1] == 1 else {"alpha": 0.45, "linewidth": 1}
        lines = axes.plot(paths.index, paths.to_numpy()[:, :30], color=color(index), **style)
        lines[0].set_label(describe(in_short(results, values)) or who(cell))
        if twin.spin:
            m, chances = spin_outcomes(cell, twin.spin, from_same_starts=True)
            below = np.cumsum(chances, axis=1)
            low, high = (m[np.arange(len(m)), (below >= level).argmax(axis=1)] for level in (0.05, 0.95))
            name = None if index else "rule-based baseline, central 90%"
            axes.fill_between(paths.index, low, high, color=color(index), alpha=0.13, linewidth=0, label=name)
    axes.set_ylim(-1.08, 1.08)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure)
    return Plot("dynamics", figure, "Each line is one run. A band holds 90% of the rule-based baseline's runs.")


def phase(results: Results, table: pd.DataFrame) -> Plot:
    figure = Figure(figsize=(7.2, 3.7), layout="constrained")
    row = figure.subplots(1, 2, sharey=True)
    for axes, heading, column in zip(row, [who(results), "rule-based baseline"], ["abs_m", "ising"], strict=True):
        grid = table.pivot_table(index="bias", columns="temperature", values=column, dropna=False)
        mesh = axes.pcolormesh(grid.columns, grid.index, grid.to_numpy(), vmin=0, vmax=1, shading="nearest")
        axes.set(xlabel="temperature", title=heading)
    row[0].set_ylabel("bias")
    figure.colorbar(mesh, ax=row, label="final consensus")
    figure.suptitle(title(results), fontsize="medium")
    caption = "Consensus over temperature and bias, beside that of rule-based agents with the same conformity and bias."
    return Plot("phase", figure, caption)


def response(results: Results, twin: Twin) -> Plot:
    """What the fit was made to: the debater's response to the sum of its peers' choices."""
    assert twin.fit
    heard, is_scored = decisions(results), twin.fitted_to == "log-odds"
    line = 2 * twin.fit.conformity * heard["peer_sum"] + twin.fit.bias
    ylabel = "its log-odds at temperature 1" if is_scored else "mean choice"
    figure, axes = new_axes("the first option's lead among the peers", ylabel, title(results))
    if is_scored:
        seen = heard.groupby("peer_sum")["lean"]
        errors, label = seen.std(), "LLM: mean and SD over the orders in which peers were listed"
    else:
        seen = (2 * (heard["choice"] == settings(results).symbols[0]) - 1).groupby(heard["peer_sum"])
        errors, label, line = seen.sem(), who(results), np.tanh(line / (2 * heard["own_temperature"]))
    axes.errorbar(errors.index, seen.mean(), errors, fmt="o", color=COLORS[0], capsize=3, label=label)
    label = f"rule-based baseline (λ = {twin.fit.conformity:.3f}, γ = {twin.fit.bias:.3f})"
    axes.plot(line.groupby(heard["peer_sum"]).mean(), color=COLORS[1], label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure)
    caption = (
        "The line is the rule-based baseline, with its conformity (λ) and bias (γ). Where the points leave the line, "
        "the baseline describes these agents less well."
    )
    return Plot("response", figure, caption)


def curves(results: Results, table: pd.DataFrame, axis: str) -> list[tuple[str, pd.DataFrame]]:
    """The table's rows in labelled groups that differ in ``axis`` alone, and are sorted by it."""
    others = [name for name in results.varied if name in table and name != axis]
    table = table.sort_values(axis, kind="stable") if axis in table else table
    groups = [rows for _, rows in table.groupby(others, sort=False, dropna=False)] if others else [table]
    return [(describe(in_short(results, {name: rows[name].iloc[0] for name in others})), rows) for rows in groups]


def in_short(results: Results, values: dict[str, Any]) -> dict[str, Any]:
    """A setting's values, less those that its named condition implies."""
    if "condition" not in values:
        return values
    counts = results.runs.groupby("condition")[list(values)].nunique(dropna=False).max()
    return {name: value for name, value in values.items() if name == "condition" or counts[name] > 1}


def title(results: Results) -> str:
    shared = results.parameters
    decider = "agents" if shared.get("agents") == "spin" else "llm"
    names = ["n", "rounds"] if shared.get("models") or "models" in results.varied else [decider, "n", "rounds"]
    return describe({name: shared[name] for name in names if shared.get(name) is not None})


def who(results: Results) -> str:
    return "rule-based agents" if results.parameters.get("agents") == "spin" else "LLM agents"
