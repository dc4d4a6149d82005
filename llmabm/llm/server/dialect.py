"""How a request is put to one server: what that kind of server understands, and what this one has refused."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from llmabm.llm.protocol import ScoreRequest, TextRequest

TOP_LOGPROBS = 20


@dataclass(frozen=True)
class Kind:
    """``prefill`` holds the fields that make the server continue a begun reply, or None if it cannot."""

    prefill: dict[str, Any] | None = None
    neutral_sampling: dict[str, Any] = field(default_factory=dict)
    sampling_warning: str = ""
    limit_name: str = "max_tokens"


KINDS = {
    "openai": Kind(limit_name="max_completion_tokens"),
    "llama.cpp": Kind({}, {"top_k": 0, "min_p": 0, "typical_p": 1, "repeat_penalty": 1}),
    "vllm": Kind(
        {"continue_final_message": True, "add_generation_prompt": False},
        {"top_k": -1, "min_p": 0, "repetition_penalty": 1},
    ),
    "ollama": Kind(
        {},
        sampling_warning="Ollama applies the model's own top-k (40 by default) and repeat penalty to generated "
        "text, and this API cannot switch them off. Set top_k 0 and repeat_penalty 1 in the Modelfile.",
    ),
    "other": Kind(
        sampling_warning="The server may apply sampling defaults of its own, such as top-k, to generated text. "
        "Switch them off on the server, or with the LLM option extra."
    ),
}
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
# Leaving these out keeps a request's meaning: stops and schemas are also applied on our side.
_DISPENSABLE = {
    "seed": "The server refused seed, so its samples can be replayed but not drawn again.",
    "stop": "The server refused stop, so replies were cut at the stop text afterwards.",
    "response_format": "The server refused response_format, so the schema was only given in the prompt.",
    "encoding_format": "The server refused encoding_format, which was left out.",
}


class Dialect:
    def __init__(self, kind: str, extra: dict[str, Any], reasoning_tokens: int) -> None:
        self.name, self._kind = kind, KINDS[kind]
        self._extra, self._reasoning_tokens = extra, reasoning_tokens
        self._refused: set[str] = set()

    def chat(self, request: ScoreRequest | TextRequest) -> tuple[dict[str, Any], list[str]]:
        """The body to send, and a note on each way in which it departs from the request."""
        kind, notes = self._kind, []
        body: dict[str, Any] = {"messages": [message._asdict() for message in request.messages]}
        if request.prefill and kind.prefill is None:
            notes.append("The server cannot continue a begun reply, so prefills were not sent.")
        elif request.prefill:
            body["messages"].append({"role": "assistant", "content": request.prefill.rstrip(" ")})
            body |= kind.prefill or {}
        if isinstance(request, ScoreRequest):
            limit = 1
            body |= {"temperature": 1.0, "top_p": 1.0, "logprobs": True, "top_logprobs": TOP_LOGPROBS}
        else:
            limit = request.max_tokens + self._reasoning_tokens
            body |= {"temperature": request.temperature, "top_p": request.top_p, "seed": request.seed % 2**31}
            if request.stop:
                body["stop"] = list(request.stop)
            if request.schema:
                schema = {"name": "answer", "schema": json.loads(request.schema)}
                body["response_format"] = {"type": "json_schema", "json_schema": schema}
            if kind.sampling_warning:
                notes.append(kind.sampling_warning)
        body, adaptations = self.adapted({**body, kind.limit_name: limit, **kind.neutral_sampling})
        return body | self._extra, notes + adaptations

    def adapted(self, body: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """``body`` without what the server has refused, wherever that keeps the meaning."""
        body, notes = dict(body), []
        for name in sorted(body.keys() & self._refused.copy()):
            if name in _OTHER_LIMIT:
                body[_OTHER_LIMIT[name]] = body.pop(name)
                notes.append(f"The server refused {name}, so {_OTHER_LIMIT[name]} was sent.")
            elif name == "top_logprobs":
                body[name] = 5
                notes.append(f"The server refused {TOP_LOGPROBS} top_logprobs, so 5 were asked for.")
            elif name in ("temperature", "top_p") and body[name] == 1:
                del body[name]
                notes.append(f"The server refused {name}, which was left out where it was 1, the API's default.")
            elif name in self._kind.neutral_sampling:
                del body[name]
                notes.append(f"The server refused {name}, so its own default shapes generated text.")
            elif name in _DISPENSABLE:
                del body[name]
                notes.append(_DISPENSABLE[name])
        return body, notes

    def blame(self, body: dict[str, Any], detail: str) -> str | None:
        """The field of ``body`` that a refusal names first. It is adapted from now on, where it can be."""
        detail = re.sub(r"json.schema|structured.outputs?", "response_format", detail, flags=re.IGNORECASE)
        names = body.keys() - {"model", "messages", "input"}
        found = next((word for word in re.findall(r"\w+", detail.lower()) if word in names), None)
        if found:
            self._refused.add(found)
        return found
