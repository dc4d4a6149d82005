"""Small calls that show whether a back end does what it is told."""

import json
import math
import re
import time
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from llmabm.errors import LLMABMError, counted
from llmabm.llm import Backend, Budget, EmbedRequest, Message, ScoreRequest, ServerLLM, Text, TextRequest
from llmabm.llm.budget import Ledger
from llmabm.llm.dispatch import Dispatcher
from llmabm.llm.forms import read_json
from llmabm.llm.protocol import MIN_MASS, REASONS_FIRST, Reply, Request
from llmabm.llm.reasoning import separate
from llmabm.llm.server.exchange import NO_COUNTS
from llmabm.llm.source import Source
from llmabm.llm.store import CallStore

OPTIONS = ("Yes", "No")
_QUESTION = (Message("user", "Is ice cold? Answer Yes or No."),)
_OPEN_QUESTION = (Message("user", "Write five unrelated, unusual nouns, and nothing else."),)
_DRAWS = 3
_HOT = 1.5


class _Animal(BaseModel):
    animal: str
    legs: int


class Checks:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.replies = backend, list[Reply]()
        self._source, self._ledger = Source(str(backend), backend), Ledger(CallStore(), Budget())
        self._dispatcher = Dispatcher(self._source, self._ledger)

    def by_name(self) -> dict[str, Callable[[], str]]:
        """Thinking and usage are read off the replies to the others."""
        return {
            "text": self.text,
            "log-probabilities": self.scores,
            "temperature, top-p": self.temperature,
            "prefill": self.prefill,
            "schemas": self.schema,
            "embeddings": self.embeddings,
            "thinking": self.thinking,
            "usage": self.usage,
        }

    def text(self) -> str:
        start = time.monotonic()
        reply = self._ask(TextRequest(_QUESTION, seed=0, max_tokens=32))
        verdict = "yes" if _said(reply) else f"no, the reply was blank ({reply.finish})"
        return f"{verdict}: {reply.text[:60]!r} in {time.monotonic() - start:.1f} s"

    def scores(self) -> str:
        reply = self._ask(ScoreRequest(_QUESTION, OPTIONS, "Answer:")) if self.backend.scores else None
        if reply and reply.logprobs and reply.mass < MIN_MASS:
            return f"no (Yes and No held only {reply.mass:.1%}): such decisions are sampled and parsed"
        if reply and reply.logprobs:
            return "yes: is ice cold? Yes {:.3f}, No {:.3f}".format(*map(math.exp, reply.logprobs))
        reason = "none given" if self._source.is_sampled else "the likeliest tokens did not settle both options"
        reason = "the LLM reasons first" if reply and REASONS_FIRST in reply.notes else reason
        return f"no ({reason}): decisions are sampled and parsed, without conformity or bias"

    def temperature(self) -> str:
        """An open question gets one reply at temperature 0, and another each time at a high one."""
        if not (cold := self._distinct_replies(0.0)):
            return "unknown: the replies were blank"
        if cold == _DRAWS:
            return f"no, it seems to be ignored: {_DRAWS} replies at temperature 0 all differed"
        try:
            hot, at, limit = (
                self._distinct_replies(_HOT),
                _HOT,
                "; a cap that the server keeps to itself would not show",
            )
        except LLMABMError as error:
            hot, at, limit = self._distinct_replies(1.0), 1.0, f", but only up to a limit. {error}"
        if not hot:
            return f"unknown: the replies at temperature {at:g} were blank"
        if hot == 1:
            return f"no, it seems to be ignored: {_DRAWS} replies at temperature {at:g} were all the same"
        self._ask(TextRequest(_QUESTION, seed=0, max_tokens=16, temperature=0.5, top_p=0.9))
        return f"yes: of {_DRAWS} replies, {cold} distinct at temperature 0 and {hot} at {at:g}{limit}"

    def prefill(self) -> str:
        question = (Message("user", "Count from 1 to 9, with commas."),)
        reply = self._ask(TextRequest(question, seed=0, max_tokens=16, prefill="1, 2, 3, 4, 5,"))
        if re.match(r"\s*6", _said(reply)):
            return "yes: a begun reply is continued"
        if isinstance(self.backend, ServerLLM) and not self.backend._parts.exchange.dialect.prefills:
            return "no: a reply cannot be begun here, so a small LLM may stray from the options"
        return f"no: '1, 2, 3, 4, 5,' went on as {reply.text[:30]!r}. The chat template may close a begun reply"

    def schema(self) -> str:
        shape = json.dumps(_Animal.model_json_schema())
        prompt = (Message("user", f"Name an animal and its number of legs, as JSON with this schema: {shape}"),)
        reply = self._ask(TextRequest(prompt, seed=0, max_tokens=80, schema=shape))
        return f"{'yes' if read_json(_said(reply), _Animal) else 'no'}: {reply.text[:60]!r}"

    def embeddings(self) -> str:
        return f"yes, {len(self._ask(EmbedRequest('ice')).vector)} dimensions"

    def thinking(self) -> str:
        if not (texts := [reply for reply in self.replies if isinstance(reply, Text)]):
            return "unknown: no text came"
        server = self.backend if isinstance(self.backend, ServerLLM) else None
        if server and server.options.think:
            return "on, as asked: any reasoning that the server shows is kept in the log"
        if (server and server._parts.exchange.dialect.thinks) or any(separate(each.text).reasoning for each in texts):
            return "on: the LLM reasons before it answers. That is paid for, and is no part of any answer"
        return "off: no reply showed any reasoning"

    def usage(self) -> str:
        spent = self._ledger.spent
        total = f"{spent.tokens:,} tokens in {counted(spent.calls, 'call')}"
        total += f", ${spent.cost:.2g}" if spent.cost else ""
        counts = [reply.prompt_tokens for reply in self.replies]
        if not any(counts) or any(NO_COUNTS in reply.notes for reply in self.replies):
            return f"no, counts are missing or impossible, so calls are booked at their most: {total}"
        if hidden := self._source.excess[1]:
            return f"yes, but a reply passed its limit by {hidden:,} tokens, which caps allow for once seen: {total}"
        return f"yes: {total}"

    def _distinct_replies(self, temperature: float) -> int:
        requests = (TextRequest(_OPEN_QUESTION, seed, temperature, max_tokens=16) for seed in range(1, _DRAWS + 1))
        replies = map(self._ask, requests)
        said = {reply.raw if reply.finish == "garbled" else _said(reply) for reply in replies}
        return len(said) if any(said) else 0

    def _ask(self, request: Request) -> Any:
        self._dispatcher.send([request], lambda arrived: self.replies.extend(arrived.values()))
        return self.replies[-1]


def _said(reply: Text) -> str:
    return separate(reply.text).answer.strip()
