"""The town's figures."""

import math
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from llmabm import Plot
from llmabm.models.town.cast import first_name
from llmabm.models.town.layout import DOOR, HEDGE, WALL, WATER
from llmabm.plotting import GREY, color, legend_below, new_axes

_GROUND = {WALL: "#6b5d50", HEDGE: "#4f8a55", WATER: "#8cc4e6", DOOR: "#c89b5c"}
_STREET, _GRASS, _HOME, _PUBLIC = "#e9e6df", "#cfe6bd", "#fbf3df", "#ffffff"
MOST_NAMED = 6
_HOUR = pd.Timedelta(hours=1)


def ground_colors(layout: dict[str, Any], homes: set[str]) -> list[list[str]]:
    rows = layout["rows"]
    colors = [[_GROUND.get(mark, _STREET) for mark in row] for row in rows]
    for room in layout["rooms"]:
        outdoors = any(HEDGE in rows[y][max(0, x - 1) : x + 2] for x, y in room["cells"])
        for x, y in room["cells"]:
            colors[y][x] = _GRASS if outdoors else _HOME if room["place"] in homes else _PUBLIC
    return colors


def place_signs(layout: dict[str, Any]) -> list[tuple[str, int, int, int]]:
    """Each place's name, its first and last column, and the row of the wall above it."""
    places: dict[str, list[Any]] = {}
    for room in layout["rooms"]:
        places.setdefault(room["place"], []).extend(room["cells"])
    return [
        (place, min(xs), max(xs), min(ys) - 1)
        for place, cells in places.items()
        for xs, ys in [zip(*cells, strict=True)]
    ]


def town_map(layout: dict[str, Any], homes: set[str], people: pd.DataFrame, when: str) -> Plot:
    rows = layout["rows"]
    image = np.array([list(map(to_rgb, row)) for row in ground_colors(layout, homes)])
    figure = Figure(figsize=(9, min(12, 0.3 + 9 * len(rows) / len(rows[0]))), layout="constrained")
    axes = figure.subplots()
    axes.imshow(image, interpolation="none")
    axes.set_axis_off()
    axes.set_title(when, fontsize="medium", loc="left")
    for thing in layout["objects"]:
        axes.plot(*thing["point"], "s", color="#b9a88f", markersize=4.5)
    for room in layout["rooms"]:
        if room["place"] not in homes:
            axes.text(
                room["label"][0] + 0.5,
                room["label"][1] + 1,
                room["name"],
                color=GREY,
                fontsize=6,
                ha="center",
                va="center",
            )
    for place, _, right, above in place_signs(layout):
        box = {"facecolor": _GROUND[WALL], "edgecolor": "none", "pad": 1}
        axes.text(right + 0.4, above, place, color="white", fontsize=7, ha="right", va="center", bbox=box)
    axes.plot(people["x"], people["y"], "o", color=color(1), markersize=6, markeredgecolor="white", markeredgewidth=0.6)
    is_crowded = people["place"].map(people["place"].value_counts()) > MOST_NAMED
    for _, crowd in people[is_crowded].groupby("place"):
        _label(axes, f"{len(crowd)} residents", crowd["x"].mean(), crowd["y"].min())
    for _, here in people[~is_crowded].groupby(["x", "y"]):
        names = [first_name(name) for name in here["name"]]
        label = ", ".join(names) if len(names) <= 2 else f"{names[0]} +{len(names) - 1}"
        _label(axes, label, here["x"].mean(), here["y"].mean())
    return Plot("map", figure, f"The town on {when}. Dots are residents, and small squares are objects.")


def _label(axes: Any, text: str, x: float, y: float) -> None:
    tag = axes.annotate(text, (x, y), (0, 4), textcoords="offset points", fontsize=7, ha="center", color="#8a2b00")
    tag.set_path_effects([withStroke(linewidth=2, foreground="white")])


