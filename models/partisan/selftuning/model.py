"""Seed questions grow into many, and then a persona answers each one several times."""

import itertools
import math
import random
import warnings
from statistics import fmean
from typing import Any, Self

import mesa
from pydantic import Field, model_validator

from llmabm import InputError, LLMAgent, LLMModel, LLMWarning, MissingAnswer, or_missing, together
from llmabm.cognition.wording import tidy, whole_sentences
from llmabm.models.partisan.params import Society, built_in
from llmabm.models.partisan.selftuning.analysis import blind_check

ANSWERS_PER_STEP = 128
EXAMPLES_SHOWN, MOST_ROUNDS = 3, 8


class Respondent(LLMAgent):
    async def write_question(self, seeds: list[str]) -> str:
        prompts, shown = self.model.prompts, self.random.sample(seeds, min(EXAMPLES_SHOWN, len(seeds)))
        examples = "\n".join(f"{number}. {question}" for number, question in enumerate(shown, 1))
        reply = await self.say(
            prompts("grow"),
            prefill=prompts("grow_prefill", examples=examples, next=len(shown) + 1),
            max_tokens=32,
            stop="\n",
            allow_cut=True,
            purpose="question",
        )
        question, mark, _ = reply.strip().partition("?")
        return question + mark if mark and " " in question else ""

    async def answer(self, question: str) -> str | None:
        """One with no whole sentence is asked for again, so that the adapter does not learn to break off."""
        reply = await or_missing(
            self.say(
                self.model.prompts("answer", question=question),
                prefill=self.model.prompts("answer_prefill"),
                max_tokens=self.model.params.answer_tokens,
                stop="\n\n",
                allow_cut=True,
                check=whole_sentences,
                purpose="answer",
            )
        )
        return None if isinstance(reply, MissingAnswer) else tidy(reply)

    async def recognise(self, question: str, answer: str, own: str, rivals: list[str]) -> float | None:
        """How often it takes an answer for ``own``'s, when it is set against each rival, named first and second."""
        prompts = self.model.prompts
        pairs = [pair for rival in rivals for pair in ([own, rival], [rival, own])]
        asked = (
            self.choose(
                prompts("guess", question=question, answer=answer, first=pair[0], second=pair[1]),
                pair,
                prefill=prompts("guess_prefill"),
                instruct=False,
                purpose="check",
            )
            for pair in pairs
        )
        guesses = await or_missing(together(*asked))
        return None if isinstance(guesses, MissingAnswer) else fmean(guess == own for guess in guesses)


class SelfInterview(LLMModel):
    """The examples that `llmabm finetune` trains on: an LLM writes questions, and answers them as a partisan."""

    class Params(Society):
        group: str = Field(default="republican", description="The group whose answers are learnt.")
        against: str | None = Field(
            default=None, description="For the method dpo, the group whose answers are rejected."
        )
        persona: str | None = Field(
            default=None, min_length=1, description="Your own text, in place of the group's brief."
        )
        questions: int = Field(default=100, ge=1, le=100_000, description="How many questions the LLM writes.")
        answers: int = Field(default=20, ge=1, le=1000, description="How many answers it gives to each.")
        answer_tokens: int = Field(default=48, ge=8, description="The most tokens in one answer.")
        check: int = Field(
            default=40, ge=0, description="How many answers the LLM is asked to place in their group, as a blind check."
        )
        top_p: float = Field(
            default=0.9, gt=0, le=1, description="Only the likeliest answers are kept, up to this total probability."
        )

        @model_validator(mode="after")
        def _groups_are_known(self) -> Self:
            for name in filter(None, [self.group, self.against]):
                self.brief_of(name)
            if self.against == self.group and self.persona is None:
                raise ValueError("against must name another group")
            return self

    analysis_module = "llmabm.models.partisan.selftuning.analysis"
    prompts_file = "prompts.toml"
    default_llm = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
    needed_skills = ("persona",)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.params
        self.questions = self._grow()
        self.respondent = Respondent(self, persona=params.persona or self._persona(params.group))
        self.opponent = Respondent(self, persona=self._persona(params.against)) if params.against else None
        self.respondent.random = random.Random(f"{self.seed}/{params.group}")
        self._waiting = (question for question in self.questions for _ in range(params.answers))
        self.examples = self.missing = 0
        self.datacollector = mesa.DataCollector(
            {"questions": lambda model: len(model.questions), "examples": "examples", "missing": "missing"},
            tables={"examples": ["question", "answer", "rejected"], "checks": ["question", "answer", "recognised"]},
        )
        self.datacollector.collect(self)

    def step(self) -> None:
        asked = list(itertools.islice(self._waiting, ANSWERS_PER_STEP))
        speakers = [self.respondent, *filter(None, [self.opponent])]
        replies = self.think_together(together(*(each.answer(question) for each in speakers)) for question in asked)
        for question, (answer, *rejected) in zip(asked, replies, strict=True):
            if answer is None or None in rejected:
                self.missing += 1
            else:
                self.examples += 1
                self.add_row("examples", question, answer, rejected[0] if rejected else None)
        if self.current_step == self.total_steps:
            self._check()
        self.datacollector.collect(self)

    @property
    def total_steps(self) -> int:
        return math.ceil(len(self.questions) * int(self.params.answers) / ANSWERS_PER_STEP)

    def _grow(self) -> list[str]:
        """No persona writes the questions, so every group answers the same ones."""
        seeds = [line.strip() for line in self.prompts("seed_questions").splitlines() if line.strip()]
        if not seeds:
            raise InputError("The prompt 'seed_questions' must have at least one question, on a line of its own.")
        found, writer = {question.casefold(): question for question in seeds}, Respondent(self)
        for _ in range(MOST_ROUNDS):
            if (lacking := self.params.questions - len(found)) <= 0:
                break
            tries = (or_missing(writer.write_question(seeds)) for _ in range(lacking + math.ceil(lacking / 5)))
            for question in self.think_together(tries):
                if question and not isinstance(question, MissingAnswer):
                    found.setdefault(question.casefold(), question)
        return list(found.values())[: self.params.questions]

    def _check(self) -> None:
        """The LLM, with no persona, guesses whose answers these are. A persona of your own has no group to guess."""
        params = self.params
        peers = params.groups if params.group in params.groups else built_in()["groups"]
        rivals = [params.brief_of(name).member for name in ([params.against] if params.against else peers)]
        rivals = [member for member in rivals if member != params.brief_of(params.group).member]
        if params.persona or not rivals:
            return
        firsts = self.table("examples").drop_duplicates("question")
        sample = firsts[["question", "answer"]].to_numpy().tolist()
        sample = random.Random(self.seed).sample(sample, min(params.check, len(sample)))
        reader, own = Respondent(self, temperature=0), params.brief_of(params.group).member
        shares = self.think_together(reader.recognise(question, answer, own, rivals) for question, answer in sample)
        for example, share in zip(sample, shares, strict=True):
            if share is not None:
                self.add_row("checks", *example, share)
        if known := [share for share in shares if share is not None]:
            verdict, words = blind_check(known)
            if verdict != "holds":
                warnings.warn(words, LLMWarning, stacklevel=2)

    def _persona(self, name: str) -> str:
        group = self.params.brief_of(name)
        views = " ".join(topic.views[name] for topic in self.params.all_topics.values() if name in topic.views)
        return self.prompts("respondent", member=group.member, brief=group.brief, views=views).strip()
