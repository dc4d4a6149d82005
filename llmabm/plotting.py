"""The look of llmabm's figures, and estimates drawn with their intervals."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm.intervals import Estimate

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#707070"
MOST_MARKERS = 40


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
    _tick_whole_steps(axes)
    style(axes)
    return figure, axes


def new_grid(panels: Sequence[tuple[str, str, str]]) -> Figure:
    """A figure with axes for each panel, up to three across. A panel is the three labels that ``new_axes`` takes."""
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(7.2, 0.9 + rows * {1: 3.3, 2: 2.5, 3: 2.0}[columns]), layout="constrained")
    for place, (xlabel, ylabel, title) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, place + 1, xlabel=xlabel, ylabel="" if place % columns else ylabel)
        axes.set_title(title, fontsize="small", loc="left")
        style(axes)
    return figure


def draw_path(axes: Axes, path: Mapping[int, Estimate], label: str, color: str, line: str = "o-") -> None:
    """Draw a series, with its intervals as a band. The band closes at a step that has no interval.

    Args:
        axes: Changed in place.
        path: An estimate for each step.
        label: For the legend.
        color: Of the line and the band.
        line: Its marker and style, as matplotlib writes them. A path of over 40 steps has no markers.
    """
    values, size = [each.value for each in path.values()], 3 if len(path) <= MOST_MARKERS else 0
    axes.plot(list(path), values, line, color=color, label=label, markersize=size)
    band = [(each.value, each.value) if math.isnan(each.low) else each.ci for each in path.values()]
    axes.fill_between(list(path), [low for low, _ in band], [high for _, high in band], color=color, alpha=0.12, lw=0)
    _tick_whole_steps(axes)
    axes.ticklabel_format(axis="x", useOffset=False)


def _tick_whole_steps(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def dot_plot(
    panels: Mapping[str, Mapping[str, Mapping[str, Estimate | float]]],
    looks: Mapping[str, tuple[str, str]] | None = None,
) -> Figure:
    """Draw estimates as dots on their intervals, in labelled rows. Those of one row are set a little apart.

    Args:
        panels: For each panel's label, its rows by label, and for each row, its estimates by series. A series of
            plain numbers stays in the middle of its rows. The series "" is left out of the legend.
        looks: Each series' colour and marker. By default, dots in the ``COLORS``.

    Returns:
        The figure. Its panels stand side by side, and its first row is at height 0 and the top.
    """
    rows = list(dict.fromkeys(row for panel in panels.values() for row in panel))
    marks = [mark for panel in panels.values() for row in panel.values() for mark in row.items()]
    apart = list(dict.fromkeys(series for series, mark in marks if isinstance(mark, Estimate)))
    looks = looks or {series: (color(index), "o") for index, series in enumerate(dict(marks))}
    labels = [textwrap.fill(row, 40, max_lines=3, placeholder="...") for row in rows]
    row_height = 0.1 + max(0.11 * len(apart), *(0.18 * (label.count("\n") + 1) for label in labels))
    figure = Figure(figsize=(7.2, 0.8 + 0.12 * len(looks) + len(rows) * row_height), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (name, panel) in zip(all_axes, panels.items(), strict=True):
        for series, (shade, marker) in looks.items():
            if dots := {rows.index(row): own[series] for row, own in panel.items() if series in own}:
                shift = 0.6 * ((apart.index(series) + 0.5) / len(apart) - 0.5) if series in apart else 0
                heights = [place + shift for place in dots]
                found = [each if isinstance(each, Estimate) else Estimate(each) for each in dots.values()]
                values, _, lows, highs = zip(*found, strict=True)
                axes.hlines(heights, lows, highs, color=shade)
                axes.plot(values, heights, marker, color=shade, label=series)
        axes.set_xlabel(textwrap.fill(name, 70 // len(panels)))
        axes.locator_params(axis="x", nbins=max(3, 8 // len(panels)))
        style(axes)
    all_axes[0].set_yticks(range(len(rows)), labels, fontsize="small")
    all_axes[0].set_ylim(len(rows) - 0.4, -0.6)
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
    """Give a figure one legend under all its axes, in as many columns as the labels leave room for, up to three.

    Args:
        figure: Such as from ``new_axes``. Each label is listed once, and measured points, which are those with error
            bars, come first. An earlier legend is replaced.
    """
    keys = {label: key for axes in figure.axes for key, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legends.clear()
    if labels := sorted(keys, key=lambda label: not isinstance(keys[label], ErrorbarContainer)):
        columns = min(3, max(1, 90 // (8 + max(map(len, labels)))))
        figure.legend(
            [keys[label] for label in labels], labels, loc="outside lower center", ncols=columns, frameon=False
        )
