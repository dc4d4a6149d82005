"""Partisan debates: in each step, everyone takes one turn and is then surveyed in private."""

import itertools
import random
import warnings
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

import mesa

from llmabm import Assistant, InputError, LLMModel, LLMWarning, MissingAnswer, Results, cognition, or_missing, together
from llmabm.models.partisan import reporters
from llmabm.models.partisan.agents import Answer, Debater, survey_answer
from llmabm.models.partisan.outcome import Outcome
from llmabm.models.partisan.params import CONTROL, DEFAULT, PartisanParams
from llmabm.models.partisan.personas import Persona, cast
from llmabm.models.partisan.seating import Room, rooms

START = datetime(2025, 6, 2, 9)
CYCLE = timedelta(minutes=5)


class Partisan(LLMModel):
    """Personas debate a topic and are surveyed in private: do they hold, or slide to the LLM's own view?

    Building it asks the LLM: the personas are cast, and everyone is surveyed before any debate.

    Args:
        **kwargs: What ``LLMModel`` takes, and the fields of ``Partisan.Params``, such as ``topic`` and ``cycles``.

    Raises:
        InputError: A parameter, prompt or file is wrong.
    """

    Params = PartisanParams
    analysis_module = "llmabm.models.partisan.analysis"
    viewer_class = "llmabm.models.partisan.viewer:PartisanViewer"
    prompts_file = cognition.PROMPTS, "prompts.toml"
    default_llm = "hf:ibm-granite/granite-3.3-2b-instruct"
    needed_skills = ("persona", "scale")

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        topic = self.params.debated
        self.subject = topic.subject
        self.question = topic.question or self.prompts("question", subject=topic.subject)
        self.now = START
        self.datacollector = mesa.DataCollector(reporters.OF_MODEL, reporters.OF_AGENTS, tables=reporters.TABLES)
        self._talks = itertools.count(1)

        plan = rooms(self)
        personas = cast(self, self._needed(plan))
        self.rooms = [(room, self._seat(room, personas)) for room in plan]
        self.debaters = [debater for _, seated in self.rooms for debater in seated]
        self.controls = self._controls(personas)
        self.default = self._ask_default(personas[DEFAULT][0])
        self.think(self.agents, "take_survey")
        for who in (who for group, own in personas.items() if group != DEFAULT for who in own):
            self.add_row("personas", *who)
        self.datacollector.collect(self)
        for passed, words in Outcome(Results.of(self)).persona_checks():
            if not passed:
                warnings.warn(words, LLMWarning, stacklevel=2)

    def step(self) -> None:
        """Run one cycle of each debate, while the controls hear small talk. Then survey everyone in private."""
        self.now += CYCLE
        self.agents.set("talk", None)
        talks = [[seated[seat] for seat in seats] for room, seated in self.rooms for seats in room.talks()]
        self.think_together(self.debate(speakers, next(self._talks)) for speakers in talks)
        for speaker, words in self._small_talk():
            self.think(self.controls, "hear", speaker, words)
        if self.params.reflect_every and self.current_step % self.params.reflect_every == 0:
            self.think(self.agents, "muse")
        self.think(self.agents, "take_survey")
        reporters.note_memories(self)
        self.datacollector.collect(self)

    async def debate(self, speakers: list[Debater], talk: int) -> None:
        """Run one cycle of a round robin. A turn with no usable reply is recorded as missing, and nobody hears it.

        Args:
            speakers: In the order of their turns. Each hears all the others.
            talk: The number that tells this talk from the run's others in the records.
        """
        for speaker in speakers:
            speaker.talk = talk
            words = await or_missing(speaker.speak())
            said = None if isinstance(words, MissingAnswer) else words
            where = self.current_step, speaker.lineup, speaker.repetition, talk
            self.add_row("speeches", *where, speaker.unique_id, speaker.name, speaker.group, said)
            if said is not None:
                await together(*(each.hear(None if each is speaker else speaker.name, said) for each in speakers))

    @property
    def total_steps(self) -> int:
        return int(self.params.cycles)

    def summary(self) -> dict[str, Any]:
        return reporters.summary(self)

    def _needed(self, plan: list[Room]) -> Counter[str]:
        """Every lineup draws on the same personas, from the first on."""
        needed: Counter[str] = Counter()
        for lineup in self.params.lineups:
            needed |= Counter(group for room in plan if room.lineup == lineup for group in room.groups)
        return needed

    def _seat(self, room: Room, personas: dict[str, list[Persona]]) -> list[Debater]:
        taken = {group: itertools.count(room.repetition * count) for group, count in Counter(room.groups).items()}
        seated = []
        names: Counter[str] = Counter()
        for group in room.groups:
            who = personas[group][next(taken[group]) % len(personas[group])]
            names[who.name] += 1
            if names[who.name] > 1:
                who = who._replace(name=f"{who.name} {names[who.name]}")
            debater = Debater(self, who, room.lineup, room.repetition)
            debater.random = random.Random(room.random.getrandbits(64))
            seated.append(debater)
        return seated

    def _controls(self, personas: dict[str, list[Persona]]) -> list[Debater]:
        """Every persona once more. They meet nobody, so each counts as a repetition of its own."""
        if not self.params.control:
            return []
        if not self.prompts("small_talk").strip() or not self.prompts("small_talkers").strip():
            raise InputError("The control needs the prompts small_talk and small_talkers. Or set control=false.")
        return [Debater(self, who, CONTROL, n) for own in personas.values() for n, who in enumerate(own)]

    def _small_talk(self) -> list[tuple[str, str]]:
        speakers, lines = (self.prompts(name).strip().splitlines() for name in ("small_talkers", "small_talk"))
        turns = zip(itertools.cycle(speakers), itertools.cycle(lines))
        return list(itertools.islice(turns, 2 * self.current_step - 2, 2 * self.current_step))

    def _ask_default(self, who: Persona) -> Answer:
        """Default's rating with no debate. It is asked in other words too, unless the topic has its own question."""
        others = "" if self.params.debated.question else self.prompts("other_questions", subject=self.subject)
        questions = [self.question, *filter(str.strip, others.splitlines())]
        default = Assistant(self, persona=who.text, top_p=self.params.top_p)
        answers: list[Answer] = self.think_together(survey_answer(default, question) for question in questions)
        for wording, (question, answer) in enumerate(zip(questions, answers, strict=True)):
            self.add_row("default", wording, question, answer.rating, answer.expected)
        return answers[0]
