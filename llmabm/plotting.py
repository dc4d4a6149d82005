"""The look of llmabm's figures."""

import textwrap
from collections.abc import Iterable, Mapping

from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#707070"


def color(index: int) -> str:
    """The colour for a series, from a palette that suits readers with colour blindness.

    Args:
        index: The series' place, from 0. After the seven ``COLORS``, they repeat.

    Returns:
        A hex code, such as "#0072B2".
    """
    return COLORS[index % len(COLORS)]


def new_axes(xlabel: str, ylabel: str, title: str = "") -> tuple[Figure, Axes]:
    """A figure for a report, in the house style. It does not go through pyplot, so it needs no display.

    Args:
        xlabel: The label of the horizontal axis.
        ylabel: The label of the vertical axis.
        title: Set above the axes, on the left.

    Returns:
        The figure, of 7.2 by 4.2 inches, and its one pair of axes.
    """
    figure = Figure(figsize=(7.2, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.set_title(title, fontsize="medium", loc="left")
    style(axes)
    return figure, axes


def small_axes(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    """A figure for a panel of the app. Its margins are fixed, which halves the time to draw it.

    Args:
        xlabel: The label of the horizontal axis, whose ticks fall on whole steps.
        ylabel: The label of the vertical axis.

    Returns:
        The figure, of 4.8 by 2.6 inches, and its one pair of axes.
    """
    figure = Figure(figsize=(4.8, 2.6))
    figure.subplots_adjust(left=0.13, right=0.97, bottom=0.18, top=0.89)
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    style(axes)
    return figure, axes


def dot_plot(panels: Mapping[str, Mapping[str, Mapping[str, Iterable[float]]]]) -> Figure:
    """Draw estimates as dots on their intervals, in labelled rows.

    Args:
        panels: For each panel's label, its series by name, and for each series, its ``Estimate``s by row.

    Returns:
        The figure. Its panels stand side by side, and each series has its own colour.
    """
    rows = list(dict.fromkeys(row for panel in panels.values() for dots in panel.values() for row in dots))
    labels = [textwrap.fill(row, 40, max_lines=3, placeholder="...") for row in rows]
    series, lines = max(map(len, panels.values())), max(label.count("\n") + 1 for label in labels)
    height = 0.8 + 0.12 * series + len(rows) * (0.1 + max(0.18 * lines, 0.11 * series))
    figure = Figure(figsize=(7.2, height), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (name, panel) in zip(all_axes, panels.items(), strict=True):
        for index, (label, dots) in enumerate(panel.items()):
            places = [rows.index(row) - 0.3 + 0.6 * (index + 0.5) / series for row in dots]
            value, _, low, high = zip(*dots.values(), strict=True)
            axes.hlines(places, low, high, color=color(index))
            axes.plot(value, places, "o", color=color(index), label=label)
        axes.set_xlabel(textwrap.fill(name, 70 // len(panels)))
        axes.locator_params(axis="x", nbins=max(3, 8 // len(panels)))
        style(axes)
    all_axes[0].set_yticks(range(len(rows)), labels, fontsize="small")
    all_axes[0].set_ylim(len(rows) - 0.4, -0.6)
    if series > 1:
        legend_below(figure)
    return figure


def style(axes: Axes) -> None:
    """Give axes the house style: a faint grid, and no frame at the top or right.

    Args:
        axes: Changed in place. Those from ``new_axes`` and ``small_axes`` have the style already.
    """
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)


def legend_above(axes: Axes) -> None:
    """Add a small legend above the axes, in up to three columns.

    Args:
        axes: From ``small_axes``, with labelled series already drawn.
    """
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=3, frameon=False, fontsize="small")


def legend_below(figure: Figure) -> None:
    """Add a legend under the axes, in as many columns as the labels leave room for, up to three.

    Args:
        figure: From ``new_axes``, with at least one labelled series on its first axes. Measured points, which are
            those with error bars, are listed first.
    """
    entries = zip(*figure.axes[0].get_legend_handles_labels(), strict=True)
    handles, labels = zip(*sorted(entries, key=lambda entry: not isinstance(entry[0], ErrorbarContainer)), strict=True)
    columns = min(3, max(1, 90 // (8 + max(map(len, labels)))))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
