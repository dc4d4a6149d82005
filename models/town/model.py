"""The town: five minutes pass in each step."""

import math
from datetime import datetime, timedelta
from typing import Any

import mesa

from llmabm import InputError, LLMModel, MissingAnswer, cognition, or_missing
from llmabm.errors import unknown
from llmabm.models.town.ablations import CONDITIONS
from llmabm.models.town.agents import Resident
from llmabm.models.town.cast import private_homes
from llmabm.models.town.files import read_world
from llmabm.models.town.news import has_news, recall_todays_news
from llmabm.models.town.observer import AGENT_REPORTERS, TABLES, Observer
from llmabm.models.town.params import MINUTES_PER_STEP, TownParams
from llmabm.models.town.talk import Talk, wants_to_talk
from llmabm.models.town.world import Thing, World

START = datetime(2025, 6, 2, 6)  # A Monday.
STEP = timedelta(minutes=MINUTES_PER_STEP)
REFLECT_AT, WAKING_HOURS = 30, 16


class Town(LLMModel):
    """Residents with memory, reflection and plans live in a small town, and news spreads only by talk.

    Args:
        **kwargs: What ``LLMModel`` takes, and the fields of ``Town.Params``, such as ``n`` and ``hours``.

    Raises:
        InputError: A parameter or file is wrong, ``n`` is more than the cast, or an event names what is not there.
    """

    Params = TownParams
    analysis_module = "llmabm.models.town.analysis"
    viewer_class = "llmabm.models.town.viewer:TownViewer"
    prompts_file = cognition.PROMPTS, "prompts.toml"
    behaviour_version = 3
    default_llm = "hf:ibm-granite/granite-3.3-2b-instruct"
    needed_skills = ("knowing", "self_and_other", "persona", "passing_news")

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.params
        self.now = START
        # A run shorter than a waking day reflects sooner, or it would not reflect at all.
        self.reflect_at = params.reflect_at or REFLECT_AT * min(1, params.hours / WAKING_HOURS)
        layout, cast, facts = read_world(dict(params), self.load)
        self.layout, self.world = layout, World(layout, params.sight, self.random)
        if params.n > len(cast):
            raise InputError(f"n is {params.n}, but the cast has only {len(cast)} residents.")
        self.facts = [fact for fact in facts if fact["holder"] in [role["name"] for role in cast[: params.n]]]
        self.homes = private_homes(cast)
        self.residents: list[Resident] = []
        for role in cast[: params.n]:
            self.residents.append(Resident(self, role))
        self._events = sorted(params.events, key=lambda event: event.hour)
        for event in self._events:  # A wrong name is refused before any time is spent.
            _ = self.resident(event.resident) if event.resident else self.things(event.place, event.object)

        self.think(self.residents, "settle_in")
        self.observer = Observer(self)
        self.datacollector = mesa.DataCollector(self.observer.reporters(), AGENT_REPORTERS, tables=TABLES)
        self.observer.copy_minds()
        self.datacollector.collect(self)

    def step(self) -> None:
        """Pass five minutes. Events happen, and residents decide, walk, notice, and at set times talk and reflect."""
        minutes = (self.now - START) // timedelta(minutes=1)
        while self._events and self._events[0].hour * 60 <= minutes:
            if (event := self._events.pop(0)).resident:
                self.plant(event.resident, event.thought)
            else:
                self.change(event.place, event.object, event.state)
        waking = [resident for resident in self.residents if resident.is_waking]
        news = dict(zip(waking, self.think_together(map(recall_todays_news, waking)), strict=True))
        self.think_together(resident.decide(news.get(resident, [])) for resident in self.residents)
        self.agents.do("move")
        self.think(self.residents, "notice")
        # Talk and reflection keep to the clock, so that many residents' questions travel in one batch.
        if self.params.talk and (minutes - 15) % self.params.talk_every == 0:
            self.let_talk()
        if self.params.reflection and self.now.minute == 55:
            self.think(self.residents, "muse")
        self.observer.watch()
        self.now += STEP
        self.observer.keep_up()
        self.datacollector.collect(self)

    def let_talk(self) -> None:
        """Each free resident gathers the free ones in sight, and decides whether to talk. Those with news go first.

        Strangers are gathered first, and then those not spoken to for longest. The nearest wins a tie.
        """
        order = [resident for resident in self.residents if resident.is_free]
        self.random.shuffle(order)
        free, groups = dict.fromkeys(sorted(order, key=has_news)), []
        while free:
            first, _ = free.popitem()
            others: list[Resident] = []
            for other in sorted((each for each in first.in_view() if each in free), key=first.familiarity):
                in_earshot = all(each.may_talk_to(other) and other in each.in_view() for each in [first, *others])
                if in_earshot and len(others) + 1 < self.params.group:
                    others.append(other)
                    del free[other]
            if others:
                groups.append((first, sorted(others, key=has_news, reverse=True)))
        willing = self.think_together(wants_to_talk(*group) for group in groups)
        talks = [Talk([first, *others]) for (first, others), wants in zip(groups, willing, strict=True) if wants]
        self.think_together(talk.hold() for talk in talks)
        self.observer.overhear(talks)

    def plant(self, name: str, thought: str) -> None:
        """Give a resident a thought between steps, as if it were their own. It may change their plans.

        Args:
            name: The resident's full name or first name.
            thought: It is kept as a claim, with the resident's name in place of "I".

        Raises:
            InputError: The resident is unknown, or the thought is blank.
        """
        if not thought.strip():
            raise InputError("A thought cannot be blank.")
        self.think([self.resident(name)], "think_of", thought)

    def change(self, place: str, thing: str, state: str) -> None:
        """Give objects a state, which residents remember when they see it, and may react to.

        Args:
            place: A place on the map.
            thing: An object's name. Each such object at that place changes.
            state: Any words, such as "on fire". "" clears it.

        Raises:
            InputError: The place is unknown, or has no such object.
        """
        for found in self.things(place, thing):
            found.condition = state

    def interview(self, name: str, question: str, condition: str = "full") -> str:
        """Ask a resident a question between steps. It changes nothing.

        Args:
            name: The resident's full name or first name.
            question: Memories are recalled for it.
            condition: An ablation. "full" hides no memory, "no_reflection" hides reflections, "no_planning" hides
                plans too, and "no_memory" hides all.

        Returns:
            The answer, in the resident's own words.

        Raises:
            InputError: The resident or the condition is unknown, or the question is blank.
            MissingAnswer: No reply was usable.
        """
        if condition not in CONDITIONS:
            raise unknown("condition", condition, CONDITIONS)
        if not question.strip():
            raise InputError("A question cannot be blank.")
        asked = self.resident(name).mind.answer(question, self.now, **CONDITIONS[condition])
        (answer,) = self.think_together([or_missing(asked)])
        if isinstance(answer, MissingAnswer):
            raise MissingAnswer(answer.reason)
        return str(answer)

    def resident(self, name: str) -> Resident:
        """Find a resident by name.

        Args:
            name: A full name or first name, in any case.

        Returns:
            The first agent that has it. Its ``mind`` holds its memories, and its ``planner`` its plans.

        Raises:
            InputError: Nobody in this run has that name.
        """
        for resident in self.residents:
            if name.casefold() in (resident.name.casefold(), resident.first_name.casefold()):
                return resident
        raise unknown("resident", name, [resident.name for resident in self.residents])

    def things(self, place: str, name: str) -> list[Thing]:
        if place not in self.world.places:
            raise unknown("place", place, self.world.places)
        there = [thing for thing in self.world.things if thing.place == place]
        if found := [thing for thing in there if thing.name == name]:
            return found
        raise unknown(f"object at {place}:", name, dict.fromkeys(thing.name for thing in there))

    @property
    def total_steps(self) -> int:
        return math.ceil(round(self.params.hours * 60 / MINUTES_PER_STEP, 6))  # type: ignore[no-any-return]

    def summary(self) -> dict[str, Any]:
        return super().summary() | self.observer.summary()
