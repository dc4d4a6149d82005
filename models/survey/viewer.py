"""The survey's page: for one question at a time, people's answers beside their stand-ins', and then the verdict."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import t
from statsmodels.stats.proportion import proportion_confint

from llmabm import Parameters
from llmabm.models.survey.analysis import report
from llmabm.models.survey.model import KINDS, TABLES, Survey
from llmabm.plotting import GREY, color
from llmabm.respondents import Question
from llmabm.views import (
    Chart,
    Control,
    Curve,
    Dot,
    Line,
    Panel,
    Slider,
    Transcript,
    View,
    Viewer,
    line_chart,
    network_scene,
)

MOST_QUESTIONS, MOST_GROUPS, MOST_POINTS = 24, 3, 11
SIDES = ("real people", "#000000", "D", -1), ("LLM stand-ins", color(1), "o", 1)
USES = {"means": "the average answer", "spread": "how much people differ", "relationships": "who thinks what"}
VERDICTS = {"yes": "Yes", "no": "No", "unclear": "Not shown"}


class Answers(NamedTuple):
    """A row a respondent. ``human`` has a 1 at the answer that they gave, and ``synthetic`` the chance of each."""

    human: Any
    synthetic: Any
    weights: Any
    groups: Any

    def of(self, group: str) -> "Answers":
        return Answers(*(each[self.groups == group] for each in self))


class SurveyViewer(Viewer):
    model: Survey
    lesson_file = "lesson.toml"

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        return {"persona": list(KINDS), "temperature": Slider(0, 2, 0.1), "n": Slider(8, 200, 8)}

    def view(self) -> View:
        """There is a variant for each question."""
        model = self.model
        people, attribute = model.sample.respondents, model.sample.codebook.groups or "party"
        groups = pd.Series({who.id: who.words.get(attribute) for who in people}, dtype=object)
        largest = sorted(map(str, groups.value_counts().index[:MOST_GROUPS]))
        headline = f"{model.surveyed} of {len(people)} respondents"
        asked = Transcript(
            "The questions", [Line(None, name, _wording(each)) for name, each in model.questions.items()]
        )
        if not model.surveyed:
            return View(headline, [asked], shows="Nobody has been asked yet.")

        tables = {name: model.datacollector.get_table_dataframe(name) for name in TABLES}
        shows, verdict = self._verdict(tables) if model.finished else ("The verdict comes once all have answered.", [])
        variants = {}
        for name, question in list(model.questions.items())[:MOST_QUESTIONS]:
            answers = _answers(tables, name, question, groups)
            parts = {group: own for group in largest if len((own := answers.of(group)).weights)}
            charts = [_distribution("Everyone's answers", answers, question)] if len(answers.weights) else []
            charts += [_means(parts, question)] if parts else []
            charts += [_distribution(f"Those who are {group}", own, question) for group, own in parts.items()]
            variants[name] = View(
                headline, [*charts[:2], *verdict, *charts[2:], self._stand_ins(groups, largest)], shows=shows
            )
        first = next(iter(variants.values()))
        return View(headline, first.panels, shows=shows, variants=variants, variant_label="Question")

    def _verdict(self, tables: Mapping[str, pd.DataFrame]) -> tuple[str, list[Panel]]:
        found = report(tables, self.model.params.unasked)
        uses = " ".join(f"For {USES[use]}: {VERDICTS[word].lower()}." for use, word in found.values["verdict"].items())
        note = "Yes needs a question's whole 95% interval within the bounds, and no needs it wholly outside."
        lines = [
            Line(None, "", words) for words in sorted(found.statements, key=lambda each: not each.startswith("Use it"))
        ]
        return f"May the LLM stand in for these people? {uses}", [Transcript("The verdict", lines, True, note)]

    def _stand_ins(self, groups: "pd.Series[Any]", largest: list[str]) -> Panel:
        colors, dots = {group: color(index) for index, group in enumerate(largest)}, {}
        marks = {group: "ABC"[index] for index, group in enumerate(largest)}
        for key, respondent in self.model.agents.get(["unique_id", "respondent"]):
            dots[key] = Dot(key, 0, 0, colors.get(groups[respondent], GREY), marks.get(groups[respondent], ""))
        legend = {f"{marks[group]}: {group}": shade for group, shade in colors.items()}
        return network_scene("The latest stand-ins", nx.empty_graph(list(dots)), dots, legend)


def _answers(tables: Mapping[str, pd.DataFrame], name: str, question: Question, groups: "pd.Series[Any]") -> Answers:
    rows = tables["answers"][tables["answers"]["question"] == name].dropna(subset=["human", "chances"])
    scale, who = np.array(question.scale), rows["respondent"]
    human = np.eye(len(scale))[np.abs(rows["human"].to_numpy(float)[:, None] - scale).argmin(1)]
    weights = tables["respondents"].set_index("respondent")["weight"][who].to_numpy(float)
    return Answers(human, np.array(list(rows["chances"])).reshape(human.shape), weights, groups[who].to_numpy())


def _mean(values: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Each column's weighted mean, and the ends of its 95% interval over respondents."""
    n, shares = len(weights), weights / weights.sum()
    mean = shares @ values
    half = t.ppf(0.975, n - 1) * np.sqrt(shares**2 @ (values - mean) ** 2 * n / (n - 1)) if n > 1 else np.nan
    half = np.where(half > 1e-12, half, np.nan)
    return mean, mean - half, mean + half


