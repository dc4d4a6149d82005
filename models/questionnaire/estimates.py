"""Means and effects from a table of outcomes, whether an LLM's or people's."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from llmabm.analysis import arm_effects
from llmabm.effects import Effect
from llmabm.intervals import Estimate, estimate, share
from llmabm.models.questionnaire.design import ARM
from llmabm.models.questionnaire.files import Inputs

MOST_FIGURES, MOST_ROWS_DRAWN = 4, 20
NEGLIGIBLE = 0.01
"""As a share of the outcome's range."""


class Contrast(NamedTuple):
    outcome: str
    factor: str
    level: str
    control: str


def effects_in(outcomes: pd.DataFrame, inputs: Inputs) -> dict[Contrast, Effect]:
    """For each outcome that two arms have. Where the control lacks it, another arm takes the control's place."""
    found = {}
    for (outcome, factor), rows in outcomes[outcomes["level"] != ""].groupby(["outcome", "factor"], sort=False):
        order = inputs.design.factors[str(factor)]
        for (level, control), effect in sorted(arm_effects(rows).items(), key=lambda each: order.index(each[0][0])):
            found[Contrast(str(outcome), str(factor), level, control)] = effect
    return found


def to_draw(contrasts: Iterable[Contrast]) -> dict[str, dict[str, Contrast]]:
    """The first questions' contrasts, by their labels. Each question has its own figure, since their units differ."""
    found: dict[str, dict[str, Contrast]] = {}
    for each in contrasts:
        question, _, option = each.outcome.partition("=")
        if len(labels := found.setdefault(question, {})) < MOST_ROWS_DRAWN:
            labels[f"{option}: {contrast_label(each)}".removeprefix(": ")] = each
    return dict(list(found.items())[:MOST_FIGURES])


def is_negligible(contrast: Contrast, effect: Effect, inputs: Inputs) -> bool:
    """Probabilities have so little noise that a difference far too small to show in any answer can have a tiny p."""
    measure, is_share, _ = contrast.outcome.partition("=")
    question = next(each for each in inputs.design.questions.values() if each.measure.partition("=")[0] == measure)
    points = [0, 1] if is_share else [each.value for each in question.options if each.value is not None] or [0]
    return abs(effect.value) < NEGLIGIBLE * (max(points) - min(points))


def in_order(outcomes: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
    """As the questionnaire has its questions, whatever order the first respondent met them in."""
    places = {each.measure: place for place, each in reversed(list(enumerate(inputs.design.questions.values())))}
    return outcomes.sort_values(
        "outcome", key=lambda names: names.map(lambda name: places.get(name.partition("=")[0], 0)), kind="stable"
    )


def contrast_label(contrast: Contrast) -> str:
    return f"{contrast.factor}=" * (contrast.factor != ARM) + f"{contrast.level} vs {contrast.control}"


def mean_of(rows: pd.DataFrame) -> Estimate:
    values, is_share = rows["value"], "=" in rows["outcome"].iloc[0] and rows["drawn"].isin([0, 1]).all()
    if is_share and values.isin([0, 1]).all():
        return share(values)
    return estimate(values.tolist()).within(0, 1) if is_share else estimate(values.tolist())
