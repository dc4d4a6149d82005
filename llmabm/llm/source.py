"""A back end as one session knows it, and a call to it. What a session learns is kept here, and not on the back end."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Self

from llmabm.llm.protocol import NO_LOGPROBS, Backend, Reply, Request, ScoreRequest, Scores
from llmabm.llm.store import Stored

USABLE = "scored", "sampled", "ok"
"""The outcomes of a call that gave its agent an answer."""
_UNSCORED = Scores(())


@dataclass(eq=False)
class Source:
    name: str
    backend: Backend
    settings: dict[str, Any] = field(default_factory=dict)
    identity: dict[str, Any] | None = None
    gives_scores: bool | None = None
    """None until its first reply to a request for scores, which decides for good."""
    fingerprints: set[str] = field(default_factory=set)
    remembered: dict[Request, Stored] = field(default_factory=dict)

    @property
    def is_sampled(self) -> bool:
        return self.gives_scores is False or not self.backend.scores

    def can_answer(self, request: Request) -> bool:
        return not (isinstance(request, ScoreRequest) and self.is_sampled)

    def learn_mode(self, reply: Reply) -> None:
        if self.gives_scores is None and isinstance(reply, Scores):
            self.gives_scores = NO_LOGPROBS not in reply.notes


@dataclass(eq=False, slots=True)
class Call:
    """One agent's request. The session fills in ``reply``, and the agent says in ``outcome`` what it was worth."""

    source: Source
    request: Request
    step: int
    agent: int
    purpose: str
    reply: Reply = _UNSCORED
    row: int | None = None
    outcome: str = "unread"

    def __await__(self) -> Generator[Self, None, Self]:
        yield self
        return self
