"""What all of an agent's questions share: making a call, reading its reply, and asking again.

None of it is a method of the agent, where a user's subclass could replace it by chance.
"""

import dataclasses
import functools
import json
import statistics
import string
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import Any, NamedTuple, TypeVar, cast

from llmabm.agent.history import history_of
from llmabm.agent.questions import Line, Turns, messages, with_line
from llmabm.agent.streams import uniform
from llmabm.draws import pick, probabilities
from llmabm.errors import InputError, MissingAnswer, UsageError
from llmabm.llm import forms, parse, reasoning
from llmabm.llm.missing import refuse_missing
from llmabm.llm.protocol import (
    FILTERED,
    MIN_MASS,
    UNSETTLED,
    UNWRITTEN,
    Backend,
    Message,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
    mass_of,
    prompt_text,
)
from llmabm.llm.source import Call
from llmabm.model.thinking import together

T = TypeVar("T")

ATTEMPTS = 3
REASON_TOKENS = 200
_MEND = (
    "Reword the prompt or its prefill so that a reply would begin with an option, or use a stronger LLM. "
    "To use such scores even so, give the question a lower min_mass."
)


class _CannotWrite(InputError):
    """A decision was to be sampled from a back end that only scores."""


class Choice(NamedTuple):
    """A question with options. ``line`` ends its prompt, and is given their labels in some order."""

    turns: Turns
    labels: tuple[str, ...]
    line: Line | Callable[[Sequence[str]], str] | None
    prefill: str
    balance: bool = False
    reader: Callable[[str, Sequence[str], str], int | None] = parse.read_option

    @property
    def as_put(self) -> Turns:
        return with_line(self.turns, self.line(self.labels)) if self.line else self.turns

    def rotated(self, places: int) -> "Choice":
        return self._replace(labels=self.labels[places:] + self.labels[:places])


class CutOff(str):
    """A reply that ran into ``max_tokens``. Only such a reply may lose its unfinished end."""

    __slots__ = ()


