"""A Mesa agent that can put questions to an LLM."""

import functools
import inspect
import json
import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self, TypeVar, cast

from llmabm.asking import Asking, logprobs_of
from llmabm.draws import pick
from llmabm.errors import InputError, UsageError
from llmabm.llm import parse
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    EmbedRequest,
)
from llmabm.model import LLMModel
from llmabm.questions import messages, options_request
from llmabm.thinking import must_be_awaited

T = TypeVar("T")

LONGEST_SCALE = 1001

_must_be_awaited = must_be_awaited("model")


class LLMAgent(Asking):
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
        reason: bool = False,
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
            reason: Have the LLM write its reasons first. The log keeps them, under the purpose with " reasons" added.
            purpose: A label for the log.

        Returns:
            One of ``options``.

        Raises:
            MissingAnswer: No sampled reply could be parsed.
        """
        request = options_request(self.persona, prompt, options, prefill, instruct)
        request = await self._after_reasons(request, purpose) if reason else request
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
        reason: bool = False,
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
            reason: Have the LLM write its reasons first, as for ``choose``.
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
        request = await self._after_reasons(request, purpose) if reason else request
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
        logprobs = logprobs_of(await self._ask(request, purpose))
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
