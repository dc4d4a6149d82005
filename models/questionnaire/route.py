"""One respondent's way through a questionnaire: their arms, the questions that they meet, and the words of each."""

import operator
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from llmabm import MissingAnswer
from llmabm.models.questionnaire.design import (
    PIPE,
    Arms,
    Assign,
    Branch,
    Condition,
    Design,
    End,
    Question,
    Rule,
    Shuffle,
    Step,
)
from llmabm.tables import column_name

_COMPARISONS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
Dealt = Mapping[str, int]
"""For each randomiser's key, the place of a respondent's arm."""


class Answer(NamedTuple):
    """``keys`` are those of the options that were picked, in any rank order. ``chances`` are by key too."""

    text: str
    keys: tuple[str, ...] = ()
    number: float | None = None
    chances: dict[str, float] | None = None


def deal(design: Design, count: int, stream: random.Random) -> list[dict[str, int]]:
    """Deal each randomiser's arms evenly, both overall and within each combination of the earlier ones' arms."""
    hands: list[dict[str, int]] = [{} for _ in range(count)]
    for arms in design.randomisers:
        alike = defaultdict(list)
        for hand in stream.sample(hands, count):
            alike[tuple(hand.values())].append(hand)
        order = stream.sample(range(len(arms.steps)), len(arms.steps))
        for place, hand in enumerate(hand for group in alike.values() for hand in group):
            hand[arms.key] = order[place % len(order)]
    return hands


def arm_label(arms: Mapping[str, str]) -> str:
    """A respondent's level of each factor, as one text."""
    return " / ".join(arms.values())


class Route:
    """Put each answer in ``answers`` before taking the next question. A missing one is None."""

    def __init__(self, design: Design, attributes: Mapping[str, str], dealt: Dealt, stream: random.Random) -> None:
        self.answers: dict[str, Answer | None] = {}
        self.arms: dict[str, str] = {}
        self.fields: dict[str, str] = {}
        """Those that the questionnaire has set. An attribute is a field too, until then."""
        self._attributes = {column_name(name): value for name, value in attributes.items()}
        self._design, self._dealt, self._random = design, dealt, stream
        self._shown: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._has_ended = False

    def questions(self) -> Iterator[Question]:
        """Each as this respondent sees it. Raises ``MissingAnswer`` where the way on depends on one."""
        return self._take(self._design.steps)

    def _take(self, steps: Sequence[Step]) -> Iterator[Question]:
        for step in steps:
            match step:
                case _ if self._has_ended:
                    return
                case Question():
                    question = self._as_seen(step)
                    if question.options or not step.options:
                        self._shown.add(step.id)
                        yield question
                case Assign():
                    self.fields |= {column_name(name): self._filled(text) for name, text in step.fields.items()}
                case End():
                    self._has_ended = True
                case Branch() if holds(step.condition, self._passes):
                    yield from self._take(step.steps)
                case Shuffle():
                    yield from self._take(self._random.sample(step.steps, len(step.steps))[: step.pick])
                case Arms():
                    self.arms[step.factor] = step.levels[self._dealt[step.key]]
                    yield from self._take([step.steps[self._dealt[step.key]]])

    def _as_seen(self, question: Question) -> Question:
        options = [
            each.changed(**{name: self._filled(getattr(each, name)) for name in ("text", "reply", "label")})
            if {"{", "}"} & set(each.text + each.label)
            else each
            for each in question.options
            if holds(each.show_if, self._passes)
        ]
        distinct = {each.reply: each for each in options if each.reply}  # A pipe can leave one blank, or like another.
        return question.changed(text=self._filled(question.text), options=list(distinct.values()))

    def _filled(self, text: str) -> str:
        def value(pipe: re.Match[str]) -> str:
            match pipe[1]:
                case "answer" | "field":
                    return self._text_of(pipe[1], pipe[2])
                case "count":
                    self._counts[pipe[2]] += 1
                    return str(self._counts[pipe[2]])
                case "random":
                    return str(self._random.randint(*map(int, pipe[2].split(":"))))
            return pipe[0][0]

        return PIPE.sub(value, text).strip()

    def _passes(self, rule: Rule) -> bool:
        if rule.op == "shown":
            return rule.subject in self._shown
        if rule.op == "selected":
            return rule.value in self._answer(rule.subject).keys
        return compares(self._text_of(rule.source, rule.subject), rule.changed(value=self._filled(rule.value)))

    def _text_of(self, source: str, name: str) -> str:
        if source == "answer":
            return self._answer(name).text
        return self.fields.get(column_name(name), self._attributes.get(column_name(name), ""))

    def _answer(self, question: str) -> Answer:
        """One that was not asked is blank, as in Qualtrics."""
        if (answer := self.answers.get(question, Answer(""))) is None:
            raise MissingAnswer(f"The rest depends on the answer to {question}, which is missing.")
        return answer


def holds(condition: Condition | None, passes: Callable[[Rule], bool | None]) -> bool | None:
    """None where it depends on a rule for which ``passes`` gives None."""
    if condition is None or isinstance(condition, Rule):
        return condition is None or passes(condition)
    decisive, is_open = condition.join != "all", False
    for part in condition.parts:
        if (found := holds(part, passes)) is decisive:
            return condition.join == "any"
        is_open |= found is None
    return None if is_open else condition.join != "any"


def compares(text: str, rule: Rule) -> bool:
    """As numbers where both are, and otherwise as text in any case."""
    match rule.op:
        case "empty":
            return not text
        case "contains":
            return rule.value.casefold() in text.casefold()
        case "matches":
            return bool(re.search(rule.value, text))
    try:
        return bool(_COMPARISONS[rule.op](float(text), float(rule.value)))
    except ValueError:
        return rule.op == "==" and text.casefold() == rule.value.strip().casefold()
