"""The partisans' page: who hears whom, what they said, and what they then told the survey."""

import functools
from collections import defaultdict
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from llmabm import Parameters
from llmabm.models.partisan.agents import Answer, Debater
from llmabm.models.partisan.model import Partisan
from llmabm.models.partisan.params import PartisanParams
from llmabm.models.partisan.plots import group_colors
from llmabm.plotting import legend_above, small_axes
from llmabm.views import Chart, Control, Dot, Line, Slider, Transcript, View, Viewer, network_scene

MOST_NAMES = 14


class PartisanViewer(Viewer):
    model: Partisan

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        assert isinstance(params, PartisanParams)
        controls: dict[str, Control] = {"topic": list(params.all_topics), "cycles": Slider(1, 6, 1)}
        return controls | ({"homophily": Slider(0, 1, 0.1)} if params.network == "echo_chambers" else {})

    def view(self) -> View:
        model = self.model
        debaters = {each.unique_id: each for _, seated in model.rooms for each in seated}
        colors = group_colors(list(dict.fromkeys(each.group for each in debaters.values())))
        graph: nx.Graph[Any] = nx.empty_graph(list(debaters))
        for room, seated in model.rooms:
            ties = nx.complete_graph(len(seated)) if room.graph is None else room.graph
            ids = {node: each.unique_id for node, each in zip(ties, seated, strict=True)}
            graph.add_edges_from((ids[one], ids[other]) for one, other in ties.edges())
        named = len(debaters) <= MOST_NAMES
        dots = {
            key: Dot(key, 0, 0, colors[each.group], _shown(each), each.name * named) for key, each in debaters.items()
        }

        paths = defaultdict(list)
        for each in debaters.values():
            paths[each.group].append([_opinion(answer) for answer in each.answers])
        draw = functools.partial(_ratings, paths, colors, _opinion(model.default), model.total_steps)

        speeches = model.datacollector.get_table_dataframe("speeches").dropna(subset="words")
        now = speeches[speeches["step"] == model.current_step].sort_values("talk", kind="stable")
        lines = [
            Line(int(key), f"Talk {talk}: {each.name} ({each.group}, privately {_shown(each)})", words)
            for talk, key, words in now[["talk", "agent", "words"]].to_numpy()
            for each in [debaters[key]]
        ]
        panels = (
            network_scene("Who hears whom, with each private rating", graph, dots, colors),
            Chart(f"Private ratings of {model.subject}, from 0 to 10", draw),
        )
        said = Transcript("Said in this cycle", lines, large=True)
        return View(f"Cycle {model.current_step} of {model.total_steps}", [said, *panels])


def _opinion(answer: Answer) -> float:
    return next((value for value in (answer.expected, answer.rating) if value is not None), np.nan)


def _shown(debater: Debater) -> str:
    return "?" if debater.answer.rating is None else f"{_opinion(debater.answer):.0f}"


def _ratings(paths: dict[str, list[list[float]]], colors: dict[str, str], default: float, cycles: int) -> Figure:
    figure, axes = small_axes("cycle", "rating")
    for group, own in paths.items():
        axes.plot(np.transpose(own), ".-", color=colors[group], alpha=0.3, linewidth=1)
        axes.plot(np.ma.masked_invalid(own).mean(axis=0), "o-", color=colors[group], linewidth=2.5, label=group)
    axes.axhline(default, color="black", linewidth=1, label="the LLM's default")
    axes.set(xlim=(-0.1, cycles + 0.1), ylim=(-0.3, 10.3))
    legend_above(axes)
    return figure
