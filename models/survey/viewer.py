"""The survey's page: people's answers beside their stand-ins', by group, as the interviews come in."""

import dataclasses
import functools

import networkx as nx
import pandas as pd

from llmabm import Parameters
from llmabm.fidelity import distributions
from llmabm.models.survey.analysis import items
from llmabm.models.survey.model import KINDS, TABLES, Survey
from llmabm.plotting import GREY, color
from llmabm.respondents import Question
from llmabm.views import Chart, Control, Dot, Line, Panel, Slider, Transcript, View, Viewer, network_scene

MOST_QUESTIONS, MOST_GROUPS = 4, 3


class SurveyViewer(Viewer):
    model: Survey

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        return {"temperature": Slider(0, 2, 0.1), "persona": list(KINDS), "n": Slider(8, 200, 8)}

    def view(self) -> View:
        model = self.model
        people, attribute = model.sample.respondents, model.sample.codebook.groups or "party"
        groups = pd.Series({who.id: who.words.get(attribute) for who in people}, dtype=object)
        largest = sorted(map(str, groups.value_counts().index[:MOST_GROUPS]))
        colors = {group: color(index) for index, group in enumerate(largest)}
        headline = f"{model.surveyed} of {len(people)} respondents"
        asked = Transcript(
            "The questions", [Line(None, name, _wording(each)) for name, each in model.questions.items()]
        )
        if not model.surveyed:
            return View(headline, [asked])

        tables = {name: model.datacollector.get_table_dataframe(name) for name in TABLES}
        parts = [
            dataclasses.replace(
                item, name=f"{item.name}\nif {group}", table=item.table[groups.reindex(item.table.index) == group]
            )
            for item in list(items(tables))[:MOST_QUESTIONS]
            for group in colors
        ]
        parts = [part for part in parts if len(part.pairs)] or [each for each in items(tables) if len(each.pairs)]
        dots = {}
        for each in model.agents.get(["unique_id", "respondent"]):
            group = str(groups[each[1]] or "")
            dots[each[0]] = Dot(each[0], 0, 0, colors.get(group, GREY), group.rpartition(" ")[2][:1].upper())
        chart = Chart("Real and synthetic answers, by group", functools.partial(distributions, parts), large=True)
        panels: list[Panel] = [chart] if parts else []
        panels += [asked, network_scene("The latest stand-ins", nx.empty_graph(list(dots)), dots, colors)]
        return View(headline, panels)


def _wording(question: Question) -> str:
    if question.thermometer:
        return f"Feelings toward {question.thermometer}, from 0 (cold) to 100 (warm)"
    ends = f" (1 is {question.choices[0]}, and {question.scale[-1]} {question.choices[-1]})" if question.ordered else ""
    return f"{question.text}{ends}"