def diffusion(model: pd.DataFrame, interviews: pd.DataFrame, facts: list[str], n: int) -> Plot:
    figure, axes = new_axes("hours since 6:00 on the first day", "residents who know")
    start = pd.Timestamp(model["time"].iloc[0])
    for index, fact in enumerate(facts):
        hours = (pd.to_datetime(model["time"]) - start) / _HOUR
        axes.step(hours, model[f"know_{fact}"], where="post", color=color(index), label=f"{fact}: in memory")
        asked = interviews[interviews["fact"] == fact]
        if len(asked):
            confirmed = (asked["says"].eq(True) & asked["remembers"]).groupby(asked["time"]).sum()
            hours = (pd.to_datetime(confirmed.index.to_series()) - start) / _HOUR
            style: dict[str, Any] = {"color": color(index), "fillstyle": "none", "clip_on": False}
            axes.plot(hours, confirmed, "osD^"[index % 4], label=f"{fact}: and says so", **style)
    axes.set_ylim(0, n * 1.04)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure)
    return Plot("diffusion", figure, "Lines count who holds a memory of each fact. Marks count those who also say so.")


def tree(knowledge: pd.DataFrame, fact: str, start: pd.Timestamp, index: int) -> Plot:
    """Each knower on a row under their teller, at the hour when they first heard."""
    hours = dict(zip(knowledge["name"], (pd.to_datetime(knowledge["time"]) - start) / _HOUR, strict=True))
    told: nx.DiGraph[str] = nx.DiGraph()
    told.add_nodes_from(hours)
    told.add_edges_from(knowledge.dropna(subset="teller")[["teller", "name"]].itertuples(index=False, name=None))
    rows = {name: row for row, name in enumerate(nx.dfs_preorder_nodes(told))}
    figure, axes = new_axes("hours since 6:00 on the first day", "", f"Who first told whom: {fact}")
    figure.set_figheight(min(12, 1.3 + 0.22 * len(rows)))
    for teller, name in told.edges:
        axes.plot([hours[teller], hours[teller], hours[name]], [rows[teller], rows[name], rows[name]], color=GREY, lw=1)
    for name, row in rows.items():
        axes.plot(hours[name], row, "o", color=color(index))
        axes.annotate(first_name(name), (hours[name], row), (6, 0), textcoords="offset points", va="center", fontsize=8)
    last = max(1.0, *hours.values())
    axes.set(yticks=[], ylim=(len(rows) - 0.4, -0.6), xlim=(-0.03 * last, 1.12 * last))
    axes.spines["left"].set_visible(False)
    return Plot(
        f"tree {fact}", figure, f"A line runs down from each teller and across to the hour of telling ({fact})."
    )


def network(names: list[str], pairs: pd.DataFrame, start: pd.Timestamp) -> Plot:
    figure = Figure(figsize=(7.2, 5.4), layout="constrained")
    axes: Axes = figure.subplots()
    angles = {name: math.pi / 2 - 2 * math.pi * index / len(names) for index, name in enumerate(names)}
    spots = {name: np.array([math.cos(angle), math.sin(angle)]) for name, angle in angles.items()}
    is_new = pd.to_datetime(pairs["time"]) > start
    for label, shade, chosen in ("from the start", "#b5b5b5", ~is_new), ("met in the run", color(0), is_new):
        axes.plot([], [], color=shade, label=f"{label} ({chosen.sum()})")
        for one, other in pairs[chosen][["one", "other"]].to_numpy():
            axes.plot(*np.array([spots[one], spots[other]]).T, color=shade, linewidth=1)
    for name, (x, y) in spots.items():
        axes.plot(x, y, "o", color="#333333", markersize=5)
        axes.text(1.12 * x, 1.09 * y, first_name(name), ha="center", va="center", fontsize=8)
    axes.set(aspect="equal", xlim=(-1.25, 1.25), ylim=(-1.18, 1.18))
    axes.set_axis_off()
    legend_below(figure)
    return Plot("network", figure, "Pairs who know each other: by a tie in the cast, or because they have talked.")
