"""The scorecard's figures. Every measure is drawn in points of 100."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from llmabm import Plot
from llmabm.intervals import Estimate
from llmabm.models.games import measures
from llmabm.models.games.people import as_estimate
from llmabm.models.games.scorecard import Cell, Row
from llmabm.plotting import GREY, color, style

MOST_ROWS, MOST_SETTINGS = 60, 24
FORMS = {"plain": (color(0), "o"), "disguised": (color(1), "s")}
PEOPLE, TWIN = "#000000", color(2)


def report(cells: Sequence[Cell], distances: Sequence[Row], effects: Sequence[Row]) -> list[Plot]:
    plots = []
    if compared := [row for row in distances if "distance" in row]:
        caption = "The grey bar reaches as far as 95% of human samples of this size would, or over the published range."
        plots.append(Plot("distances", distance_figure(compared[:MOST_ROWS]), caption))
    if effects:
        plots.append(
            Plot("treatments", effect_figure(effects[:MOST_ROWS]), "Each treatment's effect, with 95% intervals.")
        )
    for game, setting in list(dict.fromkeys((cell.game, cell.setting) for cell in cells))[:MOST_SETTINGS]:
        own = [cell for cell in cells if (cell.game, cell.setting) == (game, setting) and cell.values]
        if own and game.compared:
            caption = f"{', '.join(filter(None, [game.name, setting]))}. The twin is rule-based: {game.twin}."
            plots.append(Plot(game.name, game_figure(own), f"{caption} Bands are 95% intervals."))
    return plots


def distance_figure(rows: Sequence[Row]) -> Figure:
    figure, axes, places = _rows_figure(rows, "distance from people, in points of 100")
    for row, (y, middle) in zip(rows, places, strict=True):
        axes.barh(middle, 100 * row["limit"], 0.7, color="#dcdcdc", label="people's own sampling")
        _point(axes, row["distance"], y, *FORMS[row["form"]], f"agents, {row['form']}")
        for name, shade, marker in ("twin", TWIN, "^"), ("random", GREY, "x"), ("selfish", GREY, "|"):
            axes.plot(100 * row[name], middle, marker, color=shade, label=f"{name} (rule-based)")
    axes.set_xlim(left=-0.5)
    return _with_legend(figure)


def effect_figure(rows: Sequence[Row]) -> Figure:
    figure, axes, places = _rows_figure(rows, "effect, in points of 100")
    axes.axvline(0, color=GREY, linewidth=1)
    for row, (y, middle) in zip(rows, places, strict=True):
        _point(axes, row["effect"], y, *FORMS[row["form"]], f"agents, {row['form']}")
        axes.plot(100 * row["twin"], middle, "^", color=TWIN, label="twin (rule-based)")
        if isinstance(row["people"], Estimate):
            _point(axes, row["people"], middle, PEOPLE, "D", "people")
    return _with_legend(figure)


def game_figure(cells: Sequence[Cell]) -> Figure:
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
            if name:
                _distributions(axes, own, name)
            else:
                _paths(axes, own)
    for axes in grid[:, 1:].flat:
        axes.set_ylabel("")
    return _with_legend(figure)


def draw_path(axes: Axes, path: Mapping[int, Estimate], shade: str, line: str, label: str, scale: float = 100) -> None:
    value, _, low, high = scale * np.array(list(path.values())).reshape(-1, 4).T
    axes.plot(list(path), value, line, color=shade, label=label, markersize=3)
    axes.fill_between(
        list(path), np.maximum(low, 0), np.minimum(high, max(scale, *value, 0)), color=shade, alpha=0.12, linewidth=0
    )


def _paths(axes: Axes, cells: Sequence[Cell]) -> None:
    first, name = cells[0], cells[0].game.path
    if (human := first.human(name)) and human.path:
        draw_path(axes, {step: as_estimate(each) for step, each in human.path.items()}, PEOPLE, "D-", "people")
    for late in (each.span for measure in first.game.compared if (each := first.human(measure)) and each.span):
        axes.vlines(first.params.rounds + 0.5, 100 * late[0], 100 * late[1], PEOPLE, linewidth=4, label="people, late")
    if name in first.baselines["rule"]:
        twin = measures.path(first.baselines["rule"][name])
        axes.plot(list(twin), [100 * each.value for each in twin.values()], "--", color=TWIN, label="twin (rule-based)")
    for cell in (cell for cell in cells if name in cell.values):
        shade, marker = FORMS[cell.params.form]
        draw_path(axes, measures.path(cell.values[name]), shade, f"{marker}-", f"agents, {cell.params.form}")
    axes.set(xlabel="round", ylabel=name.replace("_", " "))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def _distributions(axes: Axes, cells: Sequence[Cell], name: str) -> None:
    points = np.linspace(0, 100, measures.STEPS + 1)
    if human := cells[0].human(name):
        axes.bar(points, 100 * np.array(human.shares), 4.4, color="#b9b9b9", label="people's distribution")
    for cell in (cell for cell in cells if name in cell.values):
        shares, (shade, marker) = (
            measures.counts(cell.values[name]).sum(0) / len(cell.values[name]),
            FORMS[cell.params.form],
        )
        axes.plot(
            points,
            100 * shares,
            f"{marker}-",
            color=shade,
            markersize=3,
            linewidth=1,
            label=f"agents, {cell.params.form}",
        )
    axes.set(xlabel=name.replace("_", " "), ylabel="% of decisions")
    if not any(name in cell.values for cell in cells):
        axes.set_axis_off()


def _rows_figure(rows: Sequence[Row], xlabel: str) -> tuple[Figure, Axes, list[tuple[float, int]]]:
    """The two forms share a line. Each row gets its own height, and that of its line."""
    labels = list(map(_label, rows))
    lines = list(dict.fromkeys(labels))
    figure = Figure(figsize=(7.2, 1.3 + 0.5 * len(lines)), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylim=(len(lines) - 0.5, -0.5))
    axes.set_yticks(range(len(lines)), lines, fontsize="small")
    style(axes)
    middles = [lines.index(label) for label in labels]
    return (
        figure,
        axes,
        [(y + (-0.22 if row["form"] == "plain" else 0.22), y) for y, row in zip(middles, rows, strict=True)],
    )


def _label(row: Row) -> str:
    parts = [row[key] for key in ("game", "treatment", "setting") if row.get(key) not in (None, "", "standard")]
    return f"{', '.join(parts)}\n{row.get('measure') or row['contrast']}".replace("_", " ")


def _point(axes: Axes, estimate: Estimate, y: float, shade: str, marker: str, label: str) -> None:
    axes.plot([100 * estimate.low, 100 * estimate.high], [y, y], color=shade, linewidth=1.5)
    axes.plot(100 * estimate.value, y, marker, color=shade, markersize=5, label=label)


def _with_legend(figure: Figure) -> Figure:
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if labels := sorted(entries):
        figure.legend(
            [entries[label] for label in labels],
            labels,
            loc="outside lower center",
            ncols=3,
            frameon=False,
            fontsize="small",
        )
    return figure
