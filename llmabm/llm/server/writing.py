"""Text from a server, with the model's reasoning kept apart from what it says."""

import re
from dataclasses import replace

from llmabm.llm.protocol import NO_LOGPROBS, Message, Receipt, Text, TextRequest, Unfinished
from llmabm.llm.server import providers
from llmabm.llm.server.completion import Completion
from llmabm.llm.server.exchange import Answered, Exchange
from llmabm.llm.server.failures import WrongReply

_PROBE = TextRequest((Message("user", "Reply with one word: is ice cold?"),), seed=0, max_tokens=512)
_LONG_PROBE = replace(_PROBE, max_tokens=1920)  # It still fits a context of 2,048 tokens.
_REASONED = (
    "The model reasons before it answers, and that could not be switched off. Its reasoning is kept in the log, and is "
    "no part of any answer."
)
_NO_ANSWER = "Some replies were cut off while the model reasoned. A higher LLM option reasoning_tokens gives it room."


class Writer:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._dialect = exchange, exchange.dialect
        self._probe: TextRequest | None = None

    @property
    def probe(self) -> TextRequest | None:
        """Where a chat template opens the reasoning, only its end shows. So a reply that is cut off may be either."""
        return self._probe if self._dialect.thinks is None else None

    def write(self, request: TextRequest) -> Text:
        """Make one call, and raise ``Unfinished`` if its reply shows that the request must be put in another way."""
        dialect, probe = self._dialect, self.probe
        asked = probe or request
        sent, reply, receipt = self._exchange.chat(lambda: dialect.writing(asked))
        if dialect.thinks and reply.finish == "length" and not (reply.reasoned or sent.is_begun):
            reply = replace(reply, text="", rest=reply.rest | {"reasoning": reply.text}, reasoned=True)
        again = probe is not None
        if reply.reasoned and dialect.switch_thinking_off(sent):
            again = True
        elif reply.reasoned:
            dialect.saw_reasoning(sent)
            is_spoilt = reply.finish == "length" or sent.is_begun or "stop" in sent.body
            again |= is_spoilt and dialect.writing(asked).body != sent.body
        elif dialect.thinks is None and not sent.is_begun:
            if probe is _PROBE and reply.finish == "length" and len(reply.text) > _PROBE.max_tokens:
                self._probe = _LONG_PROBE
            elif probe or reply.finish == "stop":
                dialect.thinks = False
            elif reply.finish == "length":
                self._probe, again = self._probe or _PROBE, True
        if again:
            raise Unfinished(Receipt(**receipt))
        answered, (text, finish) = Answered(sent, reply, receipt), _answer(request, reply)
        if request.temperature not in (0, 1) and self._ignored_temperature(answered):  # Studies put a few at 0.
            when = " while it reasons" if reply.reasoned else ""
            problem = f"{self._exchange.model} ignores the temperature{when}."
            raise WrongReply(f"{problem} Set temperature=1, or use another LLM.")
        return Text(text, finish, raw=reply.raw, **answered.noting(*self._notes(request, answered)))

    def _ignored_temperature(self, answered: Answered) -> bool:
        _, reply, receipt = answered
        model, upstream = self._exchange.model, receipt.get("upstream", "")
        return providers.ignores_temperature(f"{model} {receipt.get('fingerprint')}") or (
            reply.reasoned and providers.ignores_temperature_while_thinking(self._dialect.provider, model, upstream)
        )

    def _notes(self, request: TextRequest, answered: Answered) -> list[str]:
        reply, model, dialect = answered.reply, self._exchange.model, self._dialect
        is_default = (request.temperature, request.top_p) == (1, 1)
        ignored = (
            f"{model} ignores temperature and top-p. Its text and its decisions were not drawn at the stated values, "
            "so a difference between two temperatures is chance."
        )
        applies = {
            ignored: not is_default and self._ignored_temperature(answered),
            NO_LOGPROBS: request.options and not dialect.provider.logprobs,
            _REASONED: reply.reasoned and not dialect.options.lets_think,
            _NO_ANSWER: reply.reasoned and reply.finish == "length" and not reply.text,
        }
        return [note for note, holds in applies.items() if holds]


def _answer(request: TextRequest, reply: Completion) -> tuple[str, str]:
    # llama.cpp repeats the prefill. A reply whose first word only begins like it, "It" for "I", is left whole.
    text, finish = re.sub(rf"^{re.escape(request.prefill.rstrip(' '))}(?!(?<=\w)\w)", "", reply.text), reply.finish
    text = text.lstrip("\n") if reply.reasoned else text
    for stop in request.stop:
        if stop in text and finish != "refusal":
            text, finish = text.partition(stop)[0], "stop"
    return text, finish
