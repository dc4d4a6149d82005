"""The scorecard's figures. Every measure is drawn in points of 100."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from llmabm import Plot
from llmabm.intervals import Estimate
from llmabm.models.games import measures
from llmabm.models.games.scorecard import BASELINES, Cell, Row, row_name
from llmabm.plotting import GREY, color, dot_plot, draw_path, legend_below, style

MOST_ROWS, MOST_SETTINGS = 60, 24
LOOKS = {"agents, plain": (color(0), "o"), "agents, disguised": (color(1), "s"), "people": ("#000000", "D")}
LOOKS |= {"twin (rule-based)": (color(2), "^"), "random (rule-based)": (GREY, "x"), "selfish (rule-based)": (GREY, "|")}
IN_POINTS = FuncFormatter(lambda value, _: f"{round(100 * value, 6):zg}")


def report(cells: Sequence[Cell], distances: Sequence[Row], effects: Sequence[Row]) -> list[Plot]:
    plots = []
    if distances := distances[:MOST_ROWS]:
        figure = _rows_figure(distances, "distance", "distance from people, in points of 100")
        limits = list({_label(row): row["limit"] for row in distances}.values())
        figure.axes[0].barh(range(len(limits)), limits, 0.8, color="#dcdcdc", label="people's own sampling")
        legend_below(figure)
        caption = "The grey bar reaches as far as 95% of human samples of this size would, or over the published range."
        plots.append(Plot("distances", figure, caption))
    if effects:
        figure = _rows_figure(effects[:MOST_ROWS], "effect", "effect, in points of 100")
        plots.append(Plot("treatments", figure, "Each treatment's effect, with 95% intervals."))
    for game, setting in list(dict.fromkeys((cell.game, cell.setting) for cell in cells))[:MOST_SETTINGS]:
        own = [cell for cell in cells if (cell.game, cell.setting) == (game, setting) and cell.values]
        if own and game.compared:
            caption = (
                f"{', '.join(filter(None, [game.name, setting]))}. The twin is a rule-based baseline: {game.twin}."
            )
            plots.append(Plot(game.name, _game_figure(own), f"{caption} Bands are 95% intervals."))
    return plots


def _rows_figure(rows: Sequence[Row], column: str, xlabel: str) -> Figure:
    """The two forms share a line."""
    lines: dict[str, dict[str, Estimate | float]] = {}
    for row in rows:
        line = lines.setdefault(_label(row), {})
        line |= {f"agents, {row['form']}": row[column]}
        line |= {f"{name} (rule-based)": row[name] for name in BASELINES.values() if name in row}
        if column == "effect" and isinstance(row["people"], Estimate):
            line["people"] = row["people"]
    figure = dot_plot({xlabel: lines}, LOOKS)
    figure.axes[0].axvline(0, color=GREY, linewidth=0.8)
    figure.axes[0].xaxis.set_major_formatter(IN_POINTS)
    return figure


def _label(row: Row) -> str:
    return row_name(row, without="form").replace("_", " ")


def _game_figure(cells: Sequence[Cell]) -> Figure:
    """A column for each treatment. Above, the path by round; below, each compared distribution."""
    game, treatments = cells[0].game, list(dict.fromkeys(cell.params.treatment for cell in cells))
    panels = [""] if any(cell.params.rounds > 1 for cell in cells) else []
    panels += [name for name in game.compared if not any((human := cell.human(name)) and human.span for cell in cells)]
    shape = (len(panels) or 1, len(treatments))
    figure = Figure(figsize=(7.2, 1 + 2.2 * shape[0]), layout="constrained")
    grid = figure.subplots(*shape, sharey="row", squeeze=False)
    for column, treatment in zip(grid.T, treatments, strict=True):
        column[0].set_title(treatment.replace("_", " "), fontsize="medium", loc="left")
        own = [cell for cell in cells if cell.params.treatment == treatment]
        for axes, name in zip(column, panels, strict=False):
            style(axes)
            axes.yaxis.set_major_formatter(IN_POINTS)
            if name:
                _distributions(axes, own, name)
            else:
                _paths(axes, own)
    for axes in grid[:, 1:].flat:
        axes.set_ylabel("")
    legend_below(figure)
    return figure


def _paths(axes: Axes, cells: Sequence[Cell]) -> None:
    def draw(series: str, path: Mapping[int, Estimate]) -> None:
        (shade, marker), top = LOOKS[series], max(1, *(each.value for each in path.values()))
        draw_path(axes, {step: each.within(0, top) for step, each in path.items()}, series, shade, f"{marker}-")

    first, name = cells[0], cells[0].game.path
    if (human := first.human(name)) and human.path:
        draw("people", human.path)
    for late in (each.span for measure in first.game.compared if (each := first.human(measure)) and each.span):
        axes.vlines(first.params.rounds + 0.5, late[0], late[1], "black", linewidth=4, label="people, late")
    if name in first.baselines["twin"]:
        twin = first.baselines["twin"][name].groupby("step")["value"].mean()
        axes.plot(twin, "--", color=color(2), label="twin (rule-based)")
    for cell in (cell for cell in cells if name in cell.values):
        draw(f"agents, {cell.params.form}", measures.path(cell.values[name]))
    axes.set(xlabel="round", ylabel=name.replace("_", " "))


def _distributions(axes: Axes, cells: Sequence[Cell], name: str) -> None:
    points = np.linspace(0, 100, measures.STEPS + 1)
    if human := cells[0].human(name):
        axes.bar(points, human.shares, 4.4, color="#b9b9b9", label="people's distribution")
    for cell in (cell for cell in cells if name in cell.values):
        shade, marker = LOOKS[series := f"agents, {cell.params.form}"]
        shares = measures.counts(cell.values[name]).sum(0) / len(cell.values[name])
        axes.plot(points, shares, f"{marker}-", color=shade, markersize=3, linewidth=1, label=series)
    axes.set(xlabel=name.replace("_", " "), ylabel="% of decisions")
    if not any(name in cell.values for cell in cells):
        axes.set_axis_off()