def _distribution(title: str, answers: Answers, question: Question) -> Chart:
    """People's shares get Wilson's interval, which is not empty where nobody gave an answer."""
    scale, weights = np.array(question.scale), answers.weights
    places = np.linspace(scale[0], scale[-1], min(len(scale), MOST_POINTS))
    bins, gap = np.eye(len(places))[np.abs(scale[:, None] - places).argmin(1)], np.ptp(scale) / max(1, len(places) - 1)
    shares, size = _mean(answers.human @ bins, weights)[0], weights.sum() ** 2 / (weights**2).sum()
    both = (shares, *proportion_confint(shares * size, size, method="wilson")), _mean(answers.synthetic @ bins, weights)
    curves = [
        Curve(
            label, places + 0.12 * side * gap, 100 * mean, shade, marker, "", 100 * low.clip(0), 100 * high.clip(0, 1)
        )
        for (label, shade, marker, side), (mean, low, high) in zip(SIDES, both, strict=True)
    ]
    is_worded = question.is_categorical and len(scale) <= MOST_POINTS
    ticks = dict(zip(places, question.choices if is_worded else (f"{each:.3g}" for each in places), strict=True))
    note = f"{_wording(question)} {len(weights)} people. Whiskers are 95% intervals."
    ends = scale[0] - 0.3 * gap, scale[-1] + 0.3 * gap
    return line_chart(title, curves, "answer", "% who give it", xlim=ends, ylim=(0, 100), xticks=ticks, note=note)


def _means(parts: Mapping[str, Answers], question: Question) -> Chart:
    """Of a categorical question, the share who give its last option."""
    values = 100 * np.eye(len(question.scale))[-1] if question.is_categorical else np.array(question.scale)
    curves, ends = [], (values.min(), values.max())
    for column, (label, shade, marker, side) in enumerate(SIDES):
        mean, low, high = np.clip([_mean(own[column] @ values, own.weights) for own in parts.values()], *ends).T
        curves.append(Curve(label, list(np.arange(len(parts)) + 0.08 * side), mean, shade, marker, "", low, high))
    ylabel = f"% for {question.choices[-1]}" if question.is_categorical else "mean answer"
    ticks: dict[float, str] = {place: group.removeprefix("a ").removeprefix("an ") for place, group in enumerate(parts)}
    note = "The largest groups. A stand-in counts by its chance of each answer, so no single draw makes a gap."
    title, xlim = "Real and synthetic answers, by group", (-0.5, len(parts) - 0.5)
    return line_chart(title, curves, "", ylabel, xlim=xlim, ylim=ends, xticks=ticks, note=note)


def _wording(question: Question) -> str:
    if question.thermometer:
        return f"Feelings toward {question.thermometer}, from 0 (cold) to 100 (warm)."
    ends = (
        f" (1 is {question.choices[0]}, and {question.scale[-1]} {question.choices[-1]}.)" if question.ordered else ""
    )
    return f"{question.text}{ends}"
