"""The survey's page: for one question at a time, people's answers beside their stand-ins', and then the verdict."""

from collections.abc import Mapping

import networkx as nx
import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from llmabm import Findings, Parameters, Results, views
from llmabm.analysis import verdict_of_all
from llmabm.fidelity import weighted_mean
from llmabm.models.survey.analysis import report
from llmabm.models.survey.model import KINDS, Survey
from llmabm.plotting import GREY, color
from llmabm.respondents import Question
from llmabm.views import Chart, Curve, Dot, Line, Panel, Slider, Transcript, View, line_chart

MOST_QUESTIONS, MOST_GROUPS, MOST_POINTS = 24, 3, 11
SIDES = ("real people", "#000000", "D", -1), ("LLM stand-ins", color(1), "o", 1)
USES = {"means": "the average answer", "spread": "how much people differ", "relationships": "who thinks what"}


class SurveyViewer(views.Viewer):
    model: Survey
    lesson_file = "lesson.toml"

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, views.Control]:
        return {"persona": list(KINDS), "temperature": Slider(0, 2, 0.1), "n": Slider(8, 200, 8)}

    def view(self) -> View:
        """There is a variant for each question."""
        model, people = self.model, self.model.sample.respondents
        headline = f"{model.surveyed} of {len(people)} respondents"
        if not model.surveyed:
            asked = [Line(None, name, _wording(each)) for name, each in model.questions.items()]
            return View(headline, [Transcript("The questions", asked)], shows="Nobody has been asked yet.")

        run = Results.of(model)
        groups = {who.id: who.words.get(model.sample.codebook.groups or "party") for who in people}
        largest = sorted(pd.Series(groups).value_counts().index[:MOST_GROUPS])
        answers = run.tables["answers"].dropna(subset=["human", "chances"]).merge(run.tables["respondents"])
        found = report(run) if model.finished else None
        verdict = [_verdict(found)] if found else []
        variants, stand_ins = {}, self._stand_ins(groups, largest)
        for name, question in list(model.questions.items())[:MOST_QUESTIONS]:
            rows = answers[answers["question"] == name]
            parts = {str(group): own for group, own in rows.groupby(rows["respondent"].map(groups)) if group in largest}
            charts = [_distribution("Everyone's answers", rows, question)] if len(rows) else []
            charts += [_means(parts, question)] if parts else []
            charts += [_distribution(f"Those who are {group}", own, question) for group, own in parts.items()]
            shows = _verdict_on(name, found) if found else "The verdict comes once all have answered."
            variants[name] = View(headline, [*charts[:2], *verdict, *charts[2:], stand_ins], shows=shows)
        first = next(iter(variants.values()))
        return View(headline, first.panels, shows=first.shows, variants=variants, variant_label="Question")

    def _stand_ins(self, groups: Mapping[str, str | None], largest: list[str]) -> Panel:
        looks: dict[object, tuple[str, str]] = {group: (color(k), "ABC"[k]) for k, group in enumerate(largest)}
        agents = self.model.agents.get(["unique_id", "respondent"])
        dots = {key: Dot(key, 0, 0, *looks.get(groups[respondent], (GREY, ""))) for key, respondent in agents}
        legend = {f"{mark}: {group}": shade for group, (shade, mark) in looks.items()}
        return views.network_scene("The latest stand-ins", nx.empty_graph(list(dots)), dots, legend)


def _verdict(found: Findings) -> Panel:
    note = "It holds if a question's whole 95% interval is within the bounds, and fails if that is wholly outside."
    lines = [Line(None, "", words) for words in sorted(found.statements, key=lambda each: not each.startswith("Fit"))]
    return Transcript("The verdict on all the questions", lines, True, note)


