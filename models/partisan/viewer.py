"""The partisans' page: who hears whom, what they said, and what they then told the survey."""

from collections import defaultdict
from typing import Any

import networkx as nx
import numpy as np

from llmabm import Parameters, views
from llmabm.models.partisan.agents import Answer
from llmabm.models.partisan.model import Partisan
from llmabm.models.partisan.params import PartisanParams
from llmabm.models.partisan.plots import group_colors
from llmabm.models.partisan.reporters import measure_of
from llmabm.views import Curve, Dot, Line, Scene, Slider, Transcript, View

MOST_NAMES = 14


class PartisanViewer(views.Viewer):
    model: Partisan
    lesson_file = "lesson.toml"

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, views.Control]:
        assert isinstance(params, PartisanParams)
        controls: dict[str, views.Control] = {"topic": list(params.all_topics), "cycles": Slider(1, 6, 1)}
        return controls | ({"homophily": Slider(0, 1, 0.1)} if params.network == "echo_chambers" else {})

    def view(self) -> View:
        model, cycles = self.model, range(self.model.current_step + 1)
        colors, names = group_colors(each.group for each in model.debaters), views.names_of(model.debaters)
        measure, paths = measure_of(model), defaultdict(list)
        for each in model.debaters:
            paths[each.group].append([_opinion(answer, measure) for answer in each.answers])
        means = {group: np.ma.masked_invalid(own).mean(axis=0).filled(np.nan) for group, own in paths.items()}
        default, ends = _opinion(model.default, measure), (0, model.total_steps)
        curves = [Curve("", cycles, own, colors[group], "", faint=True) for group in paths for own in paths[group]]
        curves += [Curve(group, cycles, means[group], colors[group], "os^D"[k % 4]) for k, group in enumerate(paths)]
        curves.append(Curve("the LLM's default", ends, (default, default), "#000000", "", "--"))
        title = f"Private ratings of {model.subject}, from 0 to 10"
        note = "How big a problem it is. Faint lines are single agents."
        chart = views.line_chart(title, curves, "cycle", "rating", xlim=ends, ylim=(0, 10), note=note)

        latest = {each.unique_id: _opinion(each.answer, measure) for each in model.debaters}
        shown = {key: "?" if np.isnan(opinion) else f"{opinion:.0f}" for key, opinion in latest.items()}
        speakers = {each.unique_id: f"({each.group}, privately {shown[each.unique_id]})" for each in model.debaters}
        speeches = model.table("speeches").dropna(subset="words")
        now = speeches[speeches["step"] == model.current_step].sort_values("talk", kind="stable")
        lines = [
            Line(int(key), f"Talk {talk}: {names[key]} {speakers[key]}", words)
            for talk, key, words in now[["talk", "agent", "words"]].to_numpy()
        ]
        moves = (
            f"{group.capitalize()}: {own[0]:.1f}" + (f" at the start, and now {own[-1]:.1f}." if len(own) > 1 else ".")
            for group, own in means.items()
        )
        shows = f"{' '.join(moves)} The LLM with no party says {default:.1f}."
        panels = chart, self._who_hears_whom(colors, names, shown), Transcript("Said in this cycle", lines, large=True)
        return View(f"Cycle {model.current_step} of {model.total_steps}", panels, shows=shows)

    def _who_hears_whom(self, colors: dict[str, str], names: dict[int, str], shown: dict[int, str]) -> Scene:
        """Each room is a ring, and so is each chamber of a lone room."""
        model, dots, rings = self.model, {}, dict[Any, Any]()
        is_in_chambers = len(model.rooms) == 1 and model.params.network == "echo_chambers"
        graph = nx.disjoint_union_all(room.graph or nx.complete_graph(len(seated)) for room, seated in model.rooms)
        for node, each in enumerate(model.debaters):
            label = f"{names[each.unique_id]} ({each.group[0].upper()})" if len(names) <= MOST_NAMES else ""
            dots[node] = Dot(each.unique_id, 0, 0, colors[each.group], shown[each.unique_id], label)
            rings[node] = each.group if is_in_chambers else (each.lineup, each.repetition)
        return views.network_scene("Who hears whom, with each private rating", graph, dots, colors, groups=rings)


def _opinion(answer: Answer, measure: str) -> float:
    return np.nan if (value := getattr(answer, measure)) is None else float(value)
