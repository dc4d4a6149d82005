"""Human and synthetic answers, drawn side by side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm.errors import InputError
from llmabm.fidelity.measures import Item, Row
from llmabm.plotting import GREY, color, legend_below, new_axes, new_grid

MOST_BARS = 11
_SOURCES = {"human": GREY, "synthetic": color(1)}


def distributions(items: Sequence[Item]) -> Figure:
    """Draw people's answers beside the synthetic ones, as weighted percentages.

    Args:
        items: One or more questions. Only rows with both answers count, with one synthetic draw each.

    Returns:
        A figure with a bar chart for each, up to three across. A long scale is binned into 11 bars.

    Raises:
        InputError: There are no questions.
    """
    if not items:
        raise InputError("Give at least one question to draw.")
    figure = new_grid([("", "percent of respondents", item.name) for item in items])
    for axes, item in zip(figure.axes, items, strict=True):
        pairs, span = item.pairs, item.high - item.low
        whole = (pairs[list(_SOURCES)] % 1 == 0).all(axis=None)
        centres = np.linspace(item.low, item.high, int(span) + 1 if whole and 1 <= span < MOST_BARS else MOST_BARS)
        width = centres[1] - centres[0]
        for side, (source, shade) in zip((-1, 1), _SOURCES.items(), strict=True):
            nearest = np.floor((pairs[source] - item.low) / width + 0.5).astype(int)
            shares = np.bincount(nearest, 100 * pairs["weight"] / pairs["weight"].sum(), len(centres))
            axes.bar(centres + side * 0.2 * width, shares, 0.4 * width, color=shade, label=source)
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=bool(whole), steps=[1, 2, 2.5, 5, 10]))
        if item.is_share:
            axes.set_xticks([0, 1], ["no", "yes"])
    legend_below(figure)
    return figure


def coefficients(rows: Sequence[Row]) -> Figure:
    figure, axes = new_axes("coefficient among people", "coefficient among synthetic respondents")
    axes.axline((0, 0), slope=1, color="black", linewidth=1, label="equal")
    kinds = {"no clear difference": (False, False), "differs": (True, False), "differs, and flips sign": (True, True)}
    for (label, kind), shade, marker in zip(kinds.items(), (GREY, color(0), color(1)), "osX", strict=True):
        if own := [row for row in rows if (row["differs"], row["flips"]) == kind]:
            human, synthetic = ([row[source].value for row in own] for source in _SOURCES)
            axes.scatter(human, synthetic, color=shade, marker=marker, s=24, label=label)
    axes.legend(frameon=False)
    return figure
