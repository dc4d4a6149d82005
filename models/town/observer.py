"""The observer follows the facts, holds the interviews, and fills the run's tables. No resident notices it."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from llmabm.cognition import Memory
from llmabm.models.town.ablations import closed_questions, open_questions
from llmabm.models.town.measures import Spread, acquainted, ask_controls, ask_of_person
from llmabm.models.town.params import MINUTES_PER_STEP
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
    "talks": ["talk", "time", "place", "speaker", "hearer", "words"],
    "knowledge": ["fact", "name", "time", "teller", "memory"],
    "interviews": ["fact", "name", "time", "says", "remembers", "names", "names_rightly", "answer"],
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
        self.spreads = [Spread(fact) for fact in town.facts]
        self.counts: Counter[str] = Counter()
        self._written: Counter[str] = Counter()
        self._pairs: set[tuple[str, str]] = set()

    def reporters(self) -> dict[str, Callable[["Town"], Any]]:
        pairs = math.comb(len(self.town.residents), 2)
        reporters: dict[str, Callable[[Town], Any]] = {"time": lambda town: town.now.isoformat()}
        for spread in self.spreads:
            reporters[f"know_{spread.name}"] = lambda _, spread=spread: len(spread.knowers)  # type: ignore[misc]
        reporters["density"] = lambda _: len(self._pairs) / pairs if pairs else None
        for name in "talks", "reflections", "failures":
            reporters[name] = lambda _, name=name: self.counts[name]  # type: ignore[misc]
        return reporters

    def overhear(self, talk: Talk) -> None:
        self.copy_minds()  # A thought planted in this step is known before it is told.
        self.counts["talks"] += bool(talk.lines)
        for line, heard in zip(talk.lines, talk.heard, strict=True):
            names = {"speaker": line.speaker.name, "hearer": line.hearer.name}
            self._add("talks", talk=self.counts["talks"], place=talk.place, words=line.words, **names)
            for spread in self.spreads:
                spread.note_line(line, heard)

    def watch(self) -> None:
        """At the end of each step, before the clock moves on."""
        self.copy_minds()
        for spread in self.spreads:
            spread.count_heads(self.town.residents, self.town.now)

    def keep_up(self) -> None:
        """Once the clock has moved on: the interviews that are due, and the closing tables."""
        town, every = self.town, self.town.params.interview_every
        is_last = town.current_step == town.total_steps
        if every and (is_last or town.current_step * MINUTES_PER_STEP % (60 * every) == 0):
            asked = (spread.interview(resident) for resident in town.residents for spread in self.spreads)
            for row in town.think_together(asked):
                self._add("interviews", **row)
        if is_last:
            self._close()
            for row in itertools.chain(*town.think_together(map(ask_controls, town.residents if every else []))):
                self._add("controls", **row)
            pairs = itertools.permutations(town.residents if town.params.ask_acquaintance else [], 2)
            for row in town.think_together(itertools.starmap(ask_of_person, pairs)):
                self._add("people", **row)
            examined = town.residents[: town.params.examine]
            for table, sit in ("exam", closed_questions), ("answers", open_questions):
                for row in itertools.chain(*town.think_together(map(sit, examined))):
                    self._add(table, **row)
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
            for name, (memory, teller) in spread.knowers.items():
                time = memory.time.isoformat()
                self._add("knowledge", fact=spread.name, name=name, time=time, teller=teller, memory=memory.id)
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
            for spread in self.spreads:
                spread.note_own(resident, memory)
        for resident in residents:
            for time, what, reason in resident.mind.failures:
                self._add("failures", name=resident.name, time=time.isoformat(), what=what, reason=reason)
                self.counts["failures"] += 1
            resident.mind.failures.clear()
        for pair in ((one.name, other.name) for one, other in acquainted(residents)):
            if pair not in self._pairs:
                self._pairs.add(pair)
                self._add("acquaintances", one=pair[0], other=pair[1])

    def _add(self, table: str, **row: Any) -> None:
        self.town.datacollector.add_table_row(table, {"time": self.town.now.isoformat()} | row)
