"""Which questions belong to which arms, worked out before anybody answers."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from llmabm import InputError
from llmabm.errors import unknown
from llmabm.models.questionnaire.design import PIPE, Arms, Assign, Branch, Design, End, Question, Rule, Shuffle, Step
from llmabm.models.questionnaire.route import Dealt, compares, holds
from llmabm.tables import column_name

_MOST_COMBINATIONS = 256


def reachable(design: Design, dealt: Dealt) -> set[str]:
    """The ids of what a respondent with these arms may be shown, whatever they answer and whatever else is dealt."""
    fields: dict[str, str | None] = {}

    def passes(rule: Rule) -> bool | None:
        known = fields.get(column_name(rule.subject)) if rule.source == "field" else None
        return None if known is None or PIPE.search(rule.value) else compares(known, rule)

    def walk(steps: Sequence[Step], is_sure: bool) -> Iterator[str | None]:
        """None is a sure end."""
        for step in steps:
            match step:
                case Question():
                    yield step.id
                case Assign():
                    for name, text in step.fields.items():
                        fields[column_name(name)] = text if is_sure and not PIPE.search(text) else None
                case End() if is_sure:
                    yield None
                case Branch() if (found := holds(step.condition, passes)) is not False:
                    yield from walk(step.steps, is_sure and bool(found))
                case Arms() if step.key in dealt:
                    assigned = (name for each in step.steps for name in _fields_set(each))
                    fields.update({name: "" for name in assigned if name not in fields})
                    yield from walk([step.steps[dealt[step.key]]], True)
                case Arms() | Shuffle():
                    yield from walk(step.steps, False)

    return set(map(str, itertools.takewhile(lambda each: each is not None, walk(design.steps, True))))


def reach_of_each_arm(design: Design) -> list[set[str]]:
    """For each combination of arms or, where those are too many, for each arm."""
    hands = [[(arms.key, place) for place in range(len(arms.steps))] for arms in design.randomisers]
    if math.prod(map(len, hands)) <= _MOST_COMBINATIONS:
        return [reachable(design, dict(each)) for each in itertools.product(*hands)]
    return [reachable(design, dict([each])) for own in hands for each in own]


def in_some_arms_only(reaches: Sequence[set[str]]) -> set[str]:
    return set.union(*reaches) - set.intersection(*reaches)


def same_questions(design: Design, given: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The questions that are one question in different arms, under a name for each set.

    Besides those ``given``, they have the same options, and either the same words or no rival in any arm.
    """
    questions, reaches = design.questions, reach_of_each_arm(design)

    def are_apart(ids: Sequence[str]) -> bool:
        return len(ids) > 1 and all(len(reach.intersection(ids)) <= 1 for reach in reaches)

    for name, ids in given.items():
        for wrong in set(ids) - questions.keys():
            raise unknown("question", wrong, questions)
        shapes = {(questions[each].kind, len(questions[each].options)) for each in ids}
        if not are_apart(ids) or len(shapes) > 1 or name in questions.keys() - set(ids):
            raise InputError(
                f"In `same`, {name!r} must be no other question's name, and must list two or more questions of "
                "different arms, which are of one kind and have as many options."
            )
    found, specific = {name: list(ids) for name, ids in given.items()}, in_some_arms_only(reaches)
    for by_words in True, False:
        alike = defaultdict(list)
        for each in questions.values():
            if each.id in specific and not any(each.id in ids for ids in found.values()) and (by_words or each.options):
                alike[each.kind, each.text * by_words, *(option.text for option in each.options)].append(each.id)
        found |= {ids[0]: ids for ids in alike.values() if are_apart(ids)}
    return found


def _fields_set(step: Step) -> Iterator[str]:
    if isinstance(step, Assign):
        yield from map(column_name, step.fields)
    elif isinstance(step, Branch):
        for each in step.steps:
            yield from _fields_set(each)
