"""The same questions, asked with some kinds of memory hidden. Nothing here changes a resident."""

import random
import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from llmabm import together
from llmabm.cognition.wording import clock, weekday
from llmabm.models.town.agents import Resident

# As in the paper, each condition also lacks what the one above it lacks.
CONDITIONS: dict[str, dict[str, Any]] = {
    "full": {},
    "no_reflection": {"without": ["reflection"]},
    "no_planning": {"without": ["reflection", "plan"]},
    "no_memory": {"amnesia": True},
}
OPEN_KINDS = "self", "memory", "plan", "reaction", "reflection"
MOST_OPTIONS = 4
RECORD = 4
"""How many memories a ranker is shown."""
Row = dict[str, Any]


async def closed_questions(resident: Resident) -> list[Row]:
    """Multiple choice, with one right option. A question that this resident's record cannot settle is not asked."""
    rng = random.Random(f"{resident.model.seed}/exam/{resident.name}")
    rows: list[Row] = []
    for kind, question, right, wrong in _settled(resident, rng):
        if right and wrong:
            truth = rng.choice(right)
            options = [truth, *rng.sample(wrong, min(len(wrong), MOST_OPTIONS - 1))]
            rng.shuffle(options)
            asked = {"name": resident.name, "kind": kind, "question": question, "options": options, "truth": truth}
            rows += [asked | {"condition": condition} for condition in CONDITIONS]
    answers = await together(*(_ask(resident, row["question"], row["condition"], row["options"]) for row in rows))
    return [
        row | {"answer": answer, "right": answer and answer == row["truth"]}
        for row, answer in zip(rows, answers, strict=True)
    ]


async def open_questions(resident: Resident) -> list[Row]:
    """Free answers. ``context`` is what a ranker is told of the resident."""
    model, mind, rows = resident.model, resident.mind, []
    for kind in OPEN_KINDS:
        question = model.prompts(f"ask_{kind}", day=weekday(model.now - timedelta(hours=12)))
        record = [memory for memory, _ in mind.memories.retrieve(await mind.embed(question), model.now, RECORD)]
        context = f"{resident.persona}\n{mind.show(record, model.now)}"
        item = {"item": f"{resident.name}: {kind}", "question": question, "context": context}
        rows += [item | {"condition": condition} for condition in CONDITIONS]
    answers = await together(*(_ask(resident, row["question"], row["condition"], []) for row in rows))
    return [row | {"answer": answer} for row, answer in zip(rows, answers, strict=True)]


async def _ask(resident: Resident, question: str, condition: str, options: list[str]) -> str | None:
    with resident.mind.attempt("interview", resident.model.now):
        return await resident.mind.answer(question, resident.model.now, options, **CONDITIONS[condition])
    return None


def _settled(resident: Resident, rng: random.Random) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """Each question's kind and text, the answers that the record bears out, and those that it rules out."""
    model, memories = resident.model, resident.mind.memories
    others = [other for other in model.residents if other is not resident]
    job = resident.role["job"]
    yield "self", model.prompts("exam_self"), [job], sorted({other.role["job"] for other in others} - {job})

    def people(is_right: Callable[[Resident], bool]) -> tuple[list[str], list[str]]:
        right = [other.first_name for other in others if is_right(other)]
        return right, [other.first_name for other in others if other.first_name not in right]

    speakers = {memory.source for memory in memories if memory.kind == "talk"}
    yield "memory", model.prompts("exam_memory"), *people(lambda other: other.name in speakers)
    if resident.planner.parts:
        part = rng.choice(resident.planner.parts)
        question = model.prompts("exam_plan", day=weekday(part.start), start=clock(part.start), end=clock(part.end))
        yield "plan", question, [part.place], [place for place in resident.places if place != part.place]
    thoughts = " ".join(memory.text for memory in memories if memory.kind == "reflection")
    yield (
        "reflection",
        model.prompts("exam_reflection"),
        *people(lambda other: bool(re.search(rf"\b{re.escape(other.first_name)}\b", thoughts))),
    )
