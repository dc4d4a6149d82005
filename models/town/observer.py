"""The observer follows the facts, holds the interviews, and fills the run's tables. No resident notices it."""

import dataclasses
import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from llmabm.cognition import Memory
from llmabm.models.town.ablations import closed_questions, open_questions
from llmabm.models.town.agents import Resident
from llmabm.models.town.interviews import ask_controls, ask_of_fact, ask_of_person
from llmabm.models.town.params import MINUTES_PER_STEP
from llmabm.models.town.spread import Spread, Version
from llmabm.models.town.talk import Talk

if TYPE_CHECKING:
    from llmabm.models.town.model import Town

AGENT_REPORTERS = {
    "name": "name",
    "x": lambda resident: resident.point[0],
    "y": lambda resident: resident.point[1],
    "place": "place",
    "appears": "appears",
    "activity": lambda resident: resident.activity and resident.activity.text,
}
TABLES = {
    "memories": ["name", *(field.name for field in dataclasses.fields(Memory))],
    "talks": ["talk", "time", "place", "speaker", "hearer", "words", "kind"],
    "tellings": [
        *("fact", "name", "time", "teller", "memory", "told_from"),
        *("claim", "believed", "whole", "kept", "dropped", "added"),
    ],
    "knowledge": ["fact", "name", "time", "teller", "memory", "whole"],
    "interviews": ["fact", "name", "time", "says", "remembers", "whole", "names", "names_rightly", "answer"],
    "controls": ["name", "time", "topic", "answer"],
    "people": ["name", "other", "time", "answer", "met", "remembers"],
    "attendance": ["fact", "name", "role", "came", "meant_to"],
    "acquaintances": ["one", "other", "time"],
    "failures": ["name", "time", "what", "reason"],
    "exam": ["name", "kind", "question", "options", "truth", "condition", "answer", "right"],
    "answers": ["item", "question", "context", "condition", "answer"],
}


