"""A questionnaire's page: for one outcome at a time, each arm's mean and the effects between arms."""

from collections.abc import Iterator, Sequence
from typing import Any

import networkx as nx
import pandas as pd

from llmabm.models.questionnaire.agents import Respondent
from llmabm.models.questionnaire.design import Arms, Branch, Design, Question, Shuffle, Step, readable
from llmabm.models.questionnaire.estimates import contrast_label, effects_in, in_order, is_negligible, mean_of
from llmabm.models.questionnaire.files import Inputs
from llmabm.models.questionnaire.model import Questionnaire
from llmabm.models.questionnaire.route import arm_label
from llmabm.plotting import color
from llmabm.views import (
    Chart,
    Control,
    Curve,
    Dot,
    Line,
    Panel,
    Scene,
    Transcript,
    View,
    Viewer,
    line_chart,
    network_scene,
)

MOST_OUTCOMES, MOST_LEVELS = 12, 8
SIDES = ("outcomes", "LLM respondents", color(2), "o", 0.05), ("human_outcomes", "real people", "#000000", "D", -0.05)


class QuestionnaireViewer(Viewer):
    model: Questionnaire
    lesson_file = "lesson.toml"

    @classmethod
    def controls(cls, params: Any) -> dict[str, Control]:
        return {"balance": [False, True], "temperature": [0, 1]}

    def view(self) -> View:
        """There is a variant for each outcome."""
        model = self.model
        headline = f"{model.surveyed} of {len(model.people)} respondents"
        questions = Transcript("The questions", _wordings(model.design))
        if not model.surveyed:
            return View(headline, [questions], shows="Nobody has been asked yet.")
        rows, inputs, variants = model.table("outcomes"), Inputs(model.design, model.people, {}), {}
        rest: list[Panel] = [questions, self._respondents(), self._answers()]
        for name in list(dict.fromkeys(in_order(rows, inputs)["outcome"]))[:MOST_OUTCOMES]:
            shows = _effects(rows[rows["outcome"] == name], inputs)
            variants[name] = View(headline, [self._means(name), *rest], shows=shows)
        first = next(iter(variants.values()), View(headline, rest))
        return View(headline, first.panels, shows=first.shows, variants=variants, variant_label="Outcome")

    @property
    def _latest(self) -> list[Respondent]:
        return [each for each in self.model.agents if isinstance(each, Respondent)]

    def _means(self, outcome: str) -> Chart:
        """An outcome such as "support=yes" is a share."""
        levels = [(factor, level) for factor, own in self.model.design.factors.items() for level in own] or [("", "")]
        levels, curves = levels[:MOST_LEVELS], []
        question = next(each for each in self.model.design.questions.values() if _is_of(outcome, each.measure))
        is_share = "=" in outcome and question.kind != "ranking"
        points = [0, 1] if is_share else [each.value for each in question.options if each.value is not None]
        ends = (min(points), max(points)) if points else None
        for table, label, shade, marker, offset in SIDES:
            rows = self.model.table(table)
            groups = dict(list(rows[rows["outcome"] == outcome].groupby(["factor", "level"])))
            if means := {place + offset: mean_of(groups[each]) for place, each in enumerate(levels) if each in groups}:
                found = [(each.value, *(each.within(*ends) if ends else each).ci) for each in means.values()]
                value, low, high = zip(*found, strict=True)
                curves.append(Curve(label, list(means), value, shade, marker, "", low, high))
        return line_chart(
            f"{outcome}, by arm",
            curves,
            ylabel="share" if is_share else "mean",
            xlim=(-0.5, len(levels) - 0.5),
            ylim=ends,
            xticks={place: level or "everyone" for place, (_, level) in enumerate(levels)},
            note="Whiskers are 95% intervals. A respondent counts by its chance of each answer, and not by one draw.",
        )

    def _respondents(self) -> Scene:
        arms = {each.unique_id: arm_label(each.route.arms) or "everyone" for each in self._latest}
        colors = {arm: color(place) for place, arm in enumerate(sorted(set(arms.values())))}
        dots = {key: Dot(key, 0, 0, colors[arm], arm[:1]) for key, arm in arms.items()}
        return network_scene("The latest respondents, by arm", nx.empty_graph(list(dots)), dots, colors)

    def _answers(self) -> Transcript:
        lines = []
        for each in self._latest:
            said = "; ".join(f"{name}: {own.text if own else 'no answer'}" for name, own in each.route.answers.items())
            lines.append(Line(each.unique_id, said, each.person.persona))
        return Transcript("Their answers, and who they were told that they are", lines)


def _wordings(design: Design) -> list[Line]:
    """A question that arms word differently is given once for each."""
    arms_by_text: dict[str, dict[str, list[str]]] = {}
    for question, arm in _questions_by_arm(design.steps, ""):
        arms_by_text.setdefault(question.id, {}).setdefault(readable(question.text), []).append(arm)
    everywhere = {level for levels in design.factors.values() for level in levels}
    return [
        Line(None, name if "" in arms or set(arms) == everywhere else f"{name}, in the arm {' and '.join(arms)}", text)
        for name, own in arms_by_text.items()
        for text, arms in own.items()
    ]


def _questions_by_arm(steps: Sequence[Step], arm: str) -> Iterator[tuple[Question, str]]:
    for step in steps:
        if isinstance(step, Question):
            yield step, step.arm or arm
        elif isinstance(step, Arms):
            for level, own_step in zip(step.levels, step.steps, strict=True):
                yield from _questions_by_arm([own_step], level)
        elif isinstance(step, Branch | Shuffle):
            yield from _questions_by_arm(step.steps, arm)


def _is_of(outcome: str, measure: str) -> bool:
    return outcome.partition("=")[0] == measure.partition("=")[0]


def _effects(rows: pd.DataFrame, inputs: Inputs) -> str:
    said = []
    for contrast, effect in effects_in(rows, inputs).items():
        low, high = effect.ci
        size = " It is too small to matter." * is_negligible(contrast, effect, inputs)
        interval = f" (95% interval: {low:.2f} to {high:.2f})" if pd.notna(low) else ""
        said.append(
            f"The effect on {contrast.outcome} of {contrast_label(contrast)} is {effect.value:+.2f}{interval}.{size}"
        )
    return " ".join([*said, "These are an LLM's answers, and not people's."])
