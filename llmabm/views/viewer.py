"""The page that any model has: its agents on their network or grid, and its reporters over time."""

import functools
import math
import numbers
import typing
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from llmabm.parameters import Parameters
from llmabm.plotting import GREY, color, small_axes
from llmabm.views.panels import Chart, Dot, Panel, Scene, View

MOST_KINDS, MOST_CHARTS, MOST_LINES, MOST_NAMES, LARGEST_SPRING = 7, 3, 3000, 16, 300
_RULES = ("ge", "gt", "le", "lt", "multiple_of")


class Slider(NamedTuple):
    """A control for a number.

    Attributes:
        low: The least value. The app widens the range to reach the starting value.
        high: The greatest value.
        step: The gap between values. If it is an ``int``, the parameter gets whole numbers.
    """

    low: float
    high: float
    step: float


Control = Slider | list[Any]
"""A range, or the values to choose among."""


class Viewer:
    """A model's page in the app. Subclass it, and return the class from ``LLMModel.viewer``.

    The app makes one viewer for each run, and each argument becomes an attribute.

    Args:
        model: The run's ``LLMModel``.
        build: ``build(Model, **params)`` makes another model on the same LLM, such as a baseline. It gives None if
            a recording lacks the calls, and always in ``figures``.
        live: Whether new calls cost time or money.

    Attributes:
        color_by: The agent reporter that colours the dots. Set it on the class. By default, the last.
    """

    color_by: ClassVar[str | None] = None

    def __init__(self, model: Any, build: Callable[..., Any], live: bool) -> None:
        self.model, self.build, self.live = model, build, live
        self._colors: dict[str, str] = {}

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        """Say what a visitor may set. By default, numbers, switches and fixed choices, but not ``top_p``.

        Args:
            params: The starting values.

        Returns:
            For each parameter by name, a ``Slider`` or a list of the values to choose among. The app adds ``seed``.
        """
        found: dict[str, Control] = {}
        for name, field in type(params).model_fields.items():
            value = getattr(params, name)
            if typing.get_origin(field.annotation) is typing.Literal:
                found[name] = list(typing.get_args(field.annotation))
            elif isinstance(value, bool):
                found[name] = [False, True]
            elif name == "temperature":
                found[name] = Slider(0, 2, 0.05)
            elif isinstance(value, int | float) and name not in ("seed", "top_p"):
                found[name] = _slider(float(value) if field.annotation is float else value, field.metadata)
        return found

    @classmethod
    def implied(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Parameters that must change to go with what a visitor has set."""
        return {}

    def view(self) -> View:
        """Describe the model as it stands. It is called once the model is built, and after each step.

        Returns:
            By default, the agents on their network or grid, and charts of the first three numeric model reporters.
        """
        series = getattr(getattr(self.model, "datacollector", None), "model_vars", {})
        numeric = {name: list(own) for name, own in series.items() if own and isinstance(own[-1], numbers.Real)}
        step = self.model.current_step
        panels: list[Panel] = [self._agents()]
        panels += [Chart(name, functools.partial(_series, name, own, step)) for name, own in numeric.items()]
        return View(f"Step {step}", panels[: 1 + MOST_CHARTS])

    def _agents(self) -> Scene:
        model, agents = self.model, list(self.model.agents)
        rows = [reported(agent) for agent in agents]
        name = self.color_by or next(reversed(rows[0]), "") if rows else ""
        looks, legend = self._looks([row.get(name) for row in rows])
        dots = [Dot(agent.unique_id, 0, 0, *look) for agent, look in zip(agents, looks, strict=True)]
        if len(agents) <= MOST_NAMES:
            names = (str(getattr(agent, "name", None) or "")[:20] for agent in agents)
            dots = [dot._replace(label=own) for dot, own in zip(dots, names, strict=True)]
        title = f"Agents, by {name}" if name else "Agents"
        cells: list[Any] = [
            getattr(getattr(each, "cell", None), "coordinate", getattr(each, "pos", None)) for each in agents
        ]
        on_grid = [(cell, dot) for cell, dot in zip(cells, dots, strict=True) if np.shape(cell) == (2,)]
        if not model.network and on_grid and (bounds := _bounds(model)) is not None:
            return _continuous_scene(title, on_grid, bounds, legend)
        if not model.network and on_grid:
            return _grid_scene(title, on_grid, getattr(model, "grid", None), legend)
        graph = nx.Graph() if model.network is None else model.network.copy()
        nodes = [("alone", each.unique_id) if getattr(each, "node", None) is None else each.node for each in agents]
        graph.add_nodes_from(nodes)
        graph.remove_nodes_from(set(graph) - set(nodes))  # Of agents that were removed.
        return network_scene(title, graph, dict(zip(nodes, dots, strict=True)), legend)

    def _looks(self, values: Sequence[Any]) -> tuple[list[tuple[str, str]], dict[str, str]]:
        """Each value's colour and mark, and the legend. A kind keeps its colour for the whole run."""
        values = [None if pd.isna(value) is True else value for value in values]
        known = [value for value in values if value is not None]
        if known and all(map(_is_number, known)):
            low, high = (pick(filter(math.isfinite, known), default=0) for pick in (min, max))
            shades = {v: to_hex(matplotlib.colormaps["viridis"](0.8 * (v - low) / (high - low or 1))) for v in known}
            looks = [(GREY, "") if value is None else (shades[value], _short(value)) for value in values]
            return looks, {f"{value:.4g}": shades.get(value, GREY) for value in (low, high)}
        for value in map(str, known):
            if len(self._colors) < MOST_KINDS:
                self._colors.setdefault(value, color(len(self._colors)))
        looks = [(GREY, "") if each is None else (self._colors.get(str(each), GREY), str(each)[:1]) for each in values]
        return looks, {kind[:40]: shade for kind, shade in self._colors.items()}


def reported(agent: Any) -> dict[str, Any]:
    """Read what the model's agent reporters say of an agent now. Nothing is collected.

    Args:
        agent: Any Mesa agent.

    Returns:
        Each reporter's value, by name. Empty if the model has no ``datacollector``.
    """
    reporters = getattr(getattr(agent.model, "datacollector", None), "agent_reporters", {})
    return {
        name: getattr(agent, each, None) if isinstance(each, str) else each(agent) for name, each in reporters.items()
    }


def network_scene(title: str, graph: "nx.Graph[Any]", dots: Mapping[Any, Dot], legend: Mapping[str, str]) -> Scene:
    """Lay out a network, and put each node's dot in its place.

    Args:
        title: The scene's heading.
        graph: It is drawn as a ring if it is dense, is not connected, or has under 4 or over 300 nodes.
        dots: From a node to its dot, whose ``x`` and ``y`` are replaced. A node may have none.
        legend: From each label to its colour.

    Returns:
        A scene of the default size, with the first 3,000 edges as its ties.
    """
    width, height = Scene.size
    place = {node: index for index, node in enumerate(graph)}
    edges = tuple((place[one], place[other]) for one, other in graph.edges())
    spots = _layout(len(graph), edges) * [0.42 * width, 0.39 * height] + [width / 2, 0.48 * height]
    return Scene(
        title,
        [dot._replace(x=float(spots[place[node], 0]), y=float(spots[place[node], 1])) for node, dot in dots.items()],
        radius=min(5.5, 22 / math.sqrt(len(graph) or 1)),
        ties=[(*spots[one].tolist(), *spots[other].tolist()) for one, other in edges[:MOST_LINES]],
        legend=dict(legend),
    )


@functools.lru_cache(maxsize=64)
def _layout(n: int, edges: tuple[tuple[int, int], ...]) -> Any:
    """Each node's place, from -1 to 1 both ways."""
    graph: nx.Graph[int] = nx.empty_graph(n)
    graph.add_edges_from(edges)
    if not 3 < n <= LARGEST_SPRING or nx.density(graph) > 0.6 or not nx.is_connected(graph):
        angles = 2 * np.pi * np.arange(n) / (n or 1)
        return np.column_stack([np.sin(angles), -np.cos(angles)])
    spots = np.array(list(nx.kamada_kawai_layout(graph).values()))
    return 2 * (spots - spots.min(axis=0)) / np.maximum(np.ptp(spots, axis=0), 1e-9) - 1


def _grid_scene(title: str, placed: list[tuple[Any, Dot]], grid: Any, legend: dict[str, str]) -> Scene:
    """Agents who share a cell stand in a ring inside it."""
    crowds = defaultdict(list)
    for cell, dot in placed:
        crowds[tuple(map(float, cell))].append(dot)
    reach = [int(max(axis)) + 1 for axis in zip(*crowds, strict=True)]
    width, height = (getattr(grid, side, most) for side, most in zip(("width", "height"), reach, strict=True))
    lines = [(x, 0, x, height) for x in range(width + 1)] + [(0, y, width, y) for y in range(height + 1)]
    dots = [
        dot._replace(x=x + 0.5 + offset[0], y=y + 0.5 + offset[1])
        for (x, y), crowd in crowds.items()
        for dot, offset in zip(crowd, (0.25 * (len(crowd) > 1) * _layout(len(crowd), ())).tolist(), strict=True)
    ]
    return Scene(title, dots, (width, height), 0.42 if len(dots) == len(crowds) else 0.2, lines, legend=legend)


def _bounds(model: Any) -> Any:
    """The least and greatest x and y of a model's continuous space, if it has one."""
    for space in vars(model).values():
        if type(space).__name__ == "ContinuousSpace":
            old = not hasattr(space, "dimensions")
            return np.array(
                [[space.x_min, space.x_max], [space.y_min, space.y_max]] if old else space.dimensions, float
            )
    return None


def _continuous_scene(title: str, placed: list[tuple[Any, Dot]], bounds: Any, legend: dict[str, str]) -> Scene:
    width, height = np.ptp(bounds, axis=1).tolist()
    dots = [dot._replace(x=float(x - bounds[0, 0]), y=float(y - bounds[1, 0])) for (x, y), dot in placed]
    frame = [(0, 0, width, 0), (width, 0, width, height), (width, height, 0, height), (0, height, 0, 0)]
    return Scene(title, dots, (width, height), max(width, height) / 50, frame, legend=legend)


def _slider(value: float, rules: Sequence[Any]) -> Slider:
    """Between the field's own bounds, but no further than a few times the starting value."""
    bounds = {name: getattr(rule, name) for rule in rules for name in _RULES if hasattr(rule, name)}
    reach = 4 * abs(value) or (10 if isinstance(value, int) else 1)
    step = bounds.get("multiple_of", 1 if isinstance(value, int) else 10.0 ** math.floor(math.log10(reach / 20)))
    low = bounds.get("ge", bounds["gt"] + step if "gt" in bounds else -reach if value < 0 else 0)
    high = bounds.get("le", bounds["lt"] - step if "lt" in bounds else reach)
    return Slider(max(low, -reach), min(high, reach), step)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _short(value: float) -> str:
    """
    >>> [_short(value) for value in (0.127, 250, 31000)]
    ['0.13', '250', '']
    """
    return f"{float(value):.2g}" if abs(value) < 10 else f"{float(value):.0f}" if abs(value) < 10_000 else ""


def _series(name: str, values: list[Any], step: int) -> Figure:
    figure, axes = small_axes("step", name)
    figure.set_layout_engine("constrained")  # A user's numbers can be of any width.
    axes.plot(
        range(step + 1 - len(values), step + 1),
        [float(each) if _is_number(each) else np.nan for each in values],
        "o-",
        color=color(0),
    )
    return figure
