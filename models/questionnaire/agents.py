"""An LLM respondent, who goes through a questionnaire and remembers what they have read and answered."""

import random
import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from llmabm import LLMAgent, LLMModel, Message, MissingAnswer, or_missing, together
from llmabm.cognition.wording import tidy
from llmabm.draws import probabilities
from llmabm.models.questionnaire.design import Design, Option, Question
from llmabm.models.questionnaire.route import Answer, Dealt, Route
from llmabm.models.questionnaire.ticks import Ticks
from llmabm.population import Person

MOST_ORDERS = 8
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_MULTIPLIED = re.compile(r"\d\s*(?:k|m|bn|thousand|million|billion)\b", re.IGNORECASE)
Chances = dict[str, float]


class Respondent(LLMAgent):
    def __init__(self, model: LLMModel, person: Person, design: Design, dealt: Dealt) -> None:
        super().__init__(model, persona=model.prompts("persona", persona=person.persona))
        self.person, self.random = person, random.Random(f"{model.seed}/{person.id}")
        self.route = Route(design, person.attributes, dealt, random.Random(f"{model.seed}/{person.id}/route"))
        self.so_far: list[Message] = []
        self.broke_off = False

    async def take_survey(self) -> None:
        """A missing answer stays missing, and is not remembered. If the way on depends on it, the survey ends there."""
        try:
            for question in self.route.questions():
                if question.kind == "info":
                    self.so_far.append(Message("user", question.text))
                    continue
                answer = await or_missing(self._answer(question))
                self.route.answers[question.id] = None if isinstance(answer, MissingAnswer) else answer
                if not isinstance(answer, MissingAnswer):
                    self._remember(question, answer)
        except MissingAnswer:
            self.broke_off = True

    async def _answer(self, question: Question) -> Answer:
        match question.kind:
            case "single":
                option, chances = await self._pick(question, question.text, question.options)
                return Answer(option.text, (option.key,), option.value, chances)
            case "multiple":
                return await self._tick(question)
            case "ranking":
                return await self._rank(question)
            case "number":
                return await self._write_number(question)
        prompt = self._prompt(question.text, self.model.prompts("open"))
        reply = await self.say(prompt, max_tokens=80, allow_cut=True, check=tidy, purpose=question.id)
        is_whole = tidy(reply) == tidy(reply[:])  # One that was cut off is trimmed, and a plain copy of it is not.
        return Answer(reply[:] if is_whole else tidy(reply))

    async def _pick(self, question: Question, text: str, options: Sequence[Option]) -> tuple[Option, Chances | None]:
        """Drawn from the mean log-probabilities over the orders. Without those, a reply to one order is read."""
        if len(options) == 1:
            return options[0], {options[0].key: 1.0}
        are_numbers = all(_NUMBER.fullmatch(option.reply) for option in options if option.value is not None)
        prefill = self.model.prompts("number_prefill" if question.is_scale and are_numbers else "options_prefill")
        how: dict[str, Any] = {"prefill": prefill, "instruct": False, "purpose": question.id}
        ways = [
            (self._prompt(text, self._listing(order)), [option.reply for option in order])
            for order in self._orders(options, question.is_scale)
        ]
        scored = await together(*(self.score(prompt, replies, **how) for prompt, replies in ways))
        if not all(scored):
            reply = await self.choose(*self.random.choice(ways), sampled=True, **how)
            return next(option for option in options if option.reply == reply), None
        means = [fmean(scores[option.reply] for scores in scored if scores) for option in options]
        chances = probabilities(means, self.temperature, self.top_p)
        by_key = {option.key: chance for option, chance in zip(options, chances, strict=True)}
        drawn = self.draw_by_chances({option.reply: by_key[option.key] for option in options}, text)
        return next(option for option in options if option.reply == drawn), by_key

    def _orders(self, options: Sequence[Option], is_scale: bool) -> list[list[Option]]:
        """A scale is put both ways round. Other options take turns in each place, or if many, in eight places."""
        if not self.model.params.balance:
            return [list(options)]
        if is_scale:
            scale, rest = ([each for each in options if (each.value is None) == is_off] for is_off in (False, True))
            return [scale + rest, scale[::-1] + rest]
        count, turns = len(options), min(len(options), MOST_ORDERS)
        first = self.random.randrange(count) if turns < count else 0
        starts = ((first + turn * count // turns) % count for turn in range(turns))
        return [[*options[start:], *options[:start]] for start in starts]

    async def _tick(self, question: Question) -> Answer:
        """Each option is a question of yes or no."""
        prompts, options = self.model.prompts, question.options
        words = prompts.labels("llmabm_yes", "llmabm_no")
        yes, no = (Option(key=each, text=each, code=0, reply=each) for each in words)
        text = f"{question.text}\n{self._listing(options, 'tick_list')}"
        asked = (self._pick(question, f"{text}\n{prompts('tick', option=each.text)}", [yes, no]) for each in options)
        picks = await together(*asked)
        own = {
            option.key: chances[yes.key] if chances else float(pick is yes)
            for option, (pick, chances) in zip(options, picks, strict=True)
        }
        alone = [each.key for each in options if each.is_exclusive]
        ticks = Ticks(own, alone, max(int(question.low or 0), bool(alone)), int(question.high or len(options)))
        ticked = ticks.draw(self.random)
        texts = "; ".join(each.text for each in options if each.key in ticked)
        return Answer(texts, tuple(ticked), chances=ticks.chances() if all(chances for _, chances in picks) else None)

    async def _rank(self, question: Question) -> Answer:
        """One place at a time. The chances are those of the first place."""
        prompts, ranked, chances = self.model.prompts, list[Option](), []
        while rest := [each for each in question.options if each not in ranked]:
            so_far = prompts("llmabm_comma").join(each.text for each in ranked)
            line = prompts("rank_next", ranked=so_far) if ranked else prompts("rank_first")
            option, own = await self._pick(question, f"{question.text}\n{line}", rest)
            ranked.append(option)
            chances.append(own)
        return Answer("; ".join(each.text for each in ranked), tuple(each.key for each in ranked), chances=chances[0])

    async def _write_number(self, question: Question) -> Answer:
        def number_in(reply: str) -> float | None:
            found = [float(each.replace(",", "")) for each in _NUMBER.findall(reply)]
            low, high = (
                far if bound is None else bound for bound, far in [(question.low, -1e15), (question.high, 1e15)]
            )
            return found[0] if len(found) == 1 and low <= found[0] <= high and not _MULTIPLIED.search(reply) else None

        reply = await self.say(
            self._prompt(question.text, self._bounds(question)),
            prefill=self.model.prompts("number_prefill"),
            max_tokens=24,
            stop=["\n", ". ", " ("],
            check=lambda reply: number_in(reply) is not None,
            purpose=question.id,
        )
        return Answer(f"{number_in(reply):.15g}", number=number_in(reply))

    def _remember(self, question: Question, answer: Answer) -> None:
        """With the options as the questionnaire has them."""
        listed = self._listing(question.options) if question.kind == "single" else ""
        reply = next((each.reply for each in question.options if listed and each.key in answer.keys), answer.text)
        asked = Message("user", f"{question.text}\n{listed}".strip())
        self.so_far += [asked, Message("assistant", reply or self.model.prompts("ticked_nothing"))]

    def _prompt(self, text: str, line: str) -> list[Message]:
        return [*self.so_far, Message("user", f"{text}\n{line}".strip())]

    def _listing(self, options: Sequence[Option], template: str = "llmabm_options") -> str:
        prompts, scale = self.model.prompts, [each for each in options if each.value is not None]
        if len(scale) > 1 and _count_in_ones(scale):
            rest = [each for each in options if each.value is None]
            return f"{self._scale(scale)} {self._listing(rest, 'off_scale') if rest else ''}".strip()
        shown = list(map(self._shown, options))
        if any("," in each for each in shown):  # Or one option could be read as two.
            shown = [f'"{each}"' for each in shown]
        return prompts(template, options=prompts("llmabm_comma").join(shown))

    def _scale(self, points: Sequence[Option]) -> str:
        """Its two ends, and any other point that has words."""
        prompts, (low, *_, high) = self.model.prompts, sorted(points, key=lambda each: int(each.reply))
        *first, last = (
            prompts(
                "means" if each.label else "lowest" if each is low else "highest", number=each.reply, label=each.label
            )
            for each in points
            if each.label or each is low or each is high
        )
        return prompts("scale", points=prompts("llmabm_comma").join(first), last_point=last)

    def _bounds(self, question: Question) -> str:
        prompts, ends = self.model.prompts, {each.value: self._shown(each) for each in question.options}
        bounds = [("at_least", "low", question.low), ("at_most", "high", question.high)]
        lines = [
            prompts(name, **{slot: ends.get(each, f"{each:.15g}")}) for name, slot, each in bounds if each is not None
        ]
        return " ".join([prompts("number"), *lines])

    def _shown(self, option: Option) -> str:
        return self.model.prompts("point", number=option.reply, label=option.label) if option.label else option.reply


def _count_in_ones(points: Sequence[Option]) -> bool:
    if not all(each.reply == f"{each.value:.0f}" for each in points):
        return False
    return len(points) == max(int(each.reply) for each in points) - min(int(each.reply) for each in points) + 1
