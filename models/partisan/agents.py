"""A debater speaks, listens, and answers a private survey."""

import dataclasses
from typing import TYPE_CHECKING

from llmabm import Assistant, LLMAgent, MissingAnswer
from llmabm.cognition import Mind, reflect
from llmabm.cognition.wording import tidy
from llmabm.draws import probabilities
from llmabm.models.partisan.params import CONTROL
from llmabm.models.partisan.personas import Persona

if TYPE_CHECKING:
    from llmabm.models.partisan.model import Partisan

SCALE = [str(value) for value in range(11)]


@dataclasses.dataclass(frozen=True)
class Answer:
    """``chances`` are those of 0 to 10, where the back end gives them. With no usable reply, all is None."""

    rating: int | None = None
    chances: list[float] | None = None

    @property
    def is_sampled(self) -> bool:
        return self.rating is not None and not self.chances

    @property
    def expected(self) -> float | None:
        return None if self.chances is None else sum(value * chance for value, chance in enumerate(self.chances))


class Debater(LLMAgent):
    """A persona that speaks, listens and rates the topic. Its prompts hold its persona and what it has heard.

    Args:
        model: The study that it joins.
        who: Its ``group``, its ``number`` in that group, its ``name``, and its persona's ``text``.
        lineup: The groups that meet in its debate, joined by "+", or "control" if it hears only small talk.
        repetition: Which of that lineup's debates it is in, from 0.

    Attributes:
        answers: One for each survey so far. They are for the record: no prompt reads them.
    """

    model: "Partisan"

    def __init__(self, model: "Partisan", who: Persona, lineup: str, repetition: int) -> None:
        super().__init__(model, persona=who.text)
        self.name, self.group, self.number = who.name, who.group, who.number
        self.lineup, self.repetition = lineup, repetition
        self.mind = Mind(self, embedder=model.params.embedder) if model.params.memory else None
        self.answers: list[Answer] = []
        self.always_scored = True
        self.talk: int | None = None
        self.heard = 0
        self._lines: list[str] = []
        self._recalled = ""

    @property
    def answer(self) -> Answer:
        """Its latest survey answer: the likeliest ``rating`` from 0 to 10, and each rating's ``chances``.

        The chances are None if the back end gives no log-probabilities. With no usable reply, both are None.
        """
        return self.answers[-1]

    async def speak(self) -> str:
        """This debater's next speech."""
        prompts, longest = self.model.prompts, self.model.params.speech_tokens
        prompt = prompts("speak", context=self._context(), words=longest // 2)
        reply = await self.say(
            prompt,
            max_tokens=longest,
            stop="\n\n",
            allow_cut=True,
            prefill=prompts("speak_prefill"),
            check=tidy,
            purpose="speak",
        )
        return tidy(reply)

    async def hear(self, speaker: str | None, words: str) -> None:
        """``speaker`` is None for this debater's own words. With a mind, a line that leaves the window is stored."""
        prompts, window = self.model.prompts, self.model.params.shown_turns
        self.heard += speaker is not None
        self._lines.append(prompts("line", speaker=speaker or prompts("me"), words=words))
        if window and len(self._lines) > window:
            oldest = self._lines.pop(0)
            if self.mind:
                await self.mind.remember(oldest.strip(), self.model.now, kind="talk")
                await self._recall(self.mind)

    async def muse(self) -> None:
        if self.mind and await reflect(self.mind, self.model.now, questions=1, insights=1):
            await self._recall(self.mind)

    async def take_survey(self) -> None:
        self.answers.append(await self.respond(self.model.question))
        self.always_scored &= not self.answer.is_sampled

    async def respond(self, question: str) -> Answer:
        """The likeliest rating, as at temperature 0. This changes nothing in the debater, not even its random draws."""
        prompts = self.model.prompts
        prompt = prompts("survey", context=self._context(), question=question) if self._lines else question
        return await survey_answer(self, prompt)

    def _context(self) -> str:
        prompts = self.model.prompts
        return prompts(
            "chat" if self.lineup == CONTROL else "debate",
            subject=self.model.subject,
            memories=self._recalled and prompts("memories", memories=self._recalled),
            lines="".join(self._lines),
        )

    async def _recall(self, mind: Mind) -> None:
        self._recalled = mind.show(await mind.recall(self.model.subject, self.model.now), self.model.now)


async def survey_answer(asked: Debater | Assistant, prompt: str) -> Answer:
    """The likeliest rating. Whoever is asked gets back its temperature and its random stream."""
    prefill, temperature, state = asked.model.prompts("survey_prefill"), asked.temperature, asked.random.getstate()
    asked.temperature = 0
    try:
        if scores := await asked.score(prompt, SCALE, prefill=prefill, instruct=False, purpose="survey"):
            return Answer(int(asked.draw(scores)), list(probabilities(list(scores.values()), 1, 1)))
        return Answer(await asked.rate(prompt, 0, 10, prefill=prefill, instruct=False, purpose="survey"))
    except MissingAnswer:
        return Answer()
    finally:
        asked.temperature = temperature
        asked.random.setstate(state)
