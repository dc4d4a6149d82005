"""What a model asks of an LLM and what it gets back. Requests and replies are frozen values."""

import functools
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias, TypeVar

from llmabm.errors import Adapted, InputError, LLMABMError, unusable
from llmabm.llm.concurrency import Concurrency
from llmabm.llm.keys import find_key

MIN_MASS = 0.1
"""The usual floor. Options that hold less of an LLM's probability are the tail of some other reply."""
UNWRITTEN = "unwritten"
"""The ``finish`` of a sampled decision on a back end that cannot write text."""
NO_LOGPROBS = "The server gave no log-probabilities, so decisions were sampled and parsed."
"""The note on ``Scores`` from a back end that gave none at all, and not just none for some option."""
REASONS_FIRST = "The model reasons before it answers, so its options could not be scored, and were sampled and parsed."
"""Likewise, where the only log-probabilities would be those of reasoning, or would follow from one sample of it."""
UNSETTLED = (
    "For some questions the server's likeliest tokens did not settle every option. Those were asked again with a "
    "letter for each option. Scales, and questions that letters did not settle, were sampled and parsed."
)
FILTERED = "The provider's content filter stopped some prompts or replies. Their answers are missing."


class Message(NamedTuple):
    """One turn of a prompt.

    Attributes:
        role: "system" for a persona, "user" or "assistant".
        content: Its text.
    """

    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class ScoreRequest:
    """How likely is each option as the reply?

    Attributes:
        messages: The prompt.
        options: The whole replies to score.
        prefill: What the reply has begun with, before the option.
    """

    messages: tuple[Message, ...]
    options: tuple[str, ...]
    prefill: str = ""


@dataclass(frozen=True, slots=True)
class TextRequest:
    """Write a reply.

    Attributes:
        messages: The prompt.
        seed: For sampling. It also keeps two agents from sharing one sample.
        temperature: For sampling.
        top_p: For sampling.
        max_tokens: The longest reply.
        prefill: What the reply begins with. It is not returned.
        stop: The reply ends before the first of these.
        schema: A JSON Schema, as text, that the reply should follow.
        options: What a sampled decision will be read as. They do not limit what the LLM may write.
    """

    messages: tuple[Message, ...]
    seed: int
    temperature: float = 1.0
    top_p: float = 1.0
    max_tokens: int = 200
    prefill: str = ""
    stop: tuple[str, ...] = ()
    schema: str | None = None
    options: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class EmbedRequest:
    """Give a text's embedding.

    Attributes:
        text: Any text.
    """

    text: str