def _verdict_on(question: str, found: Findings) -> str:
    """A question with several options has a row for each."""
    rows = [
        row for row in found.values["verdicts"] if question in (row["question"], row["question"].partition(": ")[0])
    ]
    verdicts = {words: [row[use] for row in rows if row[use]] for use, words in USES.items()}
    uses = " ".join(f"For {words}: {verdict_of_all(own)}." for words, own in verdicts.items() if own)
    return (
        f"The claim is that the LLM can stand in on the question \u201c{question}\u201d. {uses or 'It has no answers.'}"
    )


def _chances(rows: pd.DataFrame, question: Question) -> tuple[np.ndarray, np.ndarray]:
    """Each respondent's chance of each answer, and their stand-in's. A person has a 1 at the answer that they gave."""
    return _nearest(rows["human"].to_numpy(float), np.array(question.scale)), np.array(list(rows["chances"]))


def _nearest(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.asarray(np.eye(len(places))[np.abs(values[:, None] - places).argmin(1)])


def _distribution(title: str, rows: pd.DataFrame, question: Question) -> Chart:
    """People's shares get Wilson's interval, which is not empty where nobody gave an answer."""
    scale, weights = np.array(question.scale), rows["weight"].to_numpy(float)
    places = np.linspace(scale[0], scale[-1], min(len(scale), MOST_POINTS))
    human, synthetic = (each @ _nearest(scale, places) for each in _chances(rows, question))
    shares, size = np.average(human, 0, weights), weights.sum() ** 2 / (weights**2).sum()
    mean, _, low, high = np.transpose([tuple(weighted_mean(each, weights)) for each in synthetic.T])
    both = np.clip([(shares, *proportion_confint(shares * size, size, method="wilson")), (mean, low, high)], 0, 1)
    gap = np.ptp(scale) / max(1, len(places) - 1)
    curves = [
        Curve(label, places + 0.12 * side * gap, mean, shade, marker, "", low, high)
        for (label, shade, marker, side), (mean, low, high) in zip(SIDES, 100 * both, strict=True)
    ]
    is_worded = question.is_categorical and len(scale) <= MOST_POINTS
    ticks = dict(zip(places, question.choices if is_worded else (f"{each:.3g}" for each in places), strict=True))
    note = f"{_wording(question)} {len(weights)} people. Whiskers are 95% intervals."
    ends = scale[0] - 0.3 * gap, scale[-1] + 0.3 * gap
    return line_chart(title, curves, "answer", "% who give it", xlim=ends, ylim=(0, 100), xticks=ticks, note=note)


def _means(parts: Mapping[str, pd.DataFrame], question: Question) -> Chart:
    """Of a categorical question, the share who give its last option."""
    values = 100 * np.eye(len(question.scale))[-1] if question.is_categorical else np.array(question.scale)
    curves, ends = [], (values.min(), values.max())
    for column, (label, shade, marker, side) in enumerate(SIDES):
        found = [weighted_mean(_chances(rows, question)[column] @ values, rows["weight"]) for rows in parts.values()]
        mean, low, high = np.clip([(each.value, *each.ci) for each in found], *ends).T
        curves.append(Curve(label, list(np.arange(len(parts)) + 0.08 * side), mean, shade, marker, "", low, high))
    ylabel = f"% for {question.choices[-1]}" if question.is_categorical else "mean answer"
    ticks: dict[float, str] = {place: group.removeprefix("a ").removeprefix("an ") for place, group in enumerate(parts)}
    note = "The largest groups. A stand-in counts by its chance of each answer, so no single draw makes a gap."
    title, xlim = "Real and synthetic answers, by group", (-0.5, len(parts) - 0.5)
    return line_chart(title, curves, "", ylabel, xlim=xlim, ylim=ends, xticks=ticks, note=note)


def _wording(question: Question) -> str:
    if question.thermometer:
        return f"Feelings toward {question.thermometer}, from 0 (cold) to 100 (warm)."
    if question.ordered:
        return f"{question.text} (1 is {question.choices[0]}, and {question.scale[-1]} {question.choices[-1]}.)"
    return f"{question.text}"
