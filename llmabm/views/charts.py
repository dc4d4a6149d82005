"""Charts of lines and points. The browser draws them from their numbers, many times faster than matplotlib would."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm.errors import UsageError
from llmabm.plotting import legend_above, legend_below, new_grid, small_axes
from llmabm.views.panels import Chart


class Curve(NamedTuple):
    """One series of a ``line_chart``.

    Attributes:
        label: Its name in the legend. With "", it is left out of that.
        x: Its places.
        y: Its values. NaN leaves a gap, and with none there is only the band.
        color: Such as "#0072b2".
        marker: "o", "s", "^", "D", or "" for none.
        line: "-", "--", ":", or "" for none.
        low: The lower end of an interval at each place. It is a band along a line, and otherwise a whisker.
        high: The upper end.
        faint: Whether it stays in the background.
    """

    label: str
    x: Sequence[float]
    y: Sequence[float]
    color: str
    marker: str = "o"
    line: str = "-"
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    faint: bool = False


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    ticks: Mapping[float, str]
    is_whole: bool | None = None
    """Whether its ticks are whole numbers, if llmabm chose them."""

    def covering(self, other: "Axis") -> "Axis":
        low, high = min(self.low, other.low), max(self.high, other.high)
        ticks = {**other.ticks, **self.ticks} if self.is_whole is None else _round_ticks(low, high, self.is_whole)
        return self._replace(low=low, high=high, ticks=ticks)


class Lines(NamedTuple):
    curves: Sequence[Curve]
    x: Axis
    y: Axis


@dataclass(frozen=True, eq=False)
class LineChart(Chart):
    lines: Lines | None = None

    def with_lines(self, lines: Lines) -> "LineChart":
        return replace(self, draw=functools.partial(_figure, lines), lines=lines)


def line_chart(
    title: str,
    curves: Sequence[Curve],
    xlabel: str = "",
    ylabel: str = "",
    *,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    xticks: Mapping[float, str] | None = None,
    yticks: Mapping[float, str] | None = None,
    note: str = "",
) -> Chart:
    """Make a chart that is quick enough to redraw at every step.

    Args:
        title: Its heading, and its key in ``figures``.
        curves: Later ones lie on top. Their numbers are copied.
        xlabel: The label of the horizontal axis.
        ylabel: The label of the vertical axis.
        xlim: The ends of the horizontal axis. By default, those of the curves.
        ylim: The same for the vertical axis.
        xticks: From each tick's place to its text. By default, round whole numbers.
        yticks: The same for the vertical axis. By default, round numbers.
        note: A sentence on how to read it.

    Returns:
        A panel for a ``View``.
    """
    copies = [
        curve._replace(**{name: np.array(getattr(curve, name), float).tolist() for name in ("x", "y", "low", "high")})
        for curve in curves
    ]
    x = _axis(xlabel, [value for each in copies for value in each.x], xlim, xticks, whole=True)
    y = _axis(ylabel, [value for each in copies for value in (*each.y, *each.low, *each.high)], ylim, yticks)
    lines = Lines(copies, x, y)
    return LineChart(title, functools.partial(_figure, lines), note=note, lines=lines)


def _axis(
    label: str,
    values: list[float],
    ends: tuple[float, float] | None,
    ticks: Mapping[float, str] | None,
    *,
    whole: bool = False,
) -> Axis:
    finite = np.array(values)[np.isfinite(values)]
    low, high = ends or ((finite.min(), finite.max()) if len(finite) else (0, 1))
    margin = 0.04 * (high - low) or 0.1 * abs(low) or 1
    low, high = float(low - margin), float(high + margin)
    if ticks is None:
        return Axis(label, low, high, _round_ticks(low, high, whole), whole)
    return Axis(label, low, high, dict(ticks))


def _round_ticks(low: float, high: float, whole: bool) -> dict[float, str]:
    places = MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low, high)
    return {float(place): f"{place:z.6g}" for place in np.round(places, 12) if low <= place <= high}


def chart_grid(charts: Sequence[Chart]) -> Figure:
    """Draw line charts side by side for a report, each under its title, and with one legend for all.

    Args:
        charts: One or more from ``line_chart``. They stand up to three across.

    Returns:
        The figure.
    """
    panels = []
    for chart in charts:
        if not (isinstance(chart, LineChart) and chart.lines):
            raise UsageError(f"A grid takes charts from `line_chart`, and {chart.title!r} is not one.")
        panels.append((chart.title, chart.lines))
    figure = new_grid([(lines.x.label, lines.y.label, title) for title, lines in panels])
    for axes, (_, lines) in zip(figure.axes, panels, strict=True):
        _draw(axes, lines)
    legend_below(figure)
    return figure


def _figure(lines: Lines) -> Figure:
    figure, axes = small_axes(lines.x.label, lines.y.label)
    figure.set_layout_engine("constrained")
    _draw(axes, lines)
    if axes.get_legend_handles_labels()[1]:
        legend_above(axes)
    return figure


def _draw(axes: Axes, lines: Lines) -> None:
    for each in lines.curves:
        if each.low and each.line:
            name = None if each.y else each.label
            axes.fill_between(each.x, each.low, each.high, color=each.color, alpha=0.18, linewidth=0, label=name)
        elif each.low:
            axes.vlines(each.x, each.low, each.high, color=each.color, linewidth=1)
        if each.y:
            look = {"marker": each.marker, "linestyle": each.line, "markersize": 4, "alpha": 0.3 if each.faint else 1}
            axes.plot(each.x, each.y, color=each.color, label=each.label, **look)  # type: ignore[arg-type]
    axes.set(xlim=lines.x[1:3], ylim=lines.y[1:3])
    axes.set_xticks(list(lines.x.ticks), list(lines.x.ticks.values()))
    axes.set_yticks(list(lines.y.ticks), list(lines.y.ticks.values()))