@dataclass(frozen=True, slots=True)
class EntailRequest:
    """Does one text follow from another? The reply is ``Scores`` for the three ``options``.

    Attributes:
        premise: What is taken as true.
        hypothesis: What may follow from it, go against it, or do neither.
    """

    premise: str
    hypothesis: str
    options: ClassVar[tuple[str, ...]] = "entailment", "neutral", "contradiction"


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt:
    """What every reply says about the call that made it. ``Scores`` describes each field."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    computed_tokens: int = field(default=0, compare=False)
    cost: float | None = None
    fingerprint: str = ""
    upstream: str = ""
    retries: int = 0
    notes: tuple[str, ...] = ()
    raw: str = ""


@dataclass(frozen=True, slots=True)
class Scores(Receipt):
    """The reply to a ``ScoreRequest`` or an ``EntailRequest``.

    Attributes:
        logprobs: Each option's log-probability at temperature 1, in order. Empty if they could not all be scored.
            Scores that are known only up to a constant must be shifted so that their probabilities sum to 1.
        prompt_tokens: Tokens read. With 0, they are booked at their most.
        completion_tokens: Tokens written, with any hidden reasoning.
        computed_tokens: Tokens that a local LLM passed through its layers, less any prefix that it had kept.
        cost: Dollars, where the server says. The call is booked at this or at its price, whichever is more.
        fingerprint: What answered, where that can change under one name: a server's LLM and system fingerprint.
        upstream: The provider to which a router passed the call.
        retries: Failed attempts before this reply arrived. The session sets it.
        notes: Each way in which the call differed from the request, as a sentence for the report.
        raw: What else the back end said, such as a refusal or its reasoning. It is kept, and never parsed.
    """

    logprobs: tuple[float, ...]

    @property
    def mass(self) -> float:
        """The chance that the LLM, left free, would answer with one of the options."""
        return mass_of(tuple(self.logprobs))


@dataclass(frozen=True, slots=True)
class Text(Receipt):
    """The reply to a ``TextRequest``. It also takes the keywords that ``Scores`` has for tokens and notes.

    Attributes:
        text: What follows the prefill.
        finish: "stop", "length" (cut off), "refusal" or "garbled".
    """

    text: str
    finish: str = "stop"


@dataclass(frozen=True, slots=True)
class Embedding(Receipt):
    """The reply to an ``EmbedRequest``. It also takes the keywords that ``Scores`` has for tokens and notes.

    Attributes:
        vector: Finite numbers, as many for every text.
    """

    vector: tuple[float, ...]


class Unfinished(Adapted):
    """A call was answered and is to be paid for, but its request needs another."""

    def __init__(self, receipt: Receipt) -> None:
        super().__init__("This request takes another call.")
        self.receipt = receipt


Prompted: TypeAlias = ScoreRequest | TextRequest
Request: TypeAlias = Prompted | EmbedRequest | EntailRequest
Reply: TypeAlias = Scores | Text | Embedding
Keep: TypeAlias = Callable[[Mapping[Any, Reply]], None]
SomeReply = TypeVar("SomeReply", bound=Receipt)


class Backend:
    """An LLM. Subclass it, set ``name``, and override ``score``, ``generate`` or both.

    Each method takes a batch and returns one reply a request, in order. The session around it removes
    duplicates, stores replies, keeps the budget, and retries when a method raises ``TransientError``.
    """

    name: str = ""
    """How run folders refer to this back end. It defaults to the class's name."""
    fixed: bool = False
    """Whether ``identity()`` pins the LLM for good. Only then are replies shared between folders."""
    check_edits: bool = True
    """False says that edits to its code change no reply, so stored questions need not be put to it again."""
    scores: bool = True
    """False puts every decision in sampled mode: the reply is generated and parsed."""
    batch_size: int = 64
    concurrency: int = 1
    """The most batches in flight at once. Above 1, the methods are called from threads."""
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    retries: int = 5
    _may_charge = False
    """Whether it is a server, which is not asked for many runs until it has given one a usable answer."""
    _may_pass_its_bounds = False
    """Whether a reply can use more tokens than ``token_bound`` says, as a server's can by reasoning."""

    def __str__(self) -> str:
        return self.name or type(self).__name__

    def identity(self) -> dict[str, Any]:
        """Everything about the LLM that can change a reply, as JSON values. It is part of each call's key."""
        return {"name": str(self)}

    def score(self, requests: Sequence[ScoreRequest]) -> Sequence[Scores]:
        """Score options. If it is not overridden, decisions are generated and parsed.

        Args:
            requests: Up to ``batch_size`` of them.

        Returns:
            One reply a request, in order.

        Raises:
            TransientError: Another attempt may succeed.
        """
        return [Scores(()) for _ in requests]

    def generate(self, requests: Sequence[TextRequest]) -> Sequence[Text]:
        """Write text.

        Args:
            requests: Up to ``batch_size`` of them.

        Returns:
            One reply a request, in order.

        Raises:
            TransientError: Another attempt may succeed.
        """
        raise InputError(f"{self} cannot write text.")

    def embed(self, requests: Sequence[EmbedRequest]) -> Sequence[Embedding]:
        """Embed texts.

        Args:
            requests: Up to ``batch_size`` of them.

        Returns:
            One reply a request, in order.
        """
        raise InputError(f"{self} has no embeddings.")

    def entail(self, requests: Sequence[EntailRequest]) -> Sequence[Scores]:
        """Judge whether texts follow from others, as an entailment model does.

        Args:
            requests: Up to ``batch_size`` of them.

        Returns:
            One reply a request, in order.
        """
        raise InputError(f"{self} is not an entailment model. Name one as the checker, or set the checker to none.")

    def token_bound(self, request: Request) -> tuple[int, int]:
        """The most prompt and completion tokens that a request can use. No token is shorter than a byte."""
        template = 64 + 8 * len(request.messages) if isinstance(request, Prompted) else 64
        return template + len(prompt_text(request).encode(errors="replace")), completion_limit(request)

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        """What one call costs.

        Args:
            prompt_tokens: Tokens read.
            completion_tokens: Tokens written.

        Returns:
            Dollars, or None if that is not known.
        """
        return None

    @property
    def _markup(self) -> float:
        """The most that a call is known to cost, as a multiple of ``price``."""
        return 1

    @property
    def _room_to_reason(self) -> int:
        """The tokens that its options add to each reply's limit."""
        return 0

    def _llm_named_in(self, fingerprint: str) -> str:
        """The LLM that a reply's fingerprint says has answered, where another could be put in its place."""
        return ""

    def _check_temperatures(self, temperatures: Sequence[float]) -> None:
        """Raise if it is known ahead that it would not obey them."""

    def _identity_to_record(self, name: str) -> dict[str, Any]:
        """As a store holds it under ``name``, and so with no key in it."""
        try:
            text = json.dumps(self.identity())
        except LLMABMError as error:
            raise unusable(name, error) from error.__cause__
        if kind := find_key(text):
            raise unusable(name, InputError(f"The identity() of {name} holds {kind}. It is recorded: remove that."))
        return dict(json.loads(text))

    def _new_concurrency(self) -> Concurrency:
        return Concurrency(self.concurrency, self.concurrency)

    def _requests_a_call(self, kind: type) -> int:
        return self.batch_size

    def _call_once(self, requests: Sequence[Any], keep_early: Keep) -> Sequence[Reply]:
        """The replies to requests of one kind. Where one takes several calls, this may raise ``Unfinished``.

        Replies that are ready long before the rest can also be given to ``keep_early``, to be stored at once.
        """
        if isinstance(requests[0], ScoreRequest):
            return self.score(requests)
        if isinstance(requests[0], EntailRequest):
            return self.entail(requests)
        cannot_write = getattr(self.generate, "__func__", None) is Backend.generate
        if cannot_write and all(getattr(each, "options", ()) for each in requests):
            return [Text("", UNWRITTEN) for _ in requests]  # As a reply it is stored, so a replay learns it too.
        return self.generate(requests) if isinstance(requests[0], TextRequest) else self.embed(requests)

    def _runs_that_fit(self, requests_of_runs: Sequence[Iterable[Request]]) -> int:
        """How many of these runs, from the first, it can serve by turns and still keep their prompts' beginnings."""
        return len(requests_of_runs)

    def _as_recorded(self, identity: Mapping[str, Any]) -> Self:
        """This back end, with whatever it would choose for itself set as it was when a store was started."""
        return self


