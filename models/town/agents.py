"""A resident: wakes, plans, walks, acts, notices, reacts and reflects. Talk is in ``talk.py``."""

import re
from collections import Counter
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from llmabm import LLMAgent, together
from llmabm.cognition import Activity, Memory, Mind, Planner, Retrieval, reflect
from llmabm.cognition.memory import cosine
from llmabm.models.town.cast import first_name, is_named, mentions
from llmabm.models.town.layout import Point
from llmabm.models.town.world import Thing

if TYPE_CHECKING:
    from llmabm.models.town.model import Town

HOME = "home"
CELLS_PER_STEP = 30
ATTENTION = 2
"""How many people one takes note of at a time, nearest first."""
SEEN_FOR = timedelta(hours=2)
"""Someone who stays in one place is not noted again before this."""
TIE_IMPORTANCE = 3
ROUTINE_IMPORTANCE = 1
"""That of a sighting. It is no news, so the LLM is not asked."""


class Resident(LLMAgent):
    model: "Town"

    def __init__(self, model: "Town", role: dict[str, Any]) -> None:
        super().__init__(model)
        params, world = model.params, model.world
        self.role, self.name, self.home = role, role["name"], role["home"]
        self.first_name = first_name(self.name)
        work = model.prompts("persona_work", place=role["work"], shift=role["shift"]) if role["work"] else ""
        self.persona = model.prompts("persona_of_person" if "persona" in role else "persona", **role | {"work": work})
        weights = Retrieval(params.recency, params.importance, params.relevance, params.decay, params.duplicate)
        self.mind = Mind(
            self,
            embedder=params.embedder,
            checker=params.checker,
            check=params.check,
            retrieval=weights,
            tokens=params.memory_tokens,
            amnesia=not params.memory,
            min_mass=params.min_mass,
        )
        self.planner = Planner(self.mind, detail=params.plan_detail)

        self.known_places = dict.fromkeys(filter(None, [self.home, role["work"], *role["knows"]]))
        self.known_things = dict.fromkeys(t for t in world.things if t.place in (self.home, role["work"]))
        self.told_of: set[str] = set()
        self.acquaintances: dict[str, str] = {}
        self.activity: Activity | None = None
        self.thing: Thing | None = None
        self.awake = False
        self.busy_until = model.now
        self.last_talk: dict[Resident, datetime] = {}
        self.shared: set[tuple[Resident, Memory]] = set()
        """Each claim, with each person who was there when it was told."""
        self.corrections: list[tuple[Resident, Memory]] = []
        """What this resident knows better, with each person who has heard otherwise."""
        self._pondered: Counter[Resident] = Counter()
        self._goal: Point | None = None
        self._seen: dict[Resident, tuple[str | None, datetime]] = {}
        self._conditions: dict[Thing, str] = {}

        beds = [thing for thing in self.known_things if thing.name == "bed" and thing.place == self.home]
        lodgers = sum(other.home == self.home for other in model.residents)
        self._bed = beds[lodgers % len(beds)] if beds else None
        self._bedside = self._bed.point if self._bed else world.places[self.home]
        self.cell = world.grid[self._bedside]

    @property
    def point(self) -> Point:
        return self.cell.coordinate  # type: ignore[union-attr,return-value]

    @property
    def place(self) -> str | None:
        return self.model.world.place_at(self.point)

    @property
    def others(self) -> list["Resident"]:
        return [other for other in self.model.residents if other is not self]

    @property
    def places(self) -> list[str]:
        """Where this resident knows to go. That includes another's home only if someone has spoken of it."""
        private = (self.model.homes - self.told_of) | (self.model.homes & {self.home})
        return [HOME, *(place for place in self.known_places if place not in private)]

    @property
    def appears(self) -> str:
        """What onlookers see. It comes from the map and never from a plan, so that watching tells no secrets."""
        if self._goal not in (None, self.point):
            return "walking"
        if not self.awake:
            return "asleep"
        return self.thing.use if self.thing else "standing about"

    @property
    def is_free(self) -> bool:
        """Awake, and rested from the last talk."""
        since = self.model.now - max(self.last_talk.values(), default=datetime.min)
        return self.awake and self.busy_until <= self.model.now and since >= timedelta(minutes=self.model.params.rest)

    def may_talk_to(self, other: "Resident") -> bool:
        since = self.model.now - self.last_talk.get(other, datetime.min)
        return since >= timedelta(minutes=self.model.params.cool_down)

    def has_talked_today(self, other: "Resident") -> bool:
        return self.last_talk.get(other, datetime.min).date() == self.model.now.date()

    def share(self, claim: Memory, others: list["Resident"]) -> None:
        self.shared.update((other, claim) for other in others)
        self.corrections = [owed for owed in self.corrections if owed not in [(other, claim) for other in others]]

    def owe_correction(self, doubt: Memory, others: list["Resident"]) -> None:
        better = next(memory for memory in self.mind.memories if memory.id in doubt.evidence)
        self.corrections += [(other, better) for other in others]

    def familiarity(self, other: "Resident") -> tuple[bool, datetime]:
        """A key that sorts strangers first, and then those not spoken to for longest."""
        return other.name in self.acquaintances, self.last_talk.get(other, datetime.min)

    async def settle_in(self) -> None:
        """The memories that a resident starts with: each tie, and any fact of their own."""
        model, names = self.model, {other.name for other in self.model.residents}
        self.acquaintances = {name: relation for name, relation in self.role["ties"].items() if name in names}
        ties = [model.prompts("tie", name=name, relation=relation) for name, relation in self.acquaintances.items()]
        facts = [fact["memory"] for fact in model.facts if fact["holder"] == self.name]
        await together(
            *(self.remember(text, kind="tie", source="cast", importance=TIE_IMPORTANCE) for text in ties),
            *(self.know(text, kind="background", source="facts") for text in facts),
        )

    @property
    def is_waking(self) -> bool:
        return not self.awake and self._bedtime(self.model.now) is not None

    async def decide(self, todays_news: list[Memory]) -> None:
        """Sleep, or take up the step that the plan has for now. In a day's plan, work tends to crowd out news."""
        now = self.model.now
        bedtime = self._bedtime(now)
        was_awake, self.awake = self.awake, bedtime is not None
        if bedtime is None:
            self.activity, self._goal = None, self._bedside
            return
        if not self.model.params.planning:
            if not was_awake or now.minute == 0:
                await self._take_up(await self.planner.improvise(now, self.places))
            return
        if not was_awake:
            prompt = "respond" if todays_news else "mind_highlight"
            await self.planner.plan_day(now, bedtime, self.places, prompt=prompt)
        if (activity := await self.planner.activity(now)) != self.activity or not was_awake:
            await self._take_up(activity)

    def move(self) -> None:
        """Walk toward the goal, learning the places and objects that come into sight, and use what is there."""
        world = self.model.world
        if self.model.now < self.busy_until:
            return
        for point in world.route(self.point, self._goal or self.point)[:CELLS_PER_STEP] or [self.point]:
            self.cell = world.grid[point]
            view = world.in_sight(point)
            for thing in world.things:
                if thing.point in view:
                    self.known_things[thing] = self.known_places[thing.place] = None
        if self.thing:
            self.thing.users -= 1
        self.thing = next((thing for thing in self.known_things if thing.point == self.point == self._goal), None)
        if self.thing:
            self.thing.users += 1

    async def notice(self) -> None:
        """Remember the people who are new in view and the objects that have changed, and react to the latter."""
        if not self.awake:
            return
        model, now, people, changes = self.model, self.model.now, [], []
        for other in [other for other in self.in_view() if other.place and self._is_news(other)][:ATTENTION]:
            self._seen[other] = other.place, now
            place = HOME if other.place == other.home else other.place
            people.append(model.prompts("saw_person", name=other.first_name, doing=other.appears, place=place))
        view = model.world.in_sight(self.point)
        for thing in model.world.things:
            if thing.condition != self._conditions.get(thing, "") and thing.point in view:
                self._conditions[thing] = thing.condition
                changes.append(model.prompts("saw_thing", name=thing.name, place=thing.place, state=thing.state))
        memories = await together(
            *(self.remember(text, source="sight", importance=ROUTINE_IMPORTANCE) for text in people),
            *(self.remember(text, kind="incident", source="sight") for text in changes),
        )
        await self.react(memories[len(people) :])

    async def react(self, news: list[Memory]) -> None:
        await self.planner.react(news, self.model.now, self.places, prompt="respond")

    async def muse(self) -> None:
        """If enough has happened since the last time, reflect on whoever is most on one's mind."""
        model, params = self.model, self.model.params
        if self.awake and self.mind.unreflected > model.reflect_at:
            who = self._most_on_mind()
            about = model.prompts("ponder", name=who.first_name) if who else model.prompts("ponder_alone")
            await reflect(self.mind, model.now, questions=params.questions, insights=params.insights, about=about)

    async def think_of(self, thought: str) -> None:
        await self.react([await self.know(thought, kind="thought", source="user")])

    async def know(self, words: str, **details: Any) -> Memory:
        self.learn_places(words)
        return await self.mind.remember_claim(words, self.model.now, name=self.first_name, **details)

    async def remember(self, text: str, **details: Any) -> Memory:
        return await self.mind.remember(text, self.model.now, **details)

    def learn_places(self, words: str) -> None:
        for place in self.model.world.places:
            if mentions(words, re.sub(r"(?i)^the ", "", place)):  # "My cafe" names the cafe too.
                self.known_places[place] = None
                self.told_of.add(place)

    def in_view(self) -> list["Resident"]:
        """The others in sight, nearest first."""
        view, (x, y) = self.model.world.in_sight(self.point), self.point
        others = [other for other in self.others if other.point in view]
        return sorted(others, key=lambda other: abs(other.point[0] - x) + abs(other.point[1] - y))

    async def _take_up(self, activity: Activity | None) -> None:
        """Head for the known object there whose use is nearest in meaning to the activity, a free one if possible."""
        self.activity = activity
        if activity is None:
            self._goal = self.point
            return
        place = self.home if activity.place == HOME else activity.place
        things = [thing for thing in self.known_things if thing.place == place]
        self._goal = self.model.world.places[place]
        if things:
            uses = list(dict.fromkeys(thing.use for thing in things))
            wanted, *vectors = await together(*map(self.mind.embed, [activity.text, *uses]))
            nearness = [cosine(vector, wanted) for vector in vectors]
            use = uses[nearness.index(max(nearness))]
            if self.thing not in things or self.thing.use != use:
                fitting = [thing for thing in things if thing.use == use]
                self._goal = self.random.choice([thing for thing in fitting if not thing.users] or fitting).point
            else:
                self._goal = self.point

    def _most_on_mind(self) -> "Resident | None":
        """The one whose memories have gained the most importance since this resident last reflected on them."""
        memories = [memory for memory in self.mind.memories if memory.kind not in ("plan", "reflection")]
        weights = Counter(
            {
                other: round(sum(memory.importance or 1 for memory in memories if is_named(other.name, memory.text)))
                for other in self.others
            }
        )
        for other, _ in (weights - self._pondered).most_common(1):
            self._pondered[other] = weights[other]
            return other
        return None

    def _is_news(self, other: "Resident") -> bool:
        place, time = self._seen.get(other, (None, datetime.min))
        return place != other.place or self.model.now - time >= SEEN_FOR

    def _bedtime(self, now: datetime) -> datetime | None:
        """When this waking day ends, or None in the hours of sleep."""
        wakes, sleeps = self.role["wakes"], self.role["sleeps"]
        if (now.hour - wakes) % 24 >= (sleeps - wakes) % 24:
            return None
        return now.replace(minute=0) + timedelta(hours=(sleeps - now.hour) % 24)
