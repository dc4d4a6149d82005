"""Asking an LLM: requests and replies, back ends, and the session that stores and caps every call."""

from llmabm.llm.budget import Budget
from llmabm.llm.local.backend import LocalLLM
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    EmbedRequest,
    EntailRequest,
    Message,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
)
from llmabm.llm.server.backend import ServerLLM
from llmabm.llm.server.providers import Provider
from llmabm.llm.session import Session
from llmabm.llm.spec import from_spec

__all__ = [
    "Backend",
    "Budget",
    "EmbedRequest",
    "Embedding",
    "EntailRequest",
    "LocalLLM",
    "Message",
    "Provider",
    "ScoreRequest",
    "Scores",
    "ServerLLM",
    "Session",
    "Text",
    "TextRequest",
    "from_spec",
]
