"""From a questionnaire as it was read to one that can be asked: without what an LLM cannot see or answer.

Each thing that is left out gets a note. Where leaving it out would change the experiment, the run is refused.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from llmabm import InputError
from llmabm.errors import unknown
from llmabm.models.questionnaire.design import (
    PIPE,
    Arms,
    Assign,
    Branch,
    Condition,
    Design,
    End,
    Question,
    Shuffle,
    Step,
    every_rule,
    every_step,
)
from llmabm.models.questionnaire.reach import in_some_arms_only, reach_of_each_arm, same_questions
from llmabm.models.questionnaire.route import compares
from llmabm.models.questionnaire.scales import notes_on_scales, rescaled
from llmabm.tables import column_name

Values = Mapping[str, Collection[str]]
"""Each attribute's values in the population."""


def prepared(design: Design, attributes: Values, params: Mapping[str, Any]) -> Design:
    """Only its questions that can be answered, less those to ``skip``, with their ``scales`` and measures."""
    skip, scales = params["skip"], {name: list(map(str, own)) for name, own in params["scales"].items()}
    everything = {each.id: each for each in every_step(design.steps) if isinstance(each, Question)}
    names = {name: None for each in everything.values() for name in (each.id, *each.names)}
    for name in {*skip, *scales} - names.keys():
        raise unknown("question", name, names)
    skipped = {each.id for each in everything.values() if {each.id, *each.names} & set(skip)}
    for name in in_some_arms_only(reach_of_each_arm(design)) - skipped:
        if (question := everything[name]).left_out:
            raise InputError(
                f"{_called(question)} is shown in some arms only, and {question.left_out}. Leaving it out would change "
                f"the experiment. Put it in words in the survey, or if it does not matter, set skip={_name(question)}."
            )

    pruner = _Pruner(design, attributes, skipped)
    design = design.changed(steps=_each_question(pruner.pruned(design.steps), lambda each: rescaled(each, scales)))
    if not design.questions:
        raise InputError(f"The questionnaire has no question that an LLM can answer. {' '.join(pruner.notes)}".strip())
    sets = {} if design.within else same_questions(design, params["same"])
    notes = [f"Taken as one question, {name}, in different arms: {', '.join(ids)}." for name, ids in sets.items()]
    named = {each: name for name, ids in sets.items() for each in ids}
    notes += [f"Skipped, as you asked: {', '.join(skip)}."] if skip else []
    steps = _each_question(design.steps, lambda each: each.changed(measure=named.get(each.id, each.measure or each.id)))
    return design.changed(steps=steps, notes=[*design.notes, *pruner.notes, *notes, *notes_on_scales(design)])


class _Pruner:
    def __init__(self, design: Design, attributes: Values, skipped: Collection[str]) -> None:
        steps = list(every_step(design.steps))
        self._skipped, self._values = skipped, {column_name(name): own for name, own in attributes.items()}
        self._asked = {each.id for each in steps if isinstance(each, Question) and not each.left_out} - set(skipped)
        assigned = (name for each in steps if isinstance(each, Assign) for name in each.fields)
        self._fields = set(map(column_name, [*attributes, *assigned]))
        self._spoilt: dict[str, str] = {}
        """The fields whose value comes from something that is left out, and what that is."""
        self.notes: dict[str, None] = {}

    def pruned(self, steps: Sequence[Step]) -> list[Step]:
        return [kept for step in steps if (kept := self._kept(step))]

    def _kept(self, step: Step) -> Step | None:
        match step:
            case Question():
                return self._question(step)
            case Assign():
                lacks = {name: next(self._lacking_in(text), "") for name, text in step.fields.items()}
                self._spoilt |= {column_name(name): what for name, what in lacks.items() if what}
                return step.changed(fields={name: text for name, text in step.fields.items() if not lacks[name]})
            case Branch():
                return self._branch(step)
            case Arms() | Shuffle():  # What is left out keeps its place, so that the others' chances stay.
                return step.changed(steps=[self._kept(each) or Branch(steps=[]) for each in step.steps])
        return step

    def _question(self, question: Question) -> Question | None:
        if question.id in self._skipped:
            return None
        if question.left_out:
            self.notes[f"Left out: {_called(question)}, since {question.left_out}."] = None
            return None
        texts = " ".join([question.text, *(f"{option.text} {option.label}" for option in question.options)])
        conditions = (what for option in question.options for what in self._lacking_for(option.show_if))
        if what := next(self._lacking_in(texts), "") or next(conditions, ""):
            raise InputError(
                f"The words of {_called(question)} depend on {what}. Edit it, or set skip={_name(question)}."
            )
        if question.remark:
            self.notes[f"Left out of {_called(question)}: {question.remark}."] = None
        return question

    def _branch(self, branch: Branch) -> Branch | None:
        """One that only screens people out can go, if it turns on something that is left out."""
        what, inside = next(self._lacking_for(branch.condition), ""), list(every_step(branch.steps))
        if not what:
            return branch.changed(steps=self.pruned(branch.steps))
        ends = any(isinstance(each, End) for each in inside)
        for each in inside:
            if isinstance(each, Assign):
                self._spoilt |= dict.fromkeys(map(column_name, each.fields), what)
            elif isinstance(each, Question) and each.id in self._asked and not (ends and each.kind == "info"):
                raise InputError(
                    f"Whether {_called(each)} is shown depends on {what}. Leaving that out would change who sees it. "
                    f"Edit the logic, or set skip={_name(each)}."
                )
        self.pruned([each for each in inside if isinstance(each, Question) and each.id not in self._asked])
        if ends:
            self.notes[f"Left out: an early end of the survey, since it depends on {what}."] = None
        return None

    def _lacking_for(self, condition: Condition | None) -> Iterator[str]:
        for rule in every_rule(condition):
            values = self._values.get(column_name(rule.subject), ()) if rule.must_be_met else ()
            if values and not any(compares(value, rule) for value in values):
                wanted = f"{rule.op} {rule.value}".removeprefix("== ")
                raise InputError(f"Nobody meets a show_if. {unknown(f'{rule.subject}:', wanted, sorted(values)[:30])}")
            yield from self._lacking(rule.source, rule.subject)
            yield from self._lacking_in(rule.value)

    def _lacking_in(self, text: str) -> Iterator[str]:
        for source, name in PIPE.findall(text):
            yield from self._lacking(source, name)

    def _lacking(self, source: str, name: str) -> Iterator[str]:
        if source == "unknown":
            yield name
        elif source == "answer" and name not in self._asked:
            yield f"the answer to {name}, which is not asked"
        elif source == "field" and column_name(name) in self._spoilt:
            yield f"{name}, which comes from {self._spoilt[column_name(name)]}"
        elif source == "field" and column_name(name) not in self._fields:
            yield f"{name!r}, which is no earlier question, no field of the survey and no column of the population"


def _each_question(steps: Sequence[Step], change: Callable[[Question], Question]) -> list[Step]:
    def changed(step: Step) -> Step:
        if isinstance(step, Arms | Branch | Shuffle):
            return step.changed(steps=_each_question(step.steps, change))
        return change(step) if isinstance(step, Question) else step

    return list(map(changed, steps))


def _name(question: Question) -> str:
    """The one that ``skip`` knows it by, and no other question has."""
    return question.names[-1] if question.names else question.id


def _called(question: Question) -> str:
    return f"{question.names[0]} ({question.names[-1]})" if len(question.names) > 1 else _name(question)
