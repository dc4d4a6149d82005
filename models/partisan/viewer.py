"""The partisans' page: who hears whom, what they said, and what they then told the survey."""

from collections import defaultdict
from typing import Any

import networkx as nx
import numpy as np

from llmabm import Parameters
from llmabm.models.partisan.agents import Answer, Debater
from llmabm.models.partisan.model import Partisan
from llmabm.models.partisan.params import PartisanParams
from llmabm.models.partisan.plots import group_colors
from llmabm.views import (
    Control,
    Curve,
    Dot,
    Line,
    Slider,
    Transcript,
    View,
    Viewer,
    line_chart,
    names_of,
    network_scene,
)

MOST_NAMES = 14


class PartisanViewer(Viewer):
    model: Partisan
    lesson_file = "lesson.toml"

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
        names, rooms = (
            names_of(debaters.values()),
            {each.unique_id: k for k, (_, own) in enumerate(model.rooms) for each in own},
        )
        labels = {
            key: f"{names[key]} ({each.group[0].upper()})"
            for key, each in debaters.items()
            if len(debaters) <= MOST_NAMES
        }
        dots = {
            key: Dot(key, 0, 0, colors[each.group], _shown(each), labels.get(key, "")) for key, each in debaters.items()
        }
        if len(model.rooms) == 1 and model.params.network == "echo_chambers":
            rooms = {key: list(colors).index(each.group) for key, each in debaters.items()}

        paths = defaultdict(list)
        for each in debaters.values():
            paths[each.group].append([_opinion(answer) for answer in each.answers])
        means = {group: np.ma.masked_invalid(own).mean(axis=0).filled(np.nan) for group, own in paths.items()}
        default, cycles = _opinion(model.default), range(model.current_step + 1)
        curves = [Curve("", cycles, own, colors[group], "", faint=True) for group in paths for own in paths[group]]
        curves += [Curve(group, cycles, means[group], colors[group], "os^D"[k % 4]) for k, group in enumerate(paths)]
        curves.append(Curve("the LLM's default", (0, model.total_steps), (default, default), "#000000", "", "--"))

        speeches = model.datacollector.get_table_dataframe("speeches").dropna(subset="words")
        now = speeches[speeches["step"] == model.current_step].sort_values("talk", kind="stable")
        lines = [
            Line(int(key), f"Talk {talk}: {names[key]} ({each.group}, privately {_shown(each)})", words)
            for talk, key, words in now[["talk", "agent", "words"]].to_numpy()
            for each in [debaters[key]]
        ]
        title, note = (
            f"Private ratings of {model.subject}, from 0 to 10",
            "How big a problem it is. Faint lines are single agents.",
        )
        panels = (
            line_chart(title, curves, "cycle", "rating", xlim=(0, model.total_steps), ylim=(0, 10), note=note),
            network_scene("Who hears whom, with each private rating", graph, dots, colors, groups=rooms),
            Transcript("Said in this cycle", lines, large=True),
        )
        moves = (
            f"{group.capitalize()}: {own[0]:.1f}" + (f" at the start, and now {own[-1]:.1f}." if len(own) > 1 else ".")
            for group, own in means.items()
        )
        shows = f"{' '.join(moves)} The LLM with no party says {default:.1f}."
        return View(f"Cycle {model.current_step} of {model.total_steps}", panels, shows=shows)


def _opinion(answer: Answer) -> float:
    return next((value for value in (answer.expected, answer.rating) if value is not None), np.nan)


def _shown(debater: Debater) -> str:
    return "?" if debater.answer.rating is None else f"{_opinion(debater.answer):.0f}"
