"""A Mesa agent that can put questions to an LLM."""

import dataclasses
import functools
import inspect
import json
import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self, TypeVar, cast

from mesa.discrete_space import CellAgent

from llmabm.draws import pick, probabilities
from llmabm.errors import InputError, MissingAnswer, UsageError, unknown
from llmabm.llm import parse
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    EmbedRequest,
    Message,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
)
from llmabm.llm.source import Call
from llmabm.model import LLMModel
from llmabm.questions import messages, options_request
from llmabm.thinking import must_be_awaited

T = TypeVar("T")

ATTEMPTS = 3
LONGEST_SCALE = 1001

_must_be_awaited = must_be_awaited("model")


class LLMAgent(CellAgent):
    """An agent whose ``async`` methods ask an LLM. The model runs them with ``LLMModel.think``.

    The LLM sees the persona and the prompt: there is no hidden history.

    Args:
        model: The model that it joins.
        persona: The system message of each of its prompts.
        temperature: Its noise. Here and below, the default is the model's.
        top_p: Its draws keep the likeliest answers up to this mass.
        llm: A spec or a back end.

    Example::

        class Voter(LLMAgent):
            async def decide(self):
                self.vote = await self.choose("What should the town build?", ["park", "library"])
    """

    model: LLMModel

    def __init__(
        self,
        model: LLMModel,
        *,
        persona: str = "",
        temperature: float | None = None,
        top_p: float | None = None,
        llm: str | Backend | None = None,
    ) -> None:
        if not hasattr(model, "_await_check"):
            raise UsageError("An LLMAgent needs an LLMModel that has already called super().__init__(**kwargs).")
        super().__init__(model)
        self.persona = persona
        self.temperature = model.params.temperature if temperature is None else temperature
        self.top_p = model.params.top_p if top_p is None else top_p
        self.node: Hashable | None = None
        self._source = None if llm is None else model.session.source(llm)
        self._inbox: list[tuple[LLMAgent, str]] = []

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and inspect.iscoroutinefunction(member):
                setattr(cls, name, _must_be_awaited(member))

    @functools.cached_property
    def random(self) -> random.Random:
        """This agent's own stream of random numbers, so its draws do not depend on what other agents do."""
        return random.Random(f"{self.model.seed}/{self.unique_id}")

    @property
    def neighbors(self) -> list[Self]:
        """Whom this agent hears: on the model's network if it is on one, else in the cells around its own."""
        return list(self.ties)

    @property
    def ties(self) -> dict[Self, float]:
        """Each neighbour with the weight of its tie, which is 1 unless the network says otherwise."""
        if self.node is not None:
            return self.model._ties_at(self.node)
        if self.cell is not None:
            return cast(dict[Self, float], dict.fromkeys(self.cell.neighborhood.agents, 1))
        raise UsageError("This agent has no neighbours yet. Call `model.connect(graph)`, or set `agent.cell`.")

    def send(self, hearer: "LLMAgent", text: str) -> None:
        """Leave a message. During ``think``, it arrives when all agents have finished, so order plays no part.

        Args:
            hearer: Who will ``receive`` it.
            text: The message.
        """
        self.model._deliver(functools.partial(hearer._inbox.append, (self, text)))

    def receive(self) -> list[tuple["LLMAgent", str]]:
        """Every (sender, text) that has arrived since the last call."""
        messages = self._inbox.copy()
        self._inbox.clear()
        return messages

    def remove(self) -> None:
        self.model._at_node.pop(self.node, None)
        super().remove()  # type: ignore[no-untyped-call]

    @_must_be_awaited
    async def choose(
        self,
        prompt: str,
        options: Sequence[str],
        *,
        bias: Mapping[str, float] | None = None,
        prefill: str = "Answer:",
        instruct: bool = True,
        sampled: bool = False,
        purpose: str = "choose",
    ) -> str:
        """Draw an option from the LLM's own probabilities, at this agent's temperature and top-p.

        Args:
            prompt: The question.
            options: Distinct texts.
            bias: Added to the log-probabilities of the options that it names.
            prefill: What the reply is begun with.
            instruct: Whether a line that lists the options ends the prompt.
            sampled: Generate a reply and parse it, as is done anyway where the back end gives no probabilities.
            purpose: A label for the log.

        Returns:
            One of ``options``.

        Raises:
            MissingAnswer: No sampled reply could be parsed.
        """
        request = options_request(self.persona, prompt, options, prefill, instruct)
        return await self._decide(request, bias, sampled, parse.read_option, purpose)

    @_must_be_awaited
    async def rate(
        self,
        prompt: str,
        low: int,
        high: int,
        *,
        prefill: str = "Rating:",
        instruct: bool = True,
        persona: str | None = None,
        purpose: str = "rate",
    ) -> int:
        """Draw a point on a scale, as ``choose`` draws.

        Args:
            prompt: The question.
            low: The lowest point.
            high: The highest, at most 1,000 above it.
            prefill: What the reply is begun with.
            instruct: Whether a line that gives the scale ends the prompt.
            persona: In place of the agent's own, so that agents can share a call.
            purpose: A label for the log.

        Returns:
            A whole number from ``low`` to ``high``.
        """
        if not (isinstance(low, int) and isinstance(high, int) and 0 < high - low < LONGEST_SCALE):
            raise InputError(f"A scale runs upward over 2 to {LONGEST_SCALE} whole numbers, not {low} to {high}.")
        if instruct:
            prompt = f"{prompt}\nAnswer with one whole number from {low} to {high}."
        scale = [str(value) for value in range(low, high + 1)]
        request = options_request(self.persona if persona is None else persona, prompt, scale, prefill, False)
        return int(await self._decide(request, None, False, parse.read_rating, purpose))

    @_must_be_awaited
    async def score(
        self,
        prompt: str,
        options: Sequence[str],
        *,
        prefill: str = "Answer:",
        instruct: bool = True,
        persona: str | None = None,
        purpose: str = "score",
    ) -> dict[str, float] | None:
        """Ask how likely each option is, and draw nothing.

        Args:
            prompt: The question.
            options: Distinct texts.
            prefill: What the reply is begun with.
            instruct: Whether a line that lists the options ends the prompt.
            persona: In place of the agent's own, so that agents can share a call.
            purpose: A label for the log.

        Returns:
            Each option's log-probability at temperature 1, or None where the back end cannot give them all.
        """
        request = options_request(self.persona if persona is None else persona, prompt, options, prefill, instruct)
        logprobs = _logprobs(await self._ask(request, purpose))
        return dict(zip(request.options, logprobs, strict=True)) if logprobs else None

    def draw(self, scores: Mapping[T, float]) -> T:
        """Draw with chances softmax(score / temperature), cut to top-p. No LLM is asked.

        Args:
            scores: A log-probability, up to a constant, for each of any things.

        Returns:
            One of its keys.
        """
        return list(scores)[pick(tuple(scores.values()), self.temperature, self.top_p, self.random.random())]

    @_must_be_awaited
    async def say(
        self,
        prompt: str,
        *,
        max_tokens: int = 200,
        stop: str | Sequence[str] = (),
        allow_cut: bool = False,
        prefill: str = "",
        check: Callable[[str], object] = bool,
        purpose: str = "say",
    ) -> str:
        """Have the LLM write free text.

        Args:
            prompt: What it is to reply to.
            max_tokens: The longest reply.
            stop: The reply ends before the first of these.
            allow_cut: Whether a reply that runs into ``max_tokens`` counts.
            prefill: What the reply is begun with.
            check: A reply for which this gives a false value is asked for again.
            purpose: A label for the log.

        Returns:
            The text after ``prefill``.

        Raises:
            MissingAnswer: None of three attempts passed.
        """
        stops = (stop,) if isinstance(stop, str) else tuple(stop)
        if "" in stops:
            raise InputError("A stop text cannot be empty.")
        request = self._text_request(messages(self.persona, prompt), max_tokens, stop=stops, prefill=prefill)

        def read(reply: str) -> str | None:
            text = parse.without_thinking(reply)
            return text if text and check(text) else None

        return await self._write(request, read, purpose, allow_cut)

    @_must_be_awaited
    async def fill(
        self, prompt: str, schema: type[parse.Schema], *, max_tokens: int = 400, purpose: str = "fill"
    ) -> parse.Schema:
        """Have the LLM fill in a form.

        Args:
            prompt: What it is to reply to.
            schema: A pydantic model. Its JSON Schema ends the prompt, and guides back ends that allow it.
            max_tokens: The longest reply.
            purpose: A label for the log.

        Returns:
            An instance of ``schema``.

        Raises:
            MissingAnswer: None of three attempts was valid.
        """
        if not hasattr(schema, "model_json_schema"):
            raise InputError(f"fill() needs a pydantic model class, not {schema!r}.")
        shape = json.dumps(schema.model_json_schema(), ensure_ascii=False)
        prompt = f"{prompt}\nAnswer with one JSON object that follows this schema: {shape}"
        request = self._text_request(messages(self.persona, prompt), max_tokens, schema=shape)
        return await self._write(request, lambda text: parse.read_json(text, schema), purpose)

    @_must_be_awaited
    async def embed(self, text: str, *, llm: str | Backend | None = None, purpose: str = "embed") -> tuple[float, ...]:
        """Embed a text.

        Args:
            text: Any text.
            llm: The embedder. By default, the agent's own LLM.
            purpose: A label for the log.

        Returns:
            Its vector.
        """
        question = await self._ask(EmbedRequest(text), purpose, llm)
        question.outcome = "ok"
        return cast(Embedding, question.reply).vector

    async def _decide(
        self,
        request: ScoreRequest,
        bias: Mapping[str, float] | None,
        sampled: bool,
        read: Callable[[str, Sequence[str]], int | None],
        purpose: str,
    ) -> str:
        options = request.options
        for option in bias.keys() - options if bias else ():
            raise unknown("option in bias", option, options)
        if not sampled and (scores := _logprobs(await self._ask(request, purpose))):
            if bias:
                scores = tuple(score + bias.get(option, 0) for option, score in zip(options, scores, strict=True))
            return options[pick(scores, self.temperature, self.top_p, self.random.random())]
        if bias and any(bias.values()):
            raise InputError("A bias cannot be applied in sampled mode: it needs the options' log-probabilities.")
        room = 64 + max(map(len, options))
        text_request = self._text_request(request.messages, room, prefill=request.prefill, options=options)
        return options[await self._write(text_request, lambda text: read(text, options), purpose)]

    async def _write(
        self, request: TextRequest, read: Callable[[str], T | None], purpose: str, allow_cut: bool = False
    ) -> T:
        """Generate until ``read`` finds an answer, a few times at most."""
        for attempt in range(ATTEMPTS):
            question = await self._ask(dataclasses.replace(request, seed=request.seed + attempt), purpose)
            reply = cast(Text, question.reply)
            whole = reply.finish == "stop" or (allow_cut and reply.finish == "length")
            if whole and (answer := read(reply.text)) is not None:
                question.outcome = "sampled" if request.options else "ok"
                return answer
            question.outcome = "invalid"
        question.outcome = "missing"
        cut = f"was cut off at {request.max_tokens} tokens"
        how = {
            "length": cut if request.options else f"{cut} (see max_tokens and allow_cut)",
            "refusal": "was a refusal",
        }
        raise MissingAnswer(
            f"Agent {self.unique_id} had no usable answer to its {purpose!r} question in {ATTEMPTS} attempts. "
            f"The last reply {how.get(reply.finish, 'could not be read')}: {reply.text[:80]!r}."
        )

    def _ask(self, request: Request, purpose: str, llm: str | Backend | None = None) -> Call:
        """Await it, to have its reply filled in."""
        model = self.model
        if not model._thinking:
            raise UsageError('An agent can ask only inside `model.think(agents, "method")`, without asyncio.')
        source = (self._source or model._source) if llm is None else model.session.source(llm)
        return Call(source, request, model.current_step, self.unique_id, purpose)

    def _text_request(self, turns: tuple[Message, ...], max_tokens: int, **fields: Any) -> TextRequest:
        if max_tokens < 1:
            raise InputError(f"max_tokens must be at least 1, not {max_tokens}.")
        probabilities([0.0], self.temperature, self.top_p)  # Refuses a temperature or top-p out of range.
        # At temperature 0 a seed changes nothing, so equal requests share one reply.
        seed = self.random.getrandbits(62) if self.temperature else 0
        return TextRequest(turns, seed, float(self.temperature), float(self.top_p), max_tokens, **fields)


def _logprobs(question: Call) -> tuple[float, ...]:
    logprobs = cast(Scores, question.reply).logprobs
    question.outcome = "scored" if logprobs else "unscored"
    return logprobs
