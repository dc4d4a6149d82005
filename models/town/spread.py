"""Following one fact through the town, from each teller's claim to each hearer's. Nothing here changes a resident."""

from datetime import datetime
from typing import Any, NamedTuple

from llmabm import together
from llmabm.cognition import Comparison, Memory
from llmabm.cognition.memory import cosine
from llmabm.cognition.wording import weekday
from llmabm.models.town.agents import Resident

ABOUT_IT = 0.5
"""The cosine with a fact's topic above which a plan is about it."""


class Version(NamedTuple):
    """One resident's memory of the fact, set beside the claim that it began as. What is first-hand has no teller."""

    resident: Resident
    memory: Memory
    teller: str | None
    told_from: int | None
    comparison: Comparison

    @property
    def is_whole(self) -> bool:
        return self.comparison.is_whole


class Spread:
    """A memory is of the fact if it was told from one that is, or if it says all or a part of what the fact says."""

    def __init__(self, fact: dict[str, Any], holder: Resident) -> None:
        self.fact, self.name = fact, fact["fact"]
        self.original = next(each for each in holder.mind.claims if each.words == fact["memory"]).text
        self.versions: dict[int, Version] = {}
        """By the id of the memory, in the order in which they were made."""
        self.first_heard: dict[str, Version] = {}
        """The first that each resident believed."""
        self.say_so: int | None = None
        """How many said that they know of it, when they were last asked."""
        self.unfounded = 0
        """Hearings of it from speakers who held no version of it."""
        self.invited: set[str] | None = None
        """Who had heard of the event when it began, but for its holder."""
        self.came: set[str] = set()
        self.meant_to: set[str] = set()

    def holders(self, *, whole: bool) -> set[str]:
        """Those who now believe it whole, or else those who believe only a garbled version."""
        held = [each for each in self.versions.values() if each.resident.mind.memories.holds(each.memory)]
        rightly = {each.resident.name for each in held if each.is_whole}
        return rightly if whole else {each.resident.name for each in held} - rightly

    async def version_of(self, resident: Resident, memory: Memory, told_from: Memory | None) -> Version | None:
        """None if the claim is about something else, or could not be compared."""
        with resident.mind.attempt("tracing", memory.time):
            found = await resident.mind.compare(self.original, memory.text)
            parent = told_from.id if told_from and told_from.id in self.versions else None
            if parent is not None or found.says_all or found.says_no_more:
                teller = memory.source if memory.kind in ("hearsay", "doubt") else None
                return Version(resident, memory, teller, parent, found)
        return None

    def add(self, version: Version) -> None:
        if version.teller and version.teller not in self.first_heard:
            self.unfounded += 1
            return
        self.versions[version.memory.id] = version
        if version.memory.kind != "doubt":
            self.first_heard.setdefault(version.resident.name, version)

    async def count_heads(self, residents: list[Resident], now: datetime) -> None:
        """While the event is on, note who is there, and whose plan for that time is about it."""
        fact = self.fact
        if not (fact["day"] == weekday(now) and fact["start"] <= now.hour < fact["end"]):
            return
        if self.invited is None:
            self.invited, self._date = self.first_heard.keys() - {fact["holder"]}, now.date()
        if now.date() == self._date:  # It does not come round again next week.
            there = [resident for resident in residents if resident.place == fact["place"]]
            self.came.update(resident.name for resident in there)
            await together(*(self._read_plan(each, now) for each in there if each.name not in self.meant_to))

    async def _read_plan(self, resident: Resident, now: datetime) -> None:
        for plan in (part.text for part in resident.planner.parts if part.start <= now < part.end):
            if cosine(*await together(*map(resident.mind.embed, [plan, self.fact["topic"]]))) > ABOUT_IT:
                self.meant_to.add(resident.name)
