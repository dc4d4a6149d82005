"""Asking residents what they know, and setting their answers beside the record. Nothing here changes a resident."""

import random
from typing import Any

from llmabm import together
from llmabm.models.town.agents import Resident
from llmabm.models.town.cast import first_name, is_named, with_name_hidden
from llmabm.models.town.spread import Spread

TOKENS_ON_A_FACT, TOKENS_ON_A_PERSON = 60, 25
"""These questions are asked from a few memories, since every resident is asked each."""
OTHER_NAMES = 3


async def ask_of_fact(resident: Resident, spread: Spread) -> dict[str, Any]:
    """Whether the resident knows of the fact. One who has heard of it is also asked whose it is."""
    model, name, topic, holder = resident.model, resident.name, spread.fact["topic"], spread.fact["holder"]
    answer = await _knows(resident, model.prompts("knows", topic=topic), topic, TOKENS_ON_A_FACT)
    is_whole = name in spread.holders(whole=True)
    remembers = is_whole or name in spread.holders(whole=False)
    names = await _ask_whose(resident, topic, holder) if remembers and name != holder else None
    return {
        "fact": spread.name,
        "name": name,
        "answer": answer,
        "says": answer and answer == "Yes",
        "remembers": remembers,
        "whole": is_whole,
        "names": names,
        "names_rightly": names and names == first_name(holder),
    }


async def ask_controls(resident: Resident) -> list[dict[str, Any]]:
    """The question on a fact, for things that never happened. Every yes is invented."""
    model, rng = resident.model, random.Random(f"{resident.model.seed}/controls/{resident.name}")
    if not resident.others:
        return []
    topics = model.prompts("control_topics", name=rng.choice(resident.others).first_name).splitlines()
    asked = (_knows(resident, model.prompts("knows", topic=topic), topic, TOKENS_ON_A_FACT) for topic in topics)
    answers = zip(topics, await together(*asked), strict=True)
    return [{"name": resident.name, "topic": topic, "answer": answer} for topic, answer in answers]


async def ask_of_person(resident: Resident, other: Resident) -> dict[str, Any]:
    """The paper's question on acquaintance, beside whether the two have met and whether any memory names the other."""
    question = resident.model.prompts("knows_person", name=other.name)
    return {
        "name": resident.name,
        "other": other.name,
        "answer": await _knows(resident, question, other.name, TOKENS_ON_A_PERSON),
        "met": other.name in resident.acquaintances,
        "remembers": any(is_named(other.name, memory.text) for memory in resident.mind.memories),
    }


async def _ask_whose(resident: Resident, topic: str, holder: str) -> str | None:
    """Those who told the resident anything come first among the wrong answers, since they are the likeliest slip."""
    model, rng = resident.model, random.Random(f"{resident.model.seed}/whose/{resident.name}/{topic}")
    tellers = {memory.speaker for memory in resident.mind.memories if memory.kind == "hearsay"}
    wrong = [other.first_name for other in rng.sample(resident.others, len(resident.others)) if other.name != holder]
    if wrong and is_named(holder, topic):
        options = [first_name(holder), *sorted(wrong, key=lambda name: name not in tellers)[:OTHER_NAMES]]
        rng.shuffle(options)
        hidden = with_name_hidden(holder, topic)
        question = model.prompts("whose", topic=hidden)
        with resident.mind.attempt("interview", model.now):
            return await resident.mind.answer(question, model.now, options, about=hidden, tokens=TOKENS_ON_A_FACT)
    return None


async def _knows(resident: Resident, question: str, about: str, tokens: int) -> str | None:
    with resident.mind.attempt("interview", resident.model.now):
        return await resident.mind.knows(question, resident.model.now, about=about, tokens=tokens)
    return None
