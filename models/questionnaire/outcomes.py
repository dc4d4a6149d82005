"""From answers to outcomes: the numbers that arms are compared on."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from llmabm.models.questionnaire.design import ARM, Design, Question, readable
from llmabm.models.questionnaire.route import Answer

COLUMNS = ["unit", "factor", "level", "is_control", "outcome", "value", "drawn"]


class Outcome(NamedTuple):
    """``value`` is expected from the answer's probabilities, where it has them. ``drawn`` is the answer itself."""

    name: str
    value: float
    drawn: float


class Outcomes:
    """Turns one respondent's answers into rows of the table ``outcomes``."""

    def __init__(self, design: Design, controls: Mapping[str, str]) -> None:
        self._questions, self._is_within, self._controls = design.questions, bool(design.within), controls
        self._first_of: dict[str, Question] = {}
        for question in design.questions.values():
            self._first_of.setdefault(question.measure, question)

    def rows(self, unit: str, arms: Mapping[str, str], answers: Mapping[str, Answer | None]) -> Iterator[list[object]]:
        """A row for each outcome and factor. The level is blank for an answer that was given under no arm."""
        for name, answer in answers.items():
            question = self._questions[name]
            levels = {ARM: question.arm} if self._is_within else {each: arms.get(each, "") for each in self._controls}
            for outcome in _outcomes(question, answer, self._first_of[question.measure]) if answer else ():
                for factor, level in (levels or {"": ""}).items():
                    yield [unit, factor, level, level == self._controls.get(factor), *outcome]


def _outcomes(question: Question, answer: Answer, first: Question) -> Iterator[Outcome]:
    """They are named by the ``first`` question of the measure. An answer that is off the scale has none."""
    chances, names = answer.chances, [readable(each.text) for each in first.options]
    options = list(zip(question.options, names, strict=False))
    if answer.number is not None:
        scale = [(each.value, (chances or {}).get(each.key, 0)) for each in question.options if each.value is not None]
        total = sum(chance for _, chance in scale)
        expected = sum(value * chance for value, chance in scale) / total if total else answer.number
        yield Outcome(question.measure, expected, answer.number)
    elif question.kind == "ranking":
        for option, name in (pair for pair in options if pair[0].key in answer.keys):
            yield Outcome(f"{question.measure}=rank of {name}", *[answer.keys.index(option.key) + 1] * 2)
    elif not question.is_scale:
        if question.kind == "single" and len(options) <= 2:  # Either option's share gives the other's.
            options = [next((pair for pair in options if pair[1].casefold() == "yes"), options[-1])][: len(options) - 1]
        for option, name in options:
            is_picked = float(option.key in answer.keys)
            yield Outcome(f"{question.measure}={name}", chances.get(option.key, 0) if chances else is_picked, is_picked)
