"""An LLM stands in for one real respondent."""

from collections import Counter
from typing import Any, Literal, NamedTuple

from pydantic import Field, create_model

from llmabm import LLMAgent, LLMModel, MissingAnswer, together
from llmabm.draws import probabilities
from llmabm.respondents import Question, Respondent
from llmabm.thinking import or_missing


class Reply(NamedTuple):
    """Answers are numbers on the question's scale. Unless ``scored``, ``chances`` are the shares of the draws."""

    draws: list[int]
    chances: list[float] | None
    scored: bool = False
    reasons: list[str] | None = None
    confidences: list[int] | None = None


class StandIn(LLMAgent):
    """Each question is asked on its own. The respondent's real answers are in no prompt."""

    def __init__(self, model: LLMModel, who: Respondent, persona: str) -> None:
        super().__init__(model, persona=persona)
        self.respondent, self.weight = who.id, who.weight

    async def answer(self, question: Question) -> Reply:
        prompt, prefill, draws = self._prompt(question), self.model.prompts("prefill"), range(self.model.params.draws)
        options = dict(
            zip(question.choices if question.is_categorical else map(str, question.scale), question.scale, strict=True)
        )
        if self.model.params.reasons:
            return await self._answer_with_reasons(prompt, question, options)
        if scores := await self.score(prompt, list(options), prefill=prefill, instruct=False, purpose="survey"):
            chances = probabilities(list(scores.values()), self.temperature, self.top_p)
            return Reply(self.random.choices(question.scale, chances, k=len(draws)), chances, scored=True)
        asked = await together(*(or_missing(self._sample(prompt, question, prefill)) for _ in draws))
        return _counted([options[str(each)] for each in asked if not isinstance(each, MissingAnswer)], question)

    async def _sample(self, prompt: str, question: Question, prefill: str) -> str | int:
        how: dict[str, Any] = {"prefill": prefill, "instruct": False, "purpose": "survey"}
        if question.is_categorical:
            return await self.choose(prompt, question.choices, sampled=True, **how)
        return await self.rate(prompt, question.scale[0], question.scale[-1], **how)

    async def _answer_with_reasons(self, prompt: str, question: Question, options: dict[str, int]) -> Reply:
        """The paper's way: every draw is a reply of its own."""
        scale = int, Field(ge=question.scale[0], le=question.scale[-1])
        answer: Any = (Literal[tuple(options)], ...) if question.is_categorical else scale
        form = create_model("Reply", answer=answer, reason=(str, ...), confidence=(int, Field(ge=0, le=100)))
        prompt = self.model.prompts("with_reason", question=prompt)
        asked = (self.fill(prompt, form, max_tokens=120, purpose="survey") for _ in range(self.model.params.draws))
        forms = [dict(each) for each in await together(*map(or_missing, asked)) if not isinstance(each, MissingAnswer)]
        return _counted([options[str(each["answer"])] for each in forms], question)._replace(
            reasons=[each["reason"] for each in forms], confidences=[each["confidence"] for each in forms]
        )

    def _prompt(self, question: Question) -> str:
        prompts = self.model.prompts
        if question.thermometer:
            return prompts("thermometer", group=question.thermometer)
        if question.range:
            return prompts("range", text=question.text, low=question.range[0], high=question.range[1])
        if question.is_categorical:
            return prompts("choice", text=question.text, options=", ".join(question.choices))
        listed = (prompts("scale_option", number=n, words=words) for n, words in enumerate(question.choices, 1))
        return prompts("scale", text=question.text, options=", ".join(listed))


def _counted(draws: list[int], question: Question) -> Reply:
    counts = Counter(draws)
    return Reply(draws, [counts[value] / len(draws) for value in question.scale] if draws else None)
