"""The forest plot."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from llmabm.effects.inference import Effect

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def forest_plot(panels: Mapping[str, Mapping[str, Effect]], reference: float | None = None) -> "Figure":
    """Draw effects with their 95% intervals. A filled dot is one whose p-value is under 0.05.

    Args:
        panels: For each outcome, its effects by their labels. Outcomes stand side by side.
        reference: An effect to mark with a dashed line.

    Returns:
        The figure, with a row for each label, from the top.
    """
    from llmabm.plotting import GREY, color, dot_plot  # matplotlib is slow to import.

    labels = list(dict.fromkeys(label for effects in panels.values() for label in effects))
    figure = dot_plot(
        {f"effect on {outcome}": {label: {"": each} for label, each in own.items()} for outcome, own in panels.items()}
    )
    for axes, effects in zip(figure.axes, panels.values(), strict=True):
        axes.axvline(0, color=GREY, linewidth=1)
        if reference is not None:
            axes.axvline(reference, color=color(1), linewidth=1, linestyle="--")
        unclear = {labels.index(label): each.effect for label, each in effects.items() if not each.sign}
        axes.plot(list(unclear.values()), list(unclear), "o", color=color(0), markerfacecolor="white")
    return figure
