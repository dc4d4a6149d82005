"""What all of an agent's questions share: making a call, reading its reply, and asking again."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from mesa.discrete_space import CellAgent

from llmabm.draws import pick, probabilities
from llmabm.errors import InputError, MissingAnswer, UsageError, unknown
from llmabm.llm import phrasing, reasoning
from llmabm.llm.protocol import FILTERED, Backend, Message, Request, ScoreRequest, Scores, Text, TextRequest
from llmabm.llm.source import Call, Source
from llmabm.model import LLMModel

T = TypeVar("T")

ATTEMPTS = 3
REASON_TOKENS = 200
_REASON_FIRST = "Do not answer yet. First reason it through, in two or three sentences."
_NOW_ANSWER = "Now give your answer alone, in the form that was asked for."


class Asking(CellAgent):
    """The base of ``LLMAgent``, with nothing public."""

    model: LLMModel
    temperature: float
    top_p: float
    _source: Source | None

    async def _decide(
        self,
        request: ScoreRequest,
        bias: Mapping[str, float] | None,
        sampled: bool,
        reader: phrasing.Reader,
        purpose: str,
    ) -> str:
        options = request.options
        for option in bias.keys() - options if bias else ():
            raise unknown("option in bias", option, options)
        if not sampled:
            if scores := logprobs_of(call := await self._ask(request, purpose)):
                if bias:
                    scores = tuple(score + bias.get(option, 0) for option, score in zip(options, scores, strict=True))
                return options[pick(scores, self.temperature, self.top_p, self.random.random())]
            if FILTERED in call.reply.notes:
                call.outcome = "missing"
                raise MissingAnswer(f"A content filter stopped the {purpose!r} question of agent {self.unique_id}.")
        if bias and any(bias.values()):
            raise InputError("A bias cannot be applied in sampled mode: it needs the options' log-probabilities.")

        def read(text: str) -> int | None:
            if self.model.session.reading == 1:
                return reader(text, options)
            return phrasing.read(text, options, request.prefill, reader)

        room = 64 + max(map(len, options))
        text_request = self._text_request(request.messages, room, prefill=request.prefill, options=options)
        return options[await self._write(text_request, read, purpose)]

    async def _after_reasons(self, request: ScoreRequest, purpose: str) -> ScoreRequest:
        """The same question, put again once the LLM has reasoned about it in a call of its own."""
        *before, last = request.messages
        asked = (*before, Message(last.role, f"{last.content}\n{_REASON_FIRST}"))
        writing = self._text_request(asked, REASON_TOKENS)
        reasons = await self._write(writing, lambda text: text.strip() or None, f"{purpose} reasons", allow_cut=True)
        turns = (*asked, Message("assistant", reasons), Message("user", _NOW_ANSWER))
        return dataclasses.replace(request, messages=turns)

    async def _write(
        self, request: TextRequest, read: Callable[[str], T | None], purpose: str, allow_cut: bool = False
    ) -> T:
        """Generate until ``read`` finds an answer, a few times at most."""
        for attempt in range(ATTEMPTS):
            call = await self._ask(dataclasses.replace(request, seed=request.seed + attempt), purpose)
            reply = cast(Text, call.reply)
            is_as_written = self.model.session.reading == 1 or reply.text in request.options
            text = reply.text if is_as_written else reasoning.separate(reply.text).answer
            whole = reply.finish == "stop" or (allow_cut and reply.finish == "length")
            if whole and (answer := read(text)) is not None:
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
            f"Agent {self.unique_id} had no usable answer to its {purpose!r} question in {ATTEMPTS} attempts. "
            f"The last reply {how.get(reply.finish, 'could not be read')}: {reply.text[:80]!r}."
        )

    def _ask(self, request: Request, purpose: str, embedder: str | Backend | None = None) -> Call:
        """Await it, to have its reply filled in."""
        model = self.model
        if not model._thinking:
            raise UsageError('An agent can ask only inside `model.think(agents, "method")`, without asyncio.')
        source = (self._source or model._source) if embedder is None else model.session.source(embedder, embeds=True)
        return Call(source, request, model.current_step, self.unique_id, purpose)

    def _text_request(self, turns: tuple[Message, ...], max_tokens: int, **fields: Any) -> TextRequest:
        if max_tokens < 1:
            raise InputError(f"max_tokens must be at least 1, not {max_tokens}.")
        probabilities([0.0], self.temperature, self.top_p)  # Refuses a temperature or top-p out of range.
        # At temperature 0 a seed changes nothing, so equal requests share one reply.
        seed = self.random.getrandbits(62) if self.temperature else 0
        return TextRequest(turns, seed, float(self.temperature), float(self.top_p), max_tokens, **fields)


def logprobs_of(call: Call) -> tuple[float, ...]:
    logprobs = cast(Scores, call.reply).logprobs
    call.outcome = "scored" if logprobs else "unscored"
    return logprobs
