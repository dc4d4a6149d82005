"""Requests and replies as stored text, and the key of a request. All three are part of the store's format.

A field at its default is left out, so a new field with a default changes no key that is already stored.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from llmabm.llm.protocol import (
    Embedding,
    EmbedRequest,
    Message,
    Reply,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
)

KINDS: dict[type, str] = {ScoreRequest: "score", TextRequest: "text", EmbedRequest: "embed"}
_REQUEST_TYPES: dict[str, type[Request]] = {name: kind for kind, name in KINDS.items()}
REPLY_TYPES: dict[str, type[Reply]] = {"score": Scores, "text": Text, "embed": Embedding}


def encode(value: Request | Reply) -> str:
    """JSON with sorted keys, in ASCII. A message is the list [role, content], whatever else it may hold.

    >>> encode(TextRequest((Message("user", "Hi"),), seed=7, top_p=1.0))
    '{"messages": [["user", "Hi"]], "seed": 7}'
    """
    pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
    fields = {field.name: item for field, item in pairs if item != field.default}
    if "messages" in fields:
        fields["messages"] = [[message.role, message.content] for message in fields["messages"]]
    return json.dumps(fields, sort_keys=True)


def decode(kind: str, reply: str) -> Reply:
    return REPLY_TYPES[kind](**_fields(reply))


def decode_request(kind: str, request: str) -> Request:
    if "messages" in (fields := _fields(request)):
        fields["messages"] = tuple(Message(*each) for each in fields["messages"])
    return _REQUEST_TYPES[kind](**fields)


def call_key(identity: Mapping[str, Any], request: Request) -> str:
    """The SHA-256 of three lines: the model's identity, the kind of request, and the request."""
    text = "\n".join([json.dumps(identity, sort_keys=True), KINDS[type(request)], encode(request)])
    return hashlib.sha256(text.encode()).hexdigest()


def _fields(text: str) -> dict[str, Any]:
    return {name: tuple(item) if isinstance(item, list) else item for name, item in json.loads(text).items()}