class Asker:
    """One question of an agent, which may take several calls. All of them see its history as it was at the start."""

    __slots__ = ("agent", "history", "min_mass", "past", "persona", "purpose")

    def __init__(self, agent: Any, persona: str | None, purpose: str, min_mass: float = MIN_MASS) -> None:
        if not 0 <= min_mass < 1:
            raise InputError(f"min_mass is a share of the LLM's probability, from 0 to under 1, not {min_mass!r}.")
        self.agent, self.purpose, self.min_mass = agent, purpose, min_mass
        self.history = history_of(agent) or agent._recently_told
        self.persona = agent.persona if persona is None else persona
        self.past = self.history.messages if self.history else ()

    def note(self, question: Turns, answer: str, place: int | None = None) -> None:
        if self.history and self.history is self.agent._recently_told:
            self.history._drop(self.past)
        elif self.history:
            turns = (turn for turn in question if turn.role != "system")
            self.history._add((*turns, Message("assistant", answer.lstrip())), place)

    def ask(self, request: Request, embedder: str | Backend | None = None) -> Call:
        """Await it, to have its reply filled in."""
        agent, model = self.agent, self.agent.model
        if not model._thinking:
            raise UsageError('An agent can ask only inside `model.think(agents, "method")`, without asyncio.')
        source = (agent._source or model._source) if embedder is None else model.session.source(embedder, embeds=True)
        return Call(source, request, model.current_step, agent.unique_id, self.purpose)

    def request(self, choice: Choice) -> ScoreRequest:
        """Agents with no history ask the same few things again and again, so the latest such requests are kept."""
        if self.past or not (isinstance(self.persona, str) and isinstance(choice.prefill, str)):
            return _request(self.persona, self.past, choice)
        if isinstance(choice.line, MethodType):  # It would keep its agent in memory.
            choice = choice._replace(turns=choice.as_put, line=None)
        return _kept(self.persona, (), choice)

    async def decide(
        self,
        choice: Choice,
        bias: Mapping[str, float] | None = None,
        sampled: bool = False,
        reason: bool = False,
        asked: Call | None = None,
    ) -> tuple[Choice, str]:
        """The question as it was put, and the label of the answer. ``asked`` is any call made for its scores."""
        if len(choice.labels) == 1:
            uniform(self.agent)  # As any draw does, so that later ones do not depend on the number of options.
            return choice, choice.labels[0]
        if reason:
            choice = await self._after_reasons(choice)
        if sampled:
            return await self._unscored(choice, bias, [])
        if choice.balance:
            scores, calls = await self.balanced(choice)
        else:
            calls = [await self.scored(choice, asked)]
            scores = self.logprobs(calls[0])
        return (choice, self.drawn(choice, scores, bias)) if scores else await self._unscored(choice, bias, calls)

    def drawn(self, choice: Choice, scores: tuple[float, ...], bias: Mapping[str, float] | None) -> str:
        labels = choice.labels
        if bias:
            scores = tuple(score + bias.get(text, 0) for text, score in zip(labels, scores, strict=True))
        return draw_one(self.agent, labels, scores, choice.turns[-1].content)

    async def _unscored(
        self, choice: Choice, bias: Mapping[str, float] | None, calls: list[Call]
    ) -> tuple[Choice, str]:
        """As ``decide``, where any ``calls`` for scores gave none that can be used."""
        for call in calls:
            if FILTERED in call.reply.notes:
                call.outcome = "missing"
                raise MissingAnswer(f"A content filter stopped the {self.purpose!r} question of agent {call.agent}.")
        if under_floor := [call for call in calls if call.outcome == "under floor"]:
            return await self._under_floor(choice, bias, under_floor[0])
        if bias and any(bias.values()):
            raise InputError("A bias cannot be applied in sampled mode: it needs the options' log-probabilities.")
        return await self._sample(choice, by_letter=any(UNSETTLED in call.reply.notes for call in calls))

    async def scored(self, choice: Choice, call: Call | None = None) -> Call:
        """A server lists only a few tokens, and so cannot always tell "the cafe" from "the park". Letters differ."""
        call = call or await self.ask(self.request(choice))
        if UNSETTLED in call.reply.notes and (lettered := self._lettered(choice)):
            call.outcome = "unscored"
            return await self.ask(self.request(lettered))
        return call

    def logprobs(self, call: Call) -> tuple[float, ...]:
        """Nothing, if the back end gave none or the options hold too little. Every score that is used passes here."""
        reply: Scores = call.reply  # type: ignore[assignment]
        if not reply.logprobs:
            call.outcome = "unscored"
        elif (mass := mass_of(reply.logprobs)) < self.min_mass:
            call.outcome = "under floor"
            return ()
        else:
            call.outcome = "low mass" if mass < MIN_MASS else "scored"
        return reply.logprobs

    async def balanced(self, choice: Choice) -> tuple[tuple[float, ...], list[Call]]:
        """In the order of the labels, or nothing; and the calls that they came from."""
        orders = [choice.rotated(places) for places in range(len(choice.labels))]
        calls = await together(*map(self.scored, orders))
        each = [dict(zip(o.labels, self.logprobs(call), strict=False)) for o, call in zip(orders, calls, strict=True)]
        means = tuple(statistics.fmean(own[text] for own in each) for text in choice.labels if all(each))
        return means, calls

    async def fill(self, turns: Turns, schema: type[forms.Schema], max_tokens: int) -> tuple[Turns, forms.Schema]:
        """The question as it was put, and the form."""
        shape = json.dumps(schema.model_json_schema(), ensure_ascii=False)
        turns = with_line(turns, self.agent.model.prompts("llmabm_json", schema=shape))
        return turns, await self.write(turns, lambda text: forms.read_json(text, schema), max_tokens, schema=shape)

    async def write(
        self, turns: Turns, read: Callable[[str], T | None], max_tokens: int, allow_cut: bool = False, **fields: Any
    ) -> T:
        """Generate until ``read`` finds an answer, a few times at most. Text that was cut off is a ``CutOff``."""
        request = self._text_request(turns, max_tokens, **fields)
        for attempt in range(ATTEMPTS):
            call = await self.ask(dataclasses.replace(request, seed=request.seed + attempt))
            reply = cast(Text, call.reply)
            if request.schema and forms.reaches_a_limit(reply.text, request.schema):
                # The back end may have ended that text by force. With no limit, a text that is too long is refused.
                call.outcome = "invalid"
                request = dataclasses.replace(request, schema=forms.without_limits(request.schema))
                call = await self.ask(dataclasses.replace(request, seed=request.seed + attempt))
                reply = cast(Text, call.reply)
            if reply.finish == UNWRITTEN:
                call.outcome = "missing"
                raise _CannotWrite(
                    f"{call.source.name} cannot write text, so the {self.purpose!r} question cannot be sampled. llmabm "
                    "asks for a written reply when there are no scores, or the options hold too little of the "
                    "probability."
                )
            text = reply.text if reply.text in request.options else reasoning.separate(reply.text).answer
            whole = reply.finish == "stop" or (allow_cut and reply.finish == "length")
            if whole and (answer := read(CutOff(text) if reply.finish == "length" else text)) is not None:
                call.outcome = "sampled" if request.options else "ok"
                return answer
            call.outcome = "invalid"
        call.outcome = "missing"
        cut = f"was cut off at {request.max_tokens} tokens"
        how = {
            "length": cut if request.options else f"{cut} (see max_tokens and allow_cut)",
            "refusal": "was stopped by a content filter" if FILTERED in reply.notes else "was a refusal",
        }
        raise MissingAnswer(
            f"Agent {call.agent} had no usable answer to its {self.purpose!r} question in {ATTEMPTS} attempts. "
            f"The last reply {how.get(reply.finish, 'could not be read')}: {reply.text[:80]!r}."
        )

    def _lettered(self, choice: Choice) -> Choice | None:
        """The same question, to be answered by a letter. None for a scale, for letters, and for too many options."""
        labels, prompts = choice.labels, self.agent.model.prompts
        letters = tuple(string.ascii_uppercase[: len(labels)])
        if len(letters) < len(labels) or all(len(each) == 1 or each.lstrip("-").isdigit() for each in labels):
            return None
        pairs = [prompts("llmabm_letter", letter=one, option=text) for one, text in zip(letters, labels, strict=True)]
        line = prompts("llmabm_letters", letters=prompts("llmabm_comma").join(pairs))

        def read(text: str, _: Sequence[str], prefill: str) -> int | None:
            """An LLM that is asked for a letter may give its option too, or the option alone."""
            found = (choice.reader(text, spellings, prefill) for spellings in (pairs, labels, letters))
            return next((place for place in found if place is not None), None)

        return Choice(with_line(choice.turns, line), letters, None, prompts("llmabm_answer_prefill"), reader=read)

    async def _under_floor(self, choice: Choice, bias: Mapping[str, float] | None, call: Call) -> tuple[Choice, str]:
        """Sample a decision whose scores, in ``call``, were under the floor."""
        if bias and any(bias.values()):
            call.outcome, then = "missing", "A bias cannot be applied to a written reply."
        else:
            try:
                return await self._sample(choice)
            except _CannotWrite:
                then = "It cannot write a reply instead."
            except MissingAnswer as error:
                then = f"It was asked to write a reply instead. {error}"
        raise MissingAnswer(
            f"In the {self.purpose!r} question of agent {call.agent}, {call.source.name} put only "
            f"{cast(Scores, call.reply).mass:.1%} of its probability on the options, and the floor is "
            f"{100 * self.min_mass:g}%. {then} {_MEND}"
        )

    async def _sample(self, choice: Choice, *, by_letter: bool = False) -> tuple[Choice, str]:
        if choice.balance:
            choice = choice.rotated(self.agent.random.randrange(len(choice.labels)))
        put = (by_letter and self._lettered(choice)) or choice

        def read(text: str) -> int | None:
            return put.reader(text, put.labels, put.prefill)

        room = 64 + max(map(len, choice.labels))
        return choice, choice.labels[await self.write(put.as_put, read, room, prefill=put.prefill, options=put.labels)]

    async def _after_reasons(self, choice: Choice) -> Choice:
        """The same question, put again once the LLM has reasoned about it in a call of its own."""
        prompts, aside = self.agent.model.prompts, Asker(self.agent, self.persona, f"{self.purpose} reasons")
        asked = with_line(choice.as_put, prompts("llmabm_reason_first"))
        reasons = await aside.write(asked, lambda text: text.strip() or None, REASON_TOKENS, allow_cut=True)
        answer_now = Message("user", prompts("llmabm_answer_now"))
        return choice._replace(turns=(*asked, Message("assistant", reasons), answer_now))

    def _text_request(self, turns: Turns, max_tokens: int, **fields: Any) -> TextRequest:
        agent, prompt = self.agent, messages(self.persona, self.past, turns)
        if max_tokens < 1:
            raise InputError(f"max_tokens must be at least 1, not {max_tokens}.")
        probabilities([0.0], agent.temperature, agent.top_p)  # Refuses a temperature or top-p out of range.
        # At temperature 0 a seed changes nothing, so equal requests share one reply.
        seed = agent.random.getrandbits(62) if agent.temperature else 0
        request = TextRequest(prompt, seed, float(agent.temperature), float(agent.top_p), max_tokens, **fields)
        refuse_missing(prompt_text(request), "A prompt")
        return request


def draw_one(agent: Any, options: Sequence[T], scores: tuple[float, ...], question: str = "") -> T:
    model, temperature, top_p = agent.model, agent.temperature, agent.top_p
    place = pick(scores, temperature, top_p, uniform(agent))
    model._draws.append((agent.unique_id, model.current_step, question, options, scores, temperature, top_p, place))
    return options[place]


def _request(persona: str, past: Turns, choice: Choice) -> ScoreRequest:
    request = ScoreRequest(messages(persona, past, choice.as_put), choice.labels, choice.prefill)
    refuse_missing(prompt_text(request), "A prompt")
    return request


_kept = functools.lru_cache(maxsize=4096)(_request)