class Observer:
    def __init__(self, town: "Town") -> None:
        self.town = town
        self.spreads = [Spread(fact, town.resident(fact["holder"])) for fact in town.facts]
        self.counts: Counter[str] = Counter()
        self._written: Counter[str] = Counter()
        self._told_from: dict[Memory, Memory | None] = {}
        self._pairs: set[tuple[str, str]] = set()

    def reporters(self) -> dict[str, Callable[["Town"], Any]]:
        pairs = math.comb(len(self.town.residents), 2)
        reporters: dict[str, Callable[[Town], Any]] = {"time": lambda town: town.now.isoformat()}
        for spread, (name, whole) in itertools.product(self.spreads, {"know": True, "garbled": False}.items()):
            reporters[f"{name}_{spread.name}"] = functools.partial(_count_holders, spread, whole)
        reporters["density"] = lambda _: len(self._pairs) / pairs if pairs else None
        for name in "talks", "reflections", "failures":
            reporters[name] = lambda _, name=name: self.counts[name]  # type: ignore[misc]
        return reporters

    def overhear(self, talks: list[Talk]) -> None:
        for talk in talks:
            self.counts["talks"] += bool(talk.lines)
            for line in talk.lines:
                hearers = talk.others(line.speaker)
                names = {"speaker": line.speaker.name, "hearer": "; ".join(hearer.name for hearer in hearers)}
                self._add(
                    "talks", talk=self.counts["talks"], place=talk.place, words=line.words, kind=line.kind, **names
                )
                heard = (talk.heard[hearer].get(line) for hearer in hearers)
                self._told_from |= {memory: line.claim for memory in heard if memory and memory.kind != "talk"}

    def watch(self) -> None:
        """At the end of each step, before the clock moves on."""
        self.copy_minds()
        self.town.think_together(spread.count_heads(self.town.residents, self.town.now) for spread in self.spreads)

    def keep_up(self) -> None:
        """Once the clock has moved on: the interviews that are due, and the closing tables."""
        town, every = self.town, self.town.params.interview_every
        is_last = town.current_step == town.total_steps
        if every and (is_last or town.current_step * MINUTES_PER_STEP % (60 * every) == 0):
            asked = (ask_of_fact(resident, spread) for resident in town.residents for spread in self.spreads)
            for row in (rows := town.think_together(asked)):
                self._add("interviews", **row)
            for spread in self.spreads:
                spread.say_so = sum(row["fact"] == spread.name and bool(row["says"]) for row in rows)
        if is_last:
            self._close()
            for row in itertools.chain(*town.think_together(map(ask_controls, town.residents if every else []))):
                self._add("controls", **row)
            pairs = itertools.permutations(town.residents if town.params.ask_acquaintance else [], 2)
            for row in town.think_together(itertools.starmap(ask_of_person, pairs)):
                self._add("people", **row)
            examined = town.residents[: town.params.examine]
            for row in itertools.chain(*town.think_together(map(closed_questions, examined))):
                self._add("exam", **row)
            for row in itertools.chain(*town.think_together(map(open_questions, examined[: town.params.open_answers]))):
                self._add("answers", **row)
        self.copy_minds()

    def summary(self) -> dict[str, Any]:
        numbers = {}
        for spread in self.spreads:
            numbers[f"unfounded_{spread.name}"] = spread.unfounded
            if spread.invited is not None:
                numbers[f"invited_{spread.name}"] = len(spread.invited)
                numbers[f"invited_came_{spread.name}"] = len(spread.invited & spread.came)
        return numbers

    def _close(self) -> None:
        for spread in self.spreads:
            for version in spread.first_heard.values():
                self._add("knowledge", **_row(spread, version))
            if spread.invited is not None:
                for name in (resident.name for resident in self.town.residents):
                    role = "host" if name == spread.fact["holder"] else "invited" if name in spread.invited else "other"
                    came, meant_to = name in spread.came, name in spread.meant_to
                    self._add("attendance", fact=spread.name, name=name, role=role, came=came, meant_to=meant_to)

    def copy_minds(self) -> None:
        """Write down each memory, failure and acquaintance that is new."""
        residents = self.town.residents
        new = [(memory, each) for each in residents for memory in each.mind.memories[self._written[each.name] :]]
        for memory, resident in sorted(new, key=lambda entry: entry[0].id):
            self._add("memories", name=resident.name, **memory.record())
            self._written[resident.name] += 1
            self.counts["reflections"] += memory.kind == "reflection"
            if memory.speaker and memory.kind != "talk":
                self._trace(resident, memory)
        for resident in residents:
            for time, what, reason in resident.mind.failures:
                self._add("failures", name=resident.name, time=time.isoformat(), what=what, reason=reason)
                self.counts["failures"] += 1
            resident.mind.failures.clear()
        for pair in ((one.name, other.name) for one, other in _acquainted(residents)):
            if pair not in self._pairs:
                self._pairs.add(pair)
                self._add("acquaintances", one=pair[0], other=pair[1])

    def _trace(self, resident: Resident, claim: Memory) -> None:
        told_from = self._told_from.pop(claim, None)
        versions = self.town.think_together(spread.version_of(resident, claim, told_from) for spread in self.spreads)
        for spread, version in zip(self.spreads, versions, strict=True):
            if version:
                spread.add(version)
                found = version.comparison
                details = {name: list(getattr(found, name)) for name in ("kept", "dropped", "added")}
                row = {"told_from": version.told_from, "claim": claim.text, "believed": claim.kind != "doubt"}
                self._add("tellings", **_row(spread, version), **row, **details)

    def _add(self, table: str, **row: Any) -> None:
        self.town.datacollector.add_table_row(table, {"time": self.town.now.isoformat()} | row)


def _count_holders(spread: Spread, whole: bool, _: "Town") -> int:
    return len(spread.holders(whole=whole))


def _row(spread: Spread, version: Version) -> dict[str, Any]:
    who = {"fact": spread.name, "name": version.resident.name, "teller": version.teller}
    return who | {"time": version.memory.time.isoformat(), "memory": version.memory.id, "whole": version.is_whole}


def _acquainted(residents: list[Resident]) -> list[tuple[Resident, Resident]]:
    """The pairs in which each has the other as a tie or has been in a talk with them."""
    place = {resident.name: index for index, resident in enumerate(residents)}
    return [
        (one, residents[later])
        for index, one in enumerate(residents)
        for later in sorted(place[name] for name in one.acquaintances if place.get(name, 0) > index)
        if one.name in residents[later].acquaintances
    ]
