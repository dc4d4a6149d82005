"""How a request is put to one server: what its provider understands, and what this model has been seen to do."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from llmabm.llm.protocol import Message, ScoreRequest, TextRequest
from llmabm.llm.server.failures import NO_ROUTE
from llmabm.llm.server.options import ServerOptions
from llmabm.llm.server.providers import Provider

TOP_LOGPROBS, FEWER_LOGPROBS = 20, 5
SAFE_LIMIT = 16
"""No provider is known to refuse so low a limit on tokens."""
ROOM_TO_REASON = 2048

_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
# Leaving these out keeps a request's meaning: stops and schemas are also applied on our side.
_DISPENSABLE = {
    "seed": "its samples can be replayed but not drawn again",
    "stop": "replies were cut at the stop text afterwards",
    "response_format": "the schema was only given in the prompt",
    "encoding_format": "it was left out",
}
UNSENT_PREFILL = "The server cannot continue a begun reply, so prefills were not sent."
_LIMIT_TOO_LOW = re.compile(r"max.\w*tokens.*(minimum|at least|>= ?\d|greater than or equal|was reached)", re.I)
_ABOUT_PREFILL = re.compile(r"prefill|end with a user|ending with a model turn|continue_final|add_generation", re.I)
_ABOUT_THINKING = re.compile(r"thinking|reasoning|budget 0|chat_template_kwargs", re.IGNORECASE)
_UNKNOWN_FIELD = re.compile(r"unrecognized request|unknown (name|param|field)|unsupported param|extra.forbidden", re.I)
_EFFORT, _LOW_EFFORTS = "reasoning_effort", ("minimal", "low")
_ADAPTIVE = {"thinking": {"type": "adaptive"}}


class Prepared(NamedTuple):
    """A body to send, and a note on each way in which it departs from the request."""

    body: dict[str, Any]
    notes: list[str]
    is_begun: bool = False
    effort: str = ""
    """The effort that was asked for in place of none, which the model refused."""

    @property
    def prompt(self) -> str:
        return "\n".join(self.body.get("input") or [turn["content"] for turn in self.body["messages"]])


class Dialect:
    def __init__(self, provider: Provider, options: ServerOptions) -> None:
        self.provider, self.options = provider, options
        self.thinks: bool | None = True if options.think else None
        """Whether the model reasons for all that is sent to stop it. None until a reply has shown."""
        self._is_switched = not provider.waits_for_thinking
        self._least_limit = provider.least_limit
        self._refused: set[str] = set()
        self._refused_efforts: set[str] = set()
        self._thinking_on = provider.thinking_on

    @property
    def prefills(self) -> bool:
        return self.provider.prefill is not None and "prefill" not in self._refused and not self.options.think

    def score_limit(self, tokens: int) -> int:
        return max(tokens, self._least_limit)

    def text_limit(self, request: TextRequest) -> int:
        room = self.options.reasoning_tokens or (ROOM_TO_REASON if self.thinks else 0)
        return max(request.max_tokens + room, self._least_limit)

    def scoring(self, request: ScoreRequest, begun: str, tokens: int, **fields: Any) -> Prepared:
        """Ask for the likeliest tokens after ``begun``, which is how the answer itself begins."""
        asked = {"temperature": 1.0, "top_p": 1.0, "logprobs": True, "top_logprobs": TOP_LOGPROBS} | fields
        return self._chat(request.messages, request.prefill.rstrip(" ") + begun, self.score_limit(tokens), asked)

    def writing(self, request: TextRequest) -> Prepared:
        asked: dict[str, Any] = {"temperature": request.temperature, "top_p": request.top_p}
        asked["seed"] = request.seed % 2**31
        # A server applies a stop text within the reasoning too, and what it then sends can look like an answer.
        is_begun = bool(request.prefill) and self.prefills
        if request.stop and (self.thinks is False or (self.thinks is None and is_begun)):
            asked["stop"] = list(request.stop)
        if request.schema:
            schema = {"name": "answer", "schema": json.loads(request.schema)}
            asked["response_format"] = {"type": "json_schema", "json_schema": schema}
        prepared = self._chat(request.messages, request.prefill.rstrip(" "), self.text_limit(request), asked)
        prepared.notes.extend(filter(None, [self.provider.sampling_warning]))
        if request.max_tokens < self._least_limit:
            prepared.notes.append(f"The server takes no limit under {self._least_limit} tokens, so that was sent.")
        return prepared

    def adapted(self, body: dict[str, Any]) -> Prepared:
        """``body`` without what the server has refused or would ignore, wherever that keeps the meaning."""
        body, notes, provider = dict(body), [], self.provider
        for name in body.keys() & set(provider.ignored) & _DISPENSABLE.keys():
            del body[name]
            notes += [] if name == "stop" else [f"The server ignores {name}, so {_DISPENSABLE[name]}."]
        for name in "temperature", "top_p":
            if provider.omits_defaults and body.get(name) == 1:
                del body[name]
        for name in sorted(body.keys() & self._refused.copy()):
            if name in _OTHER_LIMIT:
                body[_OTHER_LIMIT[name]] = body.pop(name)
                notes.append(f"The server refused {name}, so {_OTHER_LIMIT[name]} was sent.")
            elif name == "top_logprobs":
                body[name] = FEWER_LOGPROBS
                notes.append(f"The server refused {TOP_LOGPROBS} top_logprobs, so {FEWER_LOGPROBS} were asked for.")
            elif name in ("temperature", "top_p") and body[name] == 1:
                del body[name]
                notes.append(f"The server refused {name}, which was left out where it was 1, the API's default.")
            elif name == "top_p" and body.get("temperature") == 0:  # There it changes nothing.
                del body[name]
            elif name in provider.neutral_sampling:
                del body[name]
                notes.append(f"The server refused {name}, so its own default shapes generated text.")
            elif name in _DISPENSABLE:
                del body[name]
                notes.append(f"The server refused {name}, so {_DISPENSABLE[name]}.")
        return Prepared(body, sorted(notes))

    def switch_thinking_off(self, sent: Prepared) -> bool:
        """Whether there is a switch to try that ``sent`` did not have."""
        self._is_switched = True
        if "thinking" in sent.body and _EFFORT in self._refused:  # It did nothing, and stands in a low effort's way.
            self._refused.add("thinking")
        return not self._switch().keys() <= sent.body.keys()

    def saw_reasoning(self, sent: Prepared) -> None:
        """From now on, replies get room for it and no stop text. A begun reply was not continued."""
        self.thinks = True
        if sent.is_begun:
            self._refused.add("prefill")

    def blame(self, sent: Prepared, detail: str) -> str | None:
        """What a refusal of ``sent`` is about. It is adapted from now on, where it can be."""
        body, switch = sent.body, self.provider.thinking_off.keys() & sent.body.keys() - self.options.extra.keys()
        if _LIMIT_TOO_LOW.search(detail):
            self._least_limit = max(self._least_limit, SAFE_LIMIT)
            return "limit"
        if self.options.think and "adaptive" in detail and "thinking" in self._thinking_on:
            self._thinking_on = _ADAPTIVE
            return "thinking"
        detail = re.sub(r"json.schema|structured.outputs?", "response_format", detail, flags=re.IGNORECASE)
        detail = re.sub(r"logprobs of \d+", "top_logprobs", detail)
        fields = body.keys() - {"model", "messages", "input"}
        named = [word for word in re.findall(r"\w+", detail.lower()) if word in fields]
        if sent.is_begun and _ABOUT_PREFILL.search(detail):
            named = ["prefill"]
        elif not named and switch and (_ABOUT_THINKING.search(detail) or self.provider.waits_for_thinking):
            named = sorted(switch)
        elif NO_ROUTE.search(detail):  # It does not say which field no route takes.
            suspects = "logprobs", "seed", "stop", "response_format", "temperature", "top_p"
            named = [name for name in suspects if name in body][:1]
        both = {"temperature", "top_p"} if named and named[0] in ("temperature", "top_p") else set()
        self._refused.update(named[:1], (both | switch) & set(named))
        if _EFFORT in switch.intersection(named):
            self._refused_efforts.update(_LOW_EFFORTS if _UNKNOWN_FIELD.search(detail) else [body[_EFFORT]])
        return named[0] if named else None

    def _chat(self, messages: Sequence[Message], prefill: str, limit: int, asked: dict[str, Any]) -> Prepared:
        provider, notes = self.provider, []
        body: dict[str, Any] = {"messages": [{"role": each.role, "content": each.content} for each in messages]}
        if is_begun := bool(prefill) and self.prefills:
            body["messages"].append({"role": "assistant", "content": prefill})
            body |= provider.prefill or {}
        elif prefill and not self.options.think:
            notes.append(UNSENT_PREFILL)
        adapted = self.adapted({**body, **asked, provider.limit_name: limit, **provider.neutral_sampling})
        body = adapted.body | provider.always | (switch := self._switch())
        if effort := switch[_EFFORT] if switch.get(_EFFORT) in _LOW_EFFORTS and not self.options.think else "":
            notes.append(f"The server refused {_EFFORT}=none, so {effort} was sent.")
        for name, value in self.options.extra.items():
            is_table = isinstance(value, dict) and isinstance(provider.always.get(name), dict)
            body[name] = body[name] | value if is_table else value
        return Prepared(body, notes + adapted.notes, is_begun, effort)

    def _switch(self) -> dict[str, Any]:
        if self.options.think:
            return self._thinking_on
        if self.options.lets_think or not self._is_switched:
            return {}
        off = self.provider.thinking_off
        switch = {name: value for name, value in off.items() if name not in self._refused}
        efforts = [effort for effort in _LOW_EFFORTS if effort not in self._refused_efforts]
        if efforts and _EFFORT in off.keys() - switch.keys() and "thinking" not in switch:
            switch[_EFFORT] = efforts[0]
        return switch