@functools.lru_cache(maxsize=4096)  # One stored reply serves many decisions: see benchmarks/warm.py.
def mass_of(logprobs: tuple[float, ...]) -> float:
    """It is at most 1, though a back end's scores may not be normalised."""
    return min(1.0, sum(math.exp(min(each, 0)) for each in logprobs))


def with_earlier_calls(reply: SomeReply, earlier: Sequence[Receipt]) -> SomeReply:
    """A reply whose tokens are those of all the calls that it took."""
    calls: list[Receipt] = [*earlier, reply]
    return replace(
        reply,
        prompt_tokens=sum(call.prompt_tokens for call in calls),
        completion_tokens=sum(call.completion_tokens for call in calls),
        cost=sum(call.cost or 0 for call in calls) or None,
    )


def prompt_text(request: Request) -> str:
    """All the text that a request sends."""
    if isinstance(request, EmbedRequest):
        return request.text
    if isinstance(request, EntailRequest):
        return f"{request.premise}\n{request.hypothesis}"
    schema = request.schema if isinstance(request, TextRequest) else None
    return "\n".join([*(message.content for message in request.messages), request.prefill, schema or ""])


def completion_limit(request: Request) -> int:
    return request.max_tokens if isinstance(request, TextRequest) else int(isinstance(request, ScoreRequest))
