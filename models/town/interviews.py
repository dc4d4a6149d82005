"""Following one fact through the town, and the interviews. Nothing here changes a resident."""

import random
import re
from datetime import datetime
from typing import Any, NamedTuple

from llmabm import together
from llmabm.cognition import Memory
from llmabm.cognition.wording import weekday
from llmabm.models.town.agents import Resident
from llmabm.models.town.cast import first_name, mentions
from llmabm.models.town.talk import Utterance

NOBODY = "Nobody"
TOKENS_ON_A_PERSON = 25
"""Whether one knows of someone is asked from a memory or two, since it is asked of every pair."""


class Learning(NamedTuple):
    """How a resident first came to know a fact. The holder, and one who was given the thought, have no teller."""

    memory: Memory
    teller: str | None


class Spread:
    """A resident knows the fact once they remember a line that matches its keywords, said by one who knew it."""

    def __init__(self, fact: dict[str, Any]) -> None:
        self.fact, self.name = fact, fact["fact"]
        self.knowers: dict[str, Learning] = {}
        self.tellers: dict[str, set[str]] = {}
        self.unfounded = 0
        """Lines that match the keywords, from speakers who had never heard the fact."""
        self.invited: set[str] | None = None
        """Who knew of the event when it began, but for its holder."""
        self.came: set[str] = set()
        self.meant_to: set[str] = set()

    def note_own(self, resident: Resident, memory: Memory) -> None:
        if memory.source in ("facts", "user") and self._matches(resident.name, memory.text):
            self.knowers.setdefault(resident.name, Learning(memory, None))

    def note_line(self, line: Utterance, heard: Memory) -> None:
        speaker, hearer = line.speaker.name, line.hearer.name
        if not self._matches(speaker, line.words):
            return
        if speaker in self.knowers:
            self.knowers.setdefault(hearer, Learning(heard, speaker))
            self.tellers.setdefault(hearer, set()).add(speaker)
        else:
            self.unfounded += 1

    def count_heads(self, residents: list[Resident], now: datetime) -> None:
        """While the event is on, note who is there, and whose plan for that time names it."""
        fact = self.fact
        if not (fact["day"] == weekday(now) and fact["start"] <= now.hour < fact["end"]):
            return
        if self.invited is None:
            self.invited, self._date = self.knowers.keys() - {fact["holder"]}, now.date()
        if now.date() != self._date:  # It does not come round again next week.
            return
        for resident in residents:
            if resident.place == fact["place"]:
                self.came.add(resident.name)
                plans = [part.text for part in resident.planner.parts if part.start <= now < part.end]
                if any(self._matches(resident.name, f"{plan} at {fact['place']}") for plan in plans):
                    self.meant_to.add(resident.name)

    async def interview(self, resident: Resident) -> dict[str, Any]:
        """Ask whether the resident knows the fact and from whom, and set the answers beside the record."""
        mind, model, topic = resident.mind, resident.model, self.fact["topic"]
        answer, names = await _knows(resident, model.prompts("knows", topic=topic), topic), None
        if answer == "Yes" and resident.name != self.fact["holder"] and resident.acquaintances:
            people = [*map(first_name, resident.acquaintances), NOBODY]
            with mind.attempt("interview", model.now):
                names = await mind.answer(model.prompts("who_told", topic=topic), model.now, people, about=topic)
        return {
            "fact": self.name,
            "name": resident.name,
            "answer": answer,
            "says": answer and answer == "Yes",
            "remembers": resident.name in self.knowers,
            "names": names,
            "names_rightly": names and names in map(first_name, self.tellers.get(resident.name, ())),
        }

    def _matches(self, speaker: str, words: str) -> bool:
        return mentions(f"{speaker}: {words}", self.fact["keywords"])


async def ask_controls(resident: Resident) -> list[dict[str, Any]]:
    """The question on a fact, for things that never happened. Every yes is invented."""
    model, rng = resident.model, random.Random(f"{resident.model.seed}/controls/{resident.name}")
    if not resident.others:
        return []
    topics = model.prompts("control_topics", name=rng.choice(resident.others).first_name).splitlines()
    answers = await together(*(_knows(resident, model.prompts("knows", topic=topic), topic) for topic in topics))
    return [
        {"name": resident.name, "topic": topic, "answer": answer} for topic, answer in zip(topics, answers, strict=True)
    ]


async def ask_of_person(resident: Resident, other: Resident) -> dict[str, Any]:
    """The paper's question on acquaintance, beside whether the two have met and whether any memory names the other."""
    question = resident.model.prompts("knows_person", name=other.name)
    return {
        "name": resident.name,
        "other": other.name,
        "answer": await _knows(resident, question, other.name, TOKENS_ON_A_PERSON),
        "met": other.name in resident.acquaintances,
        "remembers": any(is_named(other, memory.text) for memory in resident.mind.memories),
    }


def is_named(resident: Resident, text: str) -> bool:
    """Letter case counts, so that "will" does not name Will."""
    return bool(re.search(rf"\b{re.escape(resident.first_name)}\b", text))


def acquainted(residents: list[Resident]) -> list[tuple[Resident, Resident]]:
    """The pairs in which each has the other as a tie or has talked with them."""
    place = {resident.name: index for index, resident in enumerate(residents)}
    return [
        (one, residents[later])
        for index, one in enumerate(residents)
        for later in sorted(place[name] for name in one.acquaintances if place.get(name, 0) > index)
        if one.name in residents[later].acquaintances
    ]


async def _knows(resident: Resident, question: str, about: str, tokens: int | None = None) -> str | None:
    with resident.mind.attempt("interview", resident.model.now):
        return await resident.mind.knows(question, resident.model.now, about=about, tokens=tokens)
    return None
