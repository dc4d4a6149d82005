"""Reading one reply of a server, in the shapes that providers give it."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Self

from llmabm.llm import reasoning
from llmabm.llm.server.logprobs import Position

_IMPOSSIBLE = -9000.0  # OpenAI writes -9999 where it has no value.
_REASONING_FIELDS = "reasoning", "reasoning_content", "reasoning_details"


@dataclass(frozen=True)
class Usage:
    """A count is 0 where the server gave none that can be believed.

    ``completion`` takes in ``reasoning``, and ``prompt`` the tokens that were written to the provider's cache.
    """

    prompt: int = 0
    completion: int = 0
    reasoning: int = 0
    cost: float | None = None
    cache_writes: int = 0

    @classmethod
    def of(cls, reply: dict[str, Any]) -> Self:
        """Gemini counts reasoning in the total alone, and some gateways count it beside the completion."""
        usage = _table(reply.get("usage"))
        prompt, shown, total = (int(_amount(usage.get(f"{name}_tokens"))) for name in ("prompt", "completion", "total"))
        named = int(_amount(_table(usage.get("completion_tokens_details")).get("reasoning_tokens")))
        completion = max(shown + named if named > shown else shown, total - prompt if prompt else 0)
        unnamed = completion - shown if shown or usage.get("completion_tokens") == 0 else 0
        written = int(_amount(_table(usage.get("prompt_tokens_details")).get("cache_write_tokens")))
        return cls(prompt, completion, max(named, unnamed), _amount(usage.get("cost")) or None, min(written, prompt))


@dataclass(frozen=True)
class Completion:
    """``text`` is the answer alone, and ``rest`` is whatever else was said. ``finish`` is as for ``Text``."""

    text: str = ""
    finish: str = "stop"
    rest: dict[str, Any] = field(default_factory=dict)
    reasoned: bool = False
    filtered: bool = False
    positions: list[Position] = field(default_factory=list)

    @classmethod
    def of(cls, reply: dict[str, Any]) -> Self:
        choice = reply["choices"][0]
        reason = str(choice.get("finish_reason")).replace("model_length", "length")  # Mistral's, at a full context.
        filtered = reason.startswith("content_filter")  # Gemini adds the cause, and leaves out the message.
        message = (choice.get("message") or {}) if filtered or reason == "length" else choice["message"]
        rest = {name: value for name, value in message.items() if value and name not in ("role", "content")}
        content = message.get("content") or ""
        if isinstance(content, list):
            if thoughts := [part for part in content if part.get("type") == "thinking"]:
                rest["reasoning"] = thoughts
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        if "gpt-oss" in str(reply.get("model")) and content.startswith("<reasoning>"):  # Bedrock adds these tags.
            content = content.replace("<reasoning>", "<think>").replace("</reasoning>", "</think>")
        thought, text = reasoning.separate(content)
        if thought:
            rest["reasoning"] = f"{rest.get('reasoning', '')}{thought}"
        positions = _positions(choice)
        signs = (
            any(str(rest.get(name, "")).strip() for name in _REASONING_FIELDS),
            Usage.of(reply).reasoning > 0,
            reason == "length" and not content and not positions,
            any(reasoning.OPENING.search(token) for each in positions[:1] for token, p in each.likeliest if p > 0.5),
        )
        finish = "refusal" if filtered or message.get("refusal") else "length" if reason == "length" else "stop"
        if filtered:
            rest["finish_reason"] = reason
        return cls(text, finish, rest, any(signs), filtered, positions)

    @property
    def raw(self) -> str:
        return json.dumps(self.rest, ensure_ascii=False) if self.rest else ""


def _positions(choice: dict[str, Any]) -> list[Position]:
    positions = []
    for place in (choice.get("logprobs") or {}).get("content") or []:
        listed = [(str(each["token"]), each["logprob"]) for each in place.get("top_logprobs") or []]
        likeliest = [(token, math.exp(value)) for token, value in listed if value is not None and _is_logprob(value)]
        if not likeliest:
            break
        positions.append(Position(str(place.get("token", "")), likeliest))
    return positions


def _is_logprob(value: float) -> bool:
    return _IMPOSSIBLE < value <= 1e-3 and math.exp(value) > 0


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _amount(value: object) -> float:
    return value if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < 1e12 else 0
