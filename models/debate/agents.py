"""The two kinds of debater. They share one rule, and differ in where its two sets of scores come from."""

import json
import math
from typing import NamedTuple, Self

from llmabm import InputError, LLMAgent, LLMModel, MissingAnswer, together
from llmabm.draws import probabilities
from llmabm.models.debate.tasks import Task

Scores = dict[str, float]


class View(NamedTuple):
    """What an agent shows its neighbours. A portfolio has several picks, and its choice is the commonest."""

    choice: str
    picks: tuple[str, ...]
    confidence: float | None = None
    reason: str | None = None

    @classmethod
    def of(cls, choice: str, task: Task) -> Self:
        return cls(choice, (choice,) * task.picks)


Heard = list[tuple[View, float]]


class Debater(LLMAgent):
    """Scores each option as alone + conformity x (with peers - alone), with bias added to the first."""

    def __init__(self, model: LLMModel, task: Task, temperature: float, llm: str | None = None) -> None:
        self.params = task.params
        super().__init__(model, persona=persona_of(model, self.params.stance), temperature=temperature, llm=llm)
        self.task, self.llm = task, llm
        if "item" in task.facts:  # A sweep repeats its seeds for every item, but items must not share their noise.
            self.random.seed(f"{model.seed}/{task.facts['item']}/{self.unique_id}")
        self.view: View | None = None
        self.stubborn = False
        self.alone: Scores | None = None
        # The last decision, for the record: how many were heard, and the first option's lead among them and in score.
        self.peers = 0
        self.peer_sum: float | None = None
        self.lean: float | None = None

    @property
    def choice(self) -> str | None:
        return self.view.choice if self.view else None

    async def prepare(self) -> None:
        self.alone = await self.scores([])

    async def decide(self) -> View | None:
        """The next view, given the neighbours' last ones. None is a missing answer, which nobody hears."""
        if self.stubborn:
            return View.of(self.params.stubborn_on or self.task.options[0], self.task)
        heard = [(peer.view, weight) for peer, weight in self.ties.items() if peer.view]
        self.random.shuffle(heard)  # An LLM weighs the first name on a list far more than the rest.
        scores = self.combine(await self.scores(heard) if heard or self.params.memory else self.alone)
        self.peers, self.peer_sum, self.lean = len(heard), lead(self.tally(heard)), lead(scores) if scores else None
        picks = [self.draw(scores) for _ in range(self.task.picks)] if scores else await self.sample(heard)
        if not picks:
            return None
        choice = max(picks, key=picks.count)
        confidence = None
        if scores and self.params.confidence:
            confidence = probabilities(list(scores.values()))[list(scores).index(choice)]
        return View(choice, tuple(picks), confidence, await self.explain(choice) if self.params.reasons else None)

    def combine(self, with_peers: Scores | None) -> Scores | None:
        conformity = self.params.conformity
        alone = with_peers if conformity == 1 else self.alone  # At conformity 1 it cancels out.
        if alone is None or with_peers is None:
            return None
        scores = {option: alone[option] + conformity * (with_peers[option] - alone[option]) for option in alone}
        scores[self.task.options[0]] += self.params.bias
        return scores

    def tally(self, heard: Heard) -> Scores:
        """The weight of the peers on each option."""
        counts = dict.fromkeys(self.task.options, 0.0)
        for view, weight in heard:
            for pick in view.picks:
                counts[pick] += weight / len(view.picks)
        return counts

    async def scores(self, heard: Heard) -> Scores | None:
        """Each option's score after hearing these views, or None if options can only be sampled."""
        raise NotImplementedError

    async def sample(self, heard: Heard) -> list[str]:
        raise NotImplementedError

    async def explain(self, choice: str) -> str | None:
        raise NotImplementedError


class SpinDebater(Debater):
    """The rule-based twin: an Ising or Potts spin. It asks no LLM."""

    async def scores(self, heard: Heard) -> Scores:
        return {option: 2 * count for option, count in self.tally(heard).items()}


class LLMDebater(Debater):
    async def scores(self, heard: Heard) -> Scores | None:
        return await self.ask(self.prompt(heard), "decide" if heard else "alone")

    async def ask(self, prompt: str, purpose: str) -> Scores | None:
        task, floor = self.task, self.params.min_mass
        return await self.score(
            prompt, task.options, prefill=task.prefill, instruct=False, min_mass=floor, purpose=purpose
        )

    async def sample(self, heard: Heard) -> list[str]:
        """Where the LLM scores other prompts, this one may have met a content filter, which is a missing answer."""
        if self.alone is None and not heard:
            self.check_sampling()
        prompt, task, purpose = self.prompt(heard), self.task, "decide" if heard else "alone"
        questions = [
            self.choose(prompt, task.options, prefill=task.prefill, instruct=False, sampled=True, purpose=purpose)
            for _ in range(task.picks)
        ]
        try:
            picks = await together(*questions)
        except MissingAnswer:
            return []
        self.check_sampling()
        return picks

    def check_sampling(self) -> None:
        if self.params.conformity != 1 or self.params.bias != 0 or self.params.confidence:
            raise InputError(
                "This LLM gave no log-probabilities for the options, or put less than min_mass on them, or "
                "a content filter stopped the question, and sampled mode cannot apply conformity, bias or confidence. "
                "Leave them at their defaults, reword the question, or use another LLM."
            )

    async def explain(self, choice: str) -> str | None:
        prompt = self.model.prompts("ask_reason", question=self.task.question, choice=choice)
        try:
            return await self.say(prompt, max_tokens=40, stop="\n", allow_cut=True, purpose="reason")
        except MissingAnswer:
            return None

    def prompt(self, heard: Heard) -> str:
        question = self.task.question
        if self.params.memory and self.view:
            question = self.model.prompts("memory", question=question, choice=", ".join(self.view.picks))
        if not heard:
            return question
        weighted = {weight for _, weight in heard} != {1}
        if weighted or self.params.confidence or self.params.reasons:
            said = [self.describe(view, weight if weighted else None) for view, weight in heard]
        else:
            said = [view.choice for view, _ in heard]
        return self.task.with_peers(question, said, [pick for view, _ in heard for pick in view.picks])

    def describe(self, view: View, weight: float | None) -> str:
        text, prompts = view.choice, self.model.prompts
        if self.params.confidence and view.confidence is not None:
            text = prompts("confidence", choice=text, percent=10 * round(10 * view.confidence))
        if weight is not None:
            text = prompts("weight", choice=text, weight=f"{weight:g}")
        if view.reason:  # Quoted, so that a reason cannot pass for another member's choice.
            text = prompts("reason", choice=text, reason=json.dumps(view.reason, ensure_ascii=False))
        return text


def persona_of(model: LLMModel, stance: str) -> str:
    persona = model.prompts("persona")
    return persona if stance == "neutral" else model.prompts(stance, persona=persona)


def lead(values: Scores) -> float:
    """The first option's value less the mean of the others'. With two options, scores give the log-odds."""
    first, *others = values.values()
    return first - math.fsum(others) / len(others)
