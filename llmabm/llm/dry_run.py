"""The dry run: a session in which placeholders answer, so that calls and tokens can be counted for free."""

import itertools
import json
import math
import random
import string
from collections.abc import Sequence
from typing import Any

from llmabm.llm.budget import Spend
from llmabm.llm.on_miss import Ask
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    EmbedRequest,
    EntailRequest,
    Prompted,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
    completion_limit,
    prompt_text,
)
from llmabm.llm.session import Session

BYTES_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 5
_EMBEDDING_SIZE = 384


def dry_run_session() -> Session:
    """Options are equally likely, and text runs to its limit. Nothing is loaded, contacted or written."""
    return Session(fallbacks=[], on_miss=AnswerWithPlaceholders())


def spend_with_repeats(session: Session) -> Spend:
    """What a dry run's calls would cost if equal requests were each paid for. Its ledger counts them once."""
    total = Spend()
    for name in session.store.backends():
        backend = session.source(name).backend
        for reply, uses in session.store.used_replies(name):
            total = sum([Spend.of_call(backend, reply.prompt_tokens, reply.completion_tokens)] * uses, total)
    return total


class AnswerWithPlaceholders(Ask):
    def stand_in(self, backend: Backend) -> Backend:
        return _Placeholder(backend)


class _Placeholder(Backend):
    def __init__(self, real: Backend) -> None:
        self.name, self.scores, self._real = str(real), real.scores, real

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        return self._real.price(prompt_tokens, completion_tokens)

    def token_bound(self, request: Request) -> tuple[int, int]:
        framing = TOKENS_PER_MESSAGE * (len(request.messages) + 1) if isinstance(request, Prompted) else 0
        prompt = framing + math.ceil(len(prompt_text(request).encode(errors="replace")) / BYTES_PER_TOKEN)
        reasoning = self._real._room_to_reason if isinstance(request, TextRequest) else 0
        return prompt, completion_limit(request) + reasoning

    def score(self, requests: Sequence[ScoreRequest | EntailRequest]) -> list[Scores]:
        return [Scores((-math.log(len(each.options)),) * len(each.options), **self._tokens(each)) for each in requests]

    entail = score

    def generate(self, requests: Sequence[TextRequest]) -> list[Text]:
        return [Text(_text(each), **self._tokens(each)) for each in requests]

    def embed(self, requests: Sequence[EmbedRequest]) -> list[Embedding]:
        return [Embedding((_EMBEDDING_SIZE**-0.5,) * _EMBEDDING_SIZE, **self._tokens(each)) for each in requests]

    def _tokens(self, request: Request) -> dict[str, Any]:
        return dict(zip(("prompt_tokens", "completion_tokens"), self.token_bound(request), strict=True))


def _text(request: TextRequest) -> str:
    if request.options:
        return request.options[request.seed % len(request.options)]
    if request.schema:
        schema = json.loads(request.schema)
        return json.dumps(_instance(schema, schema.get("$defs", {})))
    # Whole questions in a numbered list, where no stop forbids one: that passes the usual checks on a reply.
    words, room, text = random.Random(request.seed), BYTES_PER_TOKEN * request.max_tokens, ""
    for number in itertools.count(2):
        text += f"{' '.join(''.join(words.choices(string.ascii_lowercase, k=4)) for _ in range(5))}?"
        if len(text) >= room:
            break
        text += " " if any(stop in f"\n{number}." for stop in request.stop) else f"\n{number}. "
    return text[:room]


def _instance(schema: dict[str, Any], definitions: dict[str, Any]) -> Any:
    """A small value that fits a JSON Schema's types and bounds. Patterns and formats are not followed."""
    if "$ref" in schema:
        return _instance(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _instance(choices[-1], definitions)  # "null" comes last, and ends a recursive schema.
    if "const" in schema or "enum" in schema:
        return schema["enum"][0] if "enum" in schema else schema["const"]
    match schema.get("type"):
        case "object":
            return {name: _instance(schema["properties"][name], definitions) for name in schema.get("required", [])}
        case "array":
            items = schema.get("prefixItems") or [schema.get("items", {})] * schema.get("minItems", 0)
            return [_instance(item, definitions) for item in items]
        case "integer" | "number":
            step = 1 if schema["type"] == "integer" else 1e-6
            low = schema.get("minimum", schema.get("exclusiveMinimum", -math.inf) + step)
            return min(max(0, low), schema.get("maximum", schema.get("exclusiveMaximum", math.inf) - step))
        case "string":
            longest = schema.get("maxLength", 41) - 1  # A text at its limit would be asked for again.
            return ("and " * 10)[:longest].ljust(schema.get("minLength", 0), "x")
        case "boolean":
            return True
    return None
