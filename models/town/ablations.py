"""The same questions, asked with some kinds of memory hidden. Nothing here changes a resident."""

import random
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from llmabm import together
from llmabm.cognition.wording import clock, weekday
from llmabm.models.town.agents import Resident
from llmabm.models.town.cast import first_name, is_named, with_name_hidden

# As in the paper, each condition also lacks what the one above it lacks.
CONDITIONS: dict[str, dict[str, Any]] = {
    "full": {},
    "no_reflection": {"without": ["reflection"]},
    "no_planning": {"without": ["reflection", "plan"]},
    "no_memory": {"amnesia": True},
}
OPEN_KINDS = "self", "memory", "plan", "reaction", "reflection"
MOST_OPTIONS = 4
OF_A_KIND = 2
"""The most questions on what was said, on plans, and on reflections."""
RECORD = 4
"""How many memories a ranker is shown."""
Row = dict[str, Any]


class Settled(NamedTuple):
    """A question, with the answers that the record bears out and those that it rules out."""

    kind: str
    question: str
    right: list[str]
    wrong: list[str]


async def closed_questions(resident: Resident) -> list[Row]:
    """Multiple choice, with one right option. A question that this resident's record cannot settle is not asked."""
    rng = random.Random(f"{resident.model.seed}/exam/{resident.name}")
    asked = []
    for kind, question, right, wrong in _settled(resident, rng):
        if right and wrong:
            truth = rng.choice(right)
            options = [truth, *rng.sample(wrong, min(len(wrong), MOST_OPTIONS - 1))]
            rng.shuffle(options)
            asked.append(
                {"name": resident.name, "kind": kind, "question": question, "options": options, "truth": truth}
            )
    rows = await together(*(_ask(resident, each, condition) for each in asked for condition in CONDITIONS))
    return [row | {"right": row["answer"] and row["answer"] == row["truth"]} for row in rows]


async def open_questions(resident: Resident) -> list[Row]:
    """Free answers. ``context`` is what a ranker is told of the resident."""
    model, mind, asked = resident.model, resident.mind, []
    for kind in OPEN_KINDS:
        question = model.prompts(f"ask_{kind}", day=weekday(model.now - timedelta(hours=12)))
        record = [memory for memory, _ in mind.memories.retrieve(await mind.embed(question), model.now, RECORD)]
        context = f"{resident.persona}\n{mind.show(record, model.now)}"
        asked.append({"item": f"{resident.name}: {kind}", "question": question, "context": context})
    return await together(*(_ask(resident, each, condition) for each in asked for condition in CONDITIONS))


async def _ask(resident: Resident, asked: Row, condition: str) -> Row:
    mind, now, answer = resident.mind, resident.model.now, None
    with mind.attempt("interview", now):
        answer = await mind.answer(asked["question"], now, asked.get("options", []), **CONDITIONS[condition])
    return asked | {"condition": condition, "answer": answer}


def _settled(resident: Resident, rng: random.Random) -> Iterator[Settled]:
    model, job = resident.model, resident.role["job"]
    yield Settled("self", model.prompts("exam_self"), [job], sorted({r.role["job"] for r in model.residents} - {job}))
    for questions in _on_talks, _on_plans, _on_reflections:
        found = {each.question: each for each in questions(resident) if each.right and each.wrong}
        yield from rng.sample(list(found.values()), min(OF_A_KIND, len(found)))


def _on_talks(resident: Resident) -> Iterator[Settled]:
    """Who said a line. It must name nobody, and no one else may have said much the same."""
    model, memories, others = resident.model, resident.mind.memories, resident.others
    heard = [memory for memory in memories if memory.kind in ("talk", "hearsay")]
    speakers = sorted({first_name(memory.source) for memory in heard})
    yield _on_people(resident, "memory", model.prompts("exam_memory"), speakers)
    for memory in heard:
        words, alike = memory.words or "", memories.similar(memory, model.params.duplicate)
        if not any(is_named(other.name, words) for other in others) and all(m.source == memory.source for m in alike):
            yield _on_people(resident, "memory", model.prompts("exam_said", words=words), [first_name(memory.source)])


def _on_plans(resident: Resident) -> Iterator[Settled]:
    for part in resident.planner.parts:
        times = {"day": weekday(part.start), "start": clock(part.start), "end": clock(part.end)}
        wrong = [place for place in resident.places if place != part.place]
        yield Settled("plan", resident.model.prompts("exam_plan", **times), [part.place], wrong)


def _on_reflections(resident: Resident) -> Iterator[Settled]:
    """Whom any reflection named, and whose name is missing from one that named a single person."""
    model, others = resident.model, resident.others
    thoughts = [memory.text for memory in resident.mind.memories if memory.kind == "reflection"]
    named = [other.first_name for other in others if is_named(other.name, " ".join(thoughts))]
    yield _on_people(resident, "reflection", model.prompts("exam_reflection"), named)
    for thought in thoughts:
        if len(about := [other for other in others if is_named(other.name, thought)]) == 1:
            question = model.prompts("exam_concluded", words=with_name_hidden(about[0].name, thought))
            yield _on_people(resident, "reflection", question, [about[0].first_name])


def _on_people(resident: Resident, kind: str, question: str, right: list[str]) -> Settled:
    return Settled(kind, question, right, [each.first_name for each in resident.others if each.first_name not in right])
