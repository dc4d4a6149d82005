"""A back end as one session knows it, and a call to it. What a session learns is kept here, and not on the back end."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from llmabm.llm.protocol import (
    FILTERED,
    NO_LOGPROBS,
    REASONS_FIRST,
    Backend,
    Receipt,
    Reply,
    Request,
    ScoreRequest,
    Scores,
)
from llmabm.llm.store import Stored

USABLE = "scored", "low mass", "sampled", "ok"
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
    served_as: set[str] | None = None
    """The names under which a server has answered, once it is first asked."""
    upstreams: set[str] = field(default_factory=set)
    excess: tuple[int, int] = (0, 0)
    """The most by which a call's prompt and completion tokens have passed their bounds."""
    has_answered: bool = False
    """Whether a run of a sweep has had a new reply from it that it could use."""
    remembered: dict[Request, Stored] = field(default_factory=dict)

    @property
    def is_sampled(self) -> bool:
        return self.gives_scores is False or not self.backend.scores

    def can_answer(self, request: Request) -> bool:
        return not (isinstance(request, ScoreRequest) and self.is_sampled)

    def learn_mode(self, reply: Reply) -> None:
        if self.gives_scores is None and isinstance(reply, Scores) and FILTERED not in reply.notes:
            self.gives_scores = not {NO_LOGPROBS, REASONS_FIRST}.intersection(reply.notes)

    def with_excess(self, bound: tuple[int, int]) -> tuple[int, int]:
        """With what a server adds to each prompt, and twice the most that it has reasoned past a limit."""
        return bound[0] + self.excess[0], bound[1] + 2 * self.excess[1]

    def learn_excess(self, bound: tuple[int, int], used: Receipt, *, with_prompt: bool = True) -> None:
        """A stored reply may count its prompt for several calls."""
        prompt = used.prompt_tokens - bound[0] if with_prompt else 0
        self.excess = max(self.excess[0], prompt), max(self.excess[1], used.completion_tokens - bound[1])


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


@dataclass(eq=False)
class Wanted:
    """The ``calls`` for which one run lacks replies, by key. They are of one kind, and stand for more ``questions``."""

    source: Source
    calls: dict[str, Call]
    questions: int
    latest: Iterable[Request] = ()
    """The last request of each of the run's agents, with which its next is likely to begin."""
    error: Exception | None = None
    must_ask_alone: bool = False
    """Whether they were in a batch that failed, and it is not known whose request was the cause."""

    @property
    def requests(self) -> list[Request]:
        return [call.request for call in self.calls.values()]

    @property
    def kind(self) -> type:
        return type(next(iter(self.calls.values())).request)

    @property
    def is_settled(self) -> bool:
        return not self.calls or self.error is not None
