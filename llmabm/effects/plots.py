"""The forest plot."""

import math
import textwrap
from collections.abc import Mapping

from matplotlib.figure import Figure

from llmabm.effects.contrasts import Effect
from llmabm.plotting import GREY, color, style


def forest_plot(panels: Mapping[str, Mapping[str, Effect]], reference: float | None = None) -> Figure:
    """Draw effects with their 95% intervals. A filled dot is one whose p-value is under 0.05.

    Args:
        panels: For each outcome, its effects by their labels. Outcomes stand side by side.
        reference: An effect to mark with a dashed line.

    Returns:
        The figure, with a row for each label, from the top.
    """
    labels = list(dict.fromkeys(label for effects in panels.values() for label in effects))
    shown = [
        textwrap.fill(textwrap.shorten(label, 100, placeholder="...") if " " in label else label[:100], 40)
        for label in labels
    ]
    lines = max(label.count("\n") + 1 for label in shown)
    figure = Figure(figsize=(7.2, 0.9 + len(labels) * (0.1 + 0.18 * lines)), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (outcome, effects) in zip(all_axes, panels.items(), strict=True):
        axes.axvline(0, color=GREY, linewidth=1)
        if reference is not None:
            axes.axvline(reference, color=color(1), linewidth=1, linestyle="--")
        for label, each in effects.items():
            row = labels.index(label)
            if not math.isnan(each.ci[0]):
                axes.plot(each.ci, [row, row], color=color(0))
            axes.plot(each.effect, row, "o", color=color(0), markerfacecolor=color(0) if each.sign else "white")
        axes.set_xlabel(f"effect on {outcome}")
        axes.locator_params(axis="x", nbins=max(3, 8 // len(panels)))
        style(axes)
    all_axes[0].set_yticks(range(len(labels)), shown, fontsize="small")
    all_axes[0].set_ylim(len(labels) - 0.4, -0.6)
    return figure
