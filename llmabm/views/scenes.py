"""Where agents are drawn: on a network, a grid or a continuous space."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.colors import to_hex

from llmabm.plotting import GREY
from llmabm.views.panels import Dot, Scene

MOST_LINES, LARGEST_SPRING = 3000, 300


@dataclass(frozen=True)
class ShadedScene(Scene):
    """Its dots' colours stand for ``values``, by agent, on a scale between two ``ends``."""

    values: Mapping[int | None, float] = field(default_factory=dict)
    ends: tuple[float, float] = (0, 1)

    def shaded(self, ends: tuple[float, float]) -> Self:
        low, high = ends
        shades = {
            value: to_hex(matplotlib.colormaps["viridis"](0.8 * (value - low) / (high - low or 1)))
            for value in {*ends, *self.values.values()}
        }
        own = {agent: shades[value] for agent, value in self.values.items()}
        dots = [dot._replace(color=own.get(dot.agent, GREY)) for dot in self.dots]
        return replace(self, dots=dots, legend={f"{value:.4g}": shades[value] for value in ends}, ends=ends)


def network_scene(
    title: str,
    graph: "nx.Graph[Any]",
    dots: Mapping[Any, Dot],
    legend: Mapping[str, str],
    *,
    groups: Mapping[Any, Hashable] | None = None,
    note: str = "",
) -> Scene:
    """Lay out a network, and put each node's dot in its place.

    Args:
        title: The scene's heading.
        graph: A ``lattice`` is drawn as a grid. Any other is drawn as a ring if it is dense, is not connected, or has
            under 4 or over 300 nodes.
        dots: From a node to its dot, whose ``x`` and ``y`` are replaced. A node may have none.
        legend: From each label to its colour.
        groups: From every node to its group. Each group is then drawn as a ring of its own.
        note: A sentence on how to read it.

    Returns:
        A scene of the default size, with the first 3,000 edges as its ties.
    """
    width, height = Scene.size
    place = {node: index for index, node in enumerate(graph)}
    edges = tuple((place[one], place[other]) for one, other in graph.edges())
    if groups:
        spots = _rings([groups[node] for node in graph])
    elif (side := graph.graph.get("lattice_side")) and graph and all(isinstance(node, int) for node in graph):
        spots = _stretched([(node % side, node // side) for node in graph])
    else:
        spots = _layout(len(graph), edges)
    spots = spots * [0.42 * width, 0.39 * height] + [width / 2, 0.48 * height]
    return Scene(
        title,
        [dot._replace(x=float(spots[place[node], 0]), y=float(spots[place[node], 1])) for node, dot in dots.items()],
        radius=min(5.5, 22 / math.sqrt(len(graph) or 1)),
        ties=[(*spots[one].tolist(), *spots[other].tolist()) for one, other in edges[:MOST_LINES]],
        legend=dict(legend),
        note=note,
    )


def _rings(groups: Sequence[Hashable]) -> Any:
    names = list(dict.fromkeys(groups))
    columns = len(names) if len(names) <= 4 else math.ceil(math.sqrt(2 * len(names)))
    cells = np.array([columns, math.ceil(len(names) / columns)])
    spots = np.zeros((len(groups), 2))
    for number, name in enumerate(names):
        members = [place for place, group in enumerate(groups) if group == name]
        centre = (2 * np.array([number % columns, number // columns]) + 1) / cells - 1
        spots[members] = 1.1 * centre + [0.65, 0.75] * _layout(len(members), ()) / cells
    return spots


@functools.lru_cache(maxsize=64)
def _layout(n: int, edges: tuple[tuple[int, int], ...]) -> Any:
    """Each node's place, from -1 to 1 both ways."""
    graph: nx.Graph[int] = nx.empty_graph(n)
    graph.add_edges_from(edges)
    if not 3 < n <= LARGEST_SPRING or nx.density(graph) > 0.6 or not nx.is_connected(graph):
        angles = 2 * np.pi * np.arange(n) / (n or 1)
        return np.column_stack([np.sin(angles), -np.cos(angles)])
    return _stretched(list(nx.kamada_kawai_layout(graph).values()))


def _stretched(places: Sequence[Any]) -> Any:
    spots = np.array(places, float)
    return 2 * (spots - spots.min(axis=0)) / np.maximum(np.ptp(spots, axis=0), 1e-9) - 1


def grid_scene(title: str, placed: list[tuple[Any, Dot]], grid: Any, legend: dict[str, str]) -> Scene:
    """The first row is at the bottom, as Mesa draws it. Agents who share a cell stand in a ring inside it."""
    crowds = defaultdict(list)
    for cell, dot in placed:
        crowds[tuple(map(float, cell))].append(dot)
    reach = [int(max(axis)) + 1 for axis in zip(*crowds, strict=True)]
    width, height = (getattr(grid, side, most) for side, most in zip(("width", "height"), reach, strict=True))
    lines = [(x, 0, x, height) for x in range(width + 1)] + [(0, y, width, y) for y in range(height + 1)]
    dots = [
        dot._replace(x=x + 0.5 + offset[0], y=height - y - 0.5 + offset[1])
        for (x, y), crowd in crowds.items()
        for dot, offset in zip(crowd, (0.25 * (len(crowd) > 1) * _layout(len(crowd), ())).tolist(), strict=True)
    ]
    return Scene(title, dots, (width, height), 0.42 if len(dots) == len(crowds) else 0.2, lines, legend=legend)


def spread_out(dots: Sequence[Dot], radius: float, height: float) -> list[Dot]:
    """Make the dots of a crowded map legible.

    Args:
        dots: One that would cover an earlier one moves to the nearest free spot. Each label goes above or below its
            dot, wherever it stays on the map and covers less of the other dots and labels.
        radius: That of the scene's dots.
        height: That of the scene.

    Returns:
        The dots, in the same order.
    """
    placed: list[Dot] = []
    for dot in dots:
        spots = ((dot.x + radius * across, dot.y + radius * down) for across, down in _outward())
        x, y = next(spot for spot in spots if not any(math.dist(spot, each[1:3]) < 1.999 * radius for each in placed))
        placed.append(dot._replace(x=x, y=y))

    def label_y(dot: Dot) -> float:
        return dot.y + radius * (-1.7 if dot.label_above else 1.7)

    def clutter(dot: Dot) -> tuple[bool, float]:
        others = [other for other in placed if other.agent != dot.agent]
        spots = [(other.x, other.y, 2.5) for other in others]
        spots += [(other.x, label_y(other), 4) for other in others if other.label]
        covered = sum(
            max(0, reach * radius - abs(x - dot.x)) * max(0, 1.5 * radius - abs(y - label_y(dot)))
            for x, y, reach in spots
        )
        return not 0 < label_y(dot) < height, covered

    for place in 2 * [place for place, dot in enumerate(dots) if dot.label]:
        placed[place] = min((placed[place]._replace(label_above=above) for above in (False, True)), key=clutter)
    return placed


def _outward() -> Iterator[tuple[float, float]]:
    """Ever further from the origin, and evenly all round, as a sunflower's seeds lie."""
    for seed in itertools.count():
        reach, angle = 0.3 * math.sqrt(seed), seed * math.pi * (3 - math.sqrt(5))
        yield reach * math.cos(angle), reach * math.sin(angle)


def place_of(agent: Any) -> Any:
    """An agent's coordinates on a grid or in a continuous space, if it is in one."""
    place: Any = getattr(getattr(agent, "cell", None), "coordinate", getattr(agent, "pos", None))
    return place if np.shape(place) == (2,) else None


def bounds_of(model: Any) -> Any:
    """The least and greatest x and y of a model's continuous space, if it has one."""
    for space in vars(model).values():
        if type(space).__name__ == "ContinuousSpace":
            old = not hasattr(space, "dimensions")
            return np.array(
                [[space.x_min, space.x_max], [space.y_min, space.y_max]] if old else space.dimensions, float
            )
    return None


def continuous_scene(title: str, placed: list[tuple[Any, Dot]], bounds: Any, legend: dict[str, str]) -> Scene:
    width, height = np.ptp(bounds, axis=1).tolist()
    dots = [dot._replace(x=float(x - bounds[0, 0]), y=float(bounds[1, 1] - y)) for (x, y), dot in placed]
    frame = [(0, 0, width, 0), (width, 0, width, height), (width, height, 0, height), (0, height, 0, 0)]
    return Scene(title, dots, (width, height), max(width, height) / 50, frame, legend=legend)
