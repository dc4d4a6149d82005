"""Drawing estimates with their intervals: along a path, or in rows."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm.intervals import Estimate
from llmabm.plotting import GREY, new_axes


def draw_path(axes: Axes, path: Mapping[int, Estimate], label: str, color: str, line: str = "o-") -> None:
    """Draw a series, with its intervals as a band.

    Args:
        axes: Changed in place.
        path: An estimate for each step.
        label: For the legend.
        color: Of the line and the band.
        line: Its marker and style, as matplotlib writes them.
    """
    axes.plot(list(path), [each.value for each in path.values()], line, color=color, label=label, markersize=3)
    lows, highs = [each.low for each in path.values()], [each.high for each in path.values()]
    axes.fill_between(list(path), lows, highs, color=color, alpha=0.12, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.ticklabel_format(axis="x", useOffset=False)


def rows_figure(
    rows: Mapping[str, Mapping[str, Estimate | float]], xlabel: str, looks: Mapping[str, tuple[str, str]]
) -> Figure:
    """Draw estimates in rows, the first at height 0 and the top. Those of one row are set a little apart.

    Args:
        rows: For each row's label, its estimates by series. A plain number is a mark in the middle of the row.
        xlabel: The label of the horizontal axis.
        looks: Each series' colour and marker.

    Returns:
        The figure, with no legend yet.
    """
    figure, axes = new_axes(xlabel, "")
    apart = [name for name in looks if any(isinstance(row.get(name), Estimate) for row in rows.values())]
    figure.set_figheight(1.4 + len(rows) * max(0.16 + 0.06 * len(apart), 0.45 * any("\n" in label for label in rows)))
    for place, row in enumerate(rows.values()):
        for name, value in row.items():
            (color, marker), height = looks[name], float(place)
            if isinstance(value, Estimate):
                height += 0.7 * ((apart.index(name) + 0.5) / len(apart) - 0.5)
                axes.plot(value.ci, [height, height], color=color, linewidth=1.5)
                value = value.value
            axes.plot(value, height, marker, color=color, markersize=5, label=name)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(rows)), list(rows), fontsize="small")
    axes.set_ylim(len(rows) - 0.5, -0.5)
    return figure


def with_legend(figure: Figure) -> Figure:
    """Add one legend for all of a figure's axes, with each label once.

    Args:
        figure: Changed in place. Its layout must be "constrained".

    Returns:
        The same figure.
    """
    handles: dict[str, Any] = {}
    for axes in figure.axes:
        handles |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if handles:
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    return figure
