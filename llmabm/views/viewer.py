"""The page that any model has: its agents on their network or grid, and its reporters over time."""

import math
import numbers
import typing
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from llmabm.errors import NotRecorded
from llmabm.parameters import Parameters
from llmabm.plotting import GREY, color
from llmabm.views.charts import Curve, line_chart
from llmabm.views.panels import Chart, Dot, Panel, Scene, View
from llmabm.views.scenes import ShadedScene, bounds_of, continuous_scene, grid_scene, network_scene, place_of

MOST_KINDS, MOST_CHARTS, MOST_NAMES = 7, 3, 16
WIDEST_RANGE = 100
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


class TextBox(NamedTuple):
    """A control for a visitor's own words. It works only with a live LLM.

    Attributes:
        longest: The most characters that it takes.
    """

    longest: int = 200


Control = Slider | TextBox | list[Any]
"""A range, a text, or the values to choose among."""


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
        lesson_file: A TOML file of the page's words and experiments, beside the class's own file. Set it on the
            class. What it leaves out comes from the model's docstring and its parameters' descriptions.
        beside: The baselines that the page shows, by name. ``step_beside`` keeps them level with the run, and their
            tables are exported with its own.
    """

    color_by: ClassVar[str | None] = None
    lesson_file: ClassVar[str | Path | None] = None

    def __init__(self, model: Any, build: Callable[..., Any], live: bool) -> None:
        self.model, self.build, self.live = model, build, live
        self.beside: dict[str, Any] = {}
        self._colors: dict[str, str] = {}
        self._ends: Sequence[float] = ()

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        """Say what a visitor may set. By default, numbers, switches and fixed choices, but not ``top_p``.

        Args:
            params: The values as they stand, so that one control can bring up another.

        Returns:
            For each parameter by name, a ``Slider``, a ``TextBox`` or a list of values. The app adds ``seed``.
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

    def step_beside(self) -> None:
        """Step each model in ``beside`` up to the run's step. One whose calls a recording lacks is dropped."""
        for name, other in list(self.beside.items()):
            try:
                while other.current_step < self.model.current_step and not other.finished:
                    other.step()
            except NotRecorded:
                del self.beside[name]

    def view(self) -> View:
        """Describe the model as it stands. It is called once the model is built, and after each step.

        Returns:
            By default, the agents on their network or grid, and charts of the first three numeric model reporters.
        """
        series = getattr(getattr(self.model, "datacollector", None), "model_vars", {})
        numeric = {name: list(own) for name, own in series.items() if own and isinstance(own[-1], numbers.Real)}
        step = self.model.current_step
        panels: list[Panel] = [self._agents()]
        shown = list(numeric.items())[:MOST_CHARTS]
        panels += [_series(name, own, step, self.model.total_steps) for name, own in shown]
        return View(f"Step {step}", panels, shows=" ".join(_change(*each) for each in shown).strip())

    def _agents(self) -> Scene:
        """A kind keeps its colour for the whole run, and a scale of numbers only ever widens."""
        rows = {agent.unique_id: reported(agent) for agent in self.model.agents}
        name = self.color_by or next((next(reversed(row), "") for row in rows.values()), "")
        values = {key: row[name] for key, row in rows.items() if pd.isna(row.get(name)) is not True}
        title = f"Agents, by {name}" if name else "Agents"
        if values and all(map(_is_number, values.values())):
            seen = [*self._ends, *filter(math.isfinite, values.values())]
            self._ends = low, high = min(seen, default=0), max(seen, default=0)
            scene = self._placed(title, {key: (GREY, _short(value)) for key, value in values.items()}, {})
            return ShadedScene(**vars(scene), values=values).shaded((low, high))
        for kind in map(str, values.values()):
            if len(self._colors) < MOST_KINDS:
                self._colors.setdefault(kind, color(len(self._colors)))
        looks = {key: (self._colors.get(str(each), GREY), str(each)[:1]) for key, each in values.items()}
        return self._placed(title, looks, {kind[:40]: shade for kind, shade in self._colors.items()})

    def _placed(self, title: str, looks: Mapping[int, tuple[str, str]], legend: dict[str, str]) -> Scene:
        """``looks`` has agents' colours and marks."""
        model, agents = self.model, list(self.model.agents)
        dots = [Dot(agent.unique_id, 0, 0, *looks.get(agent.unique_id, (GREY, ""))) for agent in agents]
        if len(agents) <= MOST_NAMES:
            names = names_of(agent for agent in agents if getattr(agent, "name", None))
            dots = [dot._replace(label=names.get(dot.agent or 0, "")[:20]) for dot in dots]
        on_grid = [(at, dot) for at, dot in zip(map(place_of, agents), dots, strict=True) if at is not None]
        if not model.network and on_grid and (bounds := bounds_of(model)) is not None:
            return continuous_scene(title, on_grid, bounds, legend)
        if not model.network and on_grid:
            return grid_scene(title, on_grid, getattr(model, "grid", None), legend)
        graph = nx.Graph() if model.network is None else model.network.copy()
        nodes = [("alone", each.unique_id) if getattr(each, "node", None) is None else each.node for each in agents]
        graph.add_nodes_from(nodes)
        graph.remove_nodes_from(set(graph) - set(nodes))  # Of agents that were removed.
        return network_scene(title, graph, dict(zip(nodes, dots, strict=True)), legend)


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


def names_of(agents: Iterable[Any]) -> dict[int, str]:
    """Give each agent a name that no other has.

    Args:
        agents: Any Mesa agents.

    Returns:
        By ``unique_id``: the agent's ``name``, with its id added if another has the same, or else "Agent" and its id.
    """
    own = {agent.unique_id: str(getattr(agent, "name", None) or f"Agent {agent.unique_id}") for agent in agents}
    uses = Counter(own.values())
    return {key: name if uses[name] == 1 else f"{name} #{key}" for key, name in own.items()}


def _slider(value: float, rules: Sequence[Any]) -> Slider:
    """Between the field's own bounds where those are near each other, and else up to four times the starting value."""
    bounds = {name: getattr(rule, name) for rule in rules for name in _RULES if hasattr(rule, name)}
    reach = 4 * abs(value) or (10 if isinstance(value, int) else 1)
    step = bounds.get("multiple_of", 1 if isinstance(value, int) else 10.0 ** math.floor(math.log10(reach / 20)))
    low = bounds.get("ge", bounds["gt"] + step if "gt" in bounds else -reach if value < 0 else 0)
    high = bounds.get("le", bounds["lt"] - step if "lt" in bounds else 1 if 0 < value < 1 else reach)
    return Slider(low, high, step) if high - low <= WIDEST_RANGE else Slider(max(low, -reach), min(high, reach), step)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _short(value: float) -> str:
    """
    >>> [_short(value) for value in (0.127, 250, 31000)]
    ['0.13', '250', '']
    """
    return f"{float(value):.2g}" if abs(value) < 10 else f"{float(value):.0f}" if abs(value) < 10_000 else ""


def _series(name: str, values: list[Any], step: int, last: int | None) -> Chart:
    first, own = step + 1 - len(values), [float(each) if _is_number(each) else np.nan for each in values]
    return line_chart(
        name, [Curve("", range(first, step + 1), own, color(0))], "step", name, xlim=(first, last or step)
    )


def _change(name: str, values: list[Any]) -> str:
    first, last = next(filter(_is_number, values), None), values[-1]
    if first is None or not _is_number(last):
        return ""
    words = name.replace("_", " ").capitalize()
    return (
        f"{words} is {float(last):.4g}."
        if first == last
        else f"{words} has gone from {float(first):.4g} to {float(last):.4g}."
    )
