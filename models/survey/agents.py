"""An LLM stands in for one real respondent."""

import itertools
from collections import Counter
from statistics import fmean
from typing import Any, Literal, NamedTuple

from pydantic import Field, create_model

from llmabm import LLMAgent, LLMModel, MissingAnswer, or_missing, together
from llmabm.draws import probabilities
from llmabm.respondents import Question, Respondent


class Reply(NamedTuple):
    """Answers are numbers on the question's scale. Unless ``scored``, ``chances`` are the shares of the draws."""

    draws: list[int]
    chances: list[float] | None
    scored: bool = False
    reasons: list[str] | None = None
    confidences: list[int] | None = None


class StandIn(LLMAgent):
    """An agent that answers as one real respondent, whose real answers are in no prompt.

    Args:
        model: A ``Survey``, or a model with its prompts and its parameters ``draws`` and ``reasons``.
        who: The respondent. Only the id and the weight are kept.
        persona: The system message that describes them.
    """

    def __init__(self, model: LLMModel, who: Respondent, persona: str) -> None:
        super().__init__(model, persona=persona)
        self.respondent, self.weight = who.id, who.weight

    async def answer(self, question: Question) -> Reply:
        """Answer one question ``draws`` times. It is asked on its own, with no earlier question in the prompt.

        Args:
            question: From the codebook. Its options are put both ways round, because small LLMs favour a place
                in the list.

        Returns:
            The ``draws``, as numbers on the question's scale, less any that had no usable reply, and the ``chances``
            of each point on it. Those come from log-probabilities if ``scored``, and are otherwise the shares of the
            draws, or None with no draw. With the parameter ``reasons``, it also has each draw's ``reasons`` and
            ``confidences``, from 0 to 100.
        """
        prompts, draws = self._prompts(question), self.model.params.draws
        prefill = self.model.prompts("choice_prefill" if question.options else "prefill")
        options = dict(zip(question.choices or map(str, question.scale), question.scale, strict=True))
        in_turn = list(itertools.islice(itertools.cycle(prompts), draws))
        if self.model.params.reasons:
            return await self._answer_with_reasons(in_turn, question, options)
        how: dict[str, Any] = {"prefill": prefill, "instruct": False, "purpose": "survey"}
        scored = await together(*(self.score(prompt, list(options), **how) for prompt in prompts))
        if all(scored):
            each = [probabilities(list(own.values()), self.temperature, self.top_p) for own in scored if own]
            chances = list(map(fmean, zip(*each, strict=True)))
            by_answer = dict(zip(options, chances, strict=True))
            return Reply(
                [options[self.draw_by_chances(by_answer, prompts[0])] for _ in range(draws)], chances, scored=True
            )
        asked = await together(*(or_missing(self._sample(prompt, question, how)) for prompt in in_turn))
        return _counted([options[str(each)] for each in asked if not isinstance(each, MissingAnswer)], question)

    async def _sample(self, prompt: str, question: Question, how: dict[str, Any]) -> str | int:
        if question.options:
            return await self.choose(prompt, question.choices, sampled=True, **how)
        return await self.rate(prompt, question.scale[0], question.scale[-1], **how)

    async def _answer_with_reasons(self, prompts: list[str], question: Question, options: dict[str, int]) -> Reply:
        """The paper's way: every draw is a reply of its own."""
        scale = int, Field(ge=question.scale[0], le=question.scale[-1])
        answer: Any = (Literal[tuple(options)], ...) if question.options else scale
        form = create_model("Reply", answer=answer, reason=(str, ...), confidence=(int, Field(ge=0, le=100)))
        prompts = [self.model.prompts("with_reason", question=prompt) for prompt in prompts]
        asked = (self.fill(prompt, form, max_tokens=120, purpose="survey") for prompt in prompts)
        forms = [dict(each) for each in await together(*map(or_missing, asked)) if not isinstance(each, MissingAnswer)]
        return _counted([options[str(each["answer"])] for each in forms], question)._replace(
            reasons=[each["reason"] for each in forms], confidences=[each["confidence"] for each in forms]
        )

    def _prompts(self, question: Question) -> list[str]:
        prompts = self.model.prompts
        if question.thermometer:
            return [prompts("thermometer", group=question.thermometer)]
        if question.range:
            return [prompts("range", text=question.text, low=question.range[0], high=question.range[1])]
        orders = [question.choices, question.choices[::-1]]
        if self.random.random() < 0.5:  # Or with sampled replies, every first draw would be of one order.
            orders.reverse()
        return [prompts("choice", text=question.text, options=", ".join(order)) for order in orders]


def _counted(draws: list[int], question: Question) -> Reply:
    counts = Counter(draws)
    return Reply(draws, [counts[value] / len(draws) for value in question.scale] if draws else None)
