"""Requests and replies as stored text, and the key of a request. All three are part of the store's format.

A field at its default is left out, so a new field with a default changes no key that is already stored.
"""

import dataclasses
import functools
import hashlib
import json
import operator
from collections.abc import Callable, Mapping
from typing import Any, cast

from llmabm.llm.protocol import (
    Embedding,
    EmbedRequest,
    EntailRequest,
    Message,
    Reply,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
)

KINDS: dict[type, str] = {ScoreRequest: "score", TextRequest: "text", EmbedRequest: "embed", EntailRequest: "entail"}
_REQUEST_TYPES: dict[str, type[Request]] = {name: kind for kind, name in KINDS.items()}
REPLY_TYPES: dict[str, type[Reply]] = {"score": Scores, "text": Text, "embed": Embedding, "entail": Scores}
_as_json, _from_json = json.JSONEncoder(check_circular=False).encode, json.JSONDecoder().decode


def encode(value: Request | Reply) -> str:
    """JSON with sorted keys, in ASCII. A message is the list [role, content], whatever else it may hold.

    >>> encode(TextRequest((Message("user", "Hi"),), seed=7, top_p=1.0))
    '{"messages": [["user", "Hi"]], "seed": 7}'
    """
    names, defaults, values = _layout(cast(type, type(value)))
    fields = {
        name: item for name, default, item in zip(names, defaults, values(value), strict=False) if item != default
    }
    if "messages" in fields:
        fields["messages"] = [message[:2] for message in fields["messages"]]
    return _as_json(fields)


def decode(kind: str, reply: str) -> Reply:
    return REPLY_TYPES[kind](**_fields(reply))


def decode_request(kind: str, request: str) -> Request:
    if "messages" in (fields := _fields(request)):
        fields["messages"] = tuple(Message(*each) for each in fields["messages"])
    return _REQUEST_TYPES[kind](**fields)


def call_key(identity: Mapping[str, Any], request: Request) -> str:
    """The SHA-256 of three lines: the model's identity, the kind of request, and the request."""
    return call_keys(identity)(request)


def call_keys(identity: Mapping[str, Any]) -> Callable[[Request], str]:
    """``call_key`` for many requests to one model."""
    first_line = json.dumps(identity, sort_keys=True)
    return lambda request: hashlib.sha256(
        f"{first_line}\n{KINDS[type(request)]}\n{encode(request)}".encode()
    ).hexdigest()


@functools.cache
def _layout(kind: type) -> tuple[list[str], list[Any], Callable[[Any], tuple[Any, ...]]]:
    """The names of its fields in order, their defaults, and what gives a value's."""
    fields = sorted(dataclasses.fields(kind), key=operator.attrgetter("name"))
    names = [field.name for field in fields]
    return names, [field.default for field in fields], operator.attrgetter(*names, "__class__")  # Always a tuple.


def _fields(text: str) -> dict[str, Any]:
    return {name: tuple(item) if isinstance(item, list) else item for name, item in _from_json(text).items()}
