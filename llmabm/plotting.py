"""The look of llmabm's figures."""

from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#707070"


def color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def new_axes(xlabel: str, ylabel: str, title: str = "") -> tuple[Figure, Axes]:
    """A figure with one pair of axes. It does not go through pyplot, so it needs no display."""
    figure = Figure(figsize=(7.2, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.set_title(title, fontsize="medium", loc="left")
    style(axes)
    return figure, axes


def small_axes(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    """For a panel of the app, over whole steps. Its margins are fixed, which halves the time to draw it."""
    figure = Figure(figsize=(4.8, 2.6))
    figure.subplots_adjust(left=0.13, right=0.97, bottom=0.18, top=0.89)
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    style(axes)
    return figure, axes


def style(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)


def legend_above(axes: Axes) -> None:
    """For ``small_axes``."""
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=3, frameon=False, fontsize="small")


def legend_below(figure: Figure) -> None:
    """A legend under the axes, with measured points first, in as many columns as the labels leave room for."""
    entries = zip(*figure.axes[0].get_legend_handles_labels(), strict=True)
    handles, labels = zip(*sorted(entries, key=lambda entry: not isinstance(entry[0], ErrorbarContainer)), strict=True)
    columns = min(3, max(1, 90 // (8 + max(map(len, labels)))))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
