"""An LLM behind OpenAI's chat API, as any provider serves it."""

import copy
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self, cast

from llmabm.errors import Adapted, InputError
from llmabm.llm.concurrency import Concurrency
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    EmbedRequest,
    EntailRequest,
    Keep,
    Receipt,
    Reply,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
    Unfinished,
    with_earlier_calls,
)
from llmabm.llm.server import providers
from llmabm.llm.server.completion import Usage
from llmabm.llm.server.connection import OPENAI_KEY, Connection, Key
from llmabm.llm.server.dialect import ROOM_TO_REASON, SAFE_LIMIT, Dialect
from llmabm.llm.server.exchange import Exchange
from llmabm.llm.server.options import IN_IDENTITY, ServerOptions
from llmabm.llm.server.scoring import Scorer
from llmabm.llm.server.served_names import NameCheck
from llmabm.llm.server.writing import Writer
from llmabm.parameters import label

_FIRST_IN_FLIGHT, _MOST_IN_FLIGHT = 8, 128  # Each takes a socket, and macOS allows a process 256 files.
_CACHE_WRITE = 1.25
"""What a prompt token that is written to a provider's cache costs, as a multiple of the usual price."""


class _Parts(NamedTuple):
    exchange: Exchange
    scorer: Scorer
    writer: Writer


class ServerLLM(Backend):
    """An LLM behind an OpenAI-compatible API. The key comes from the environment, and is never stored.

    Args:
        model: The server's name for it.
        base_url: Such as "http://localhost:8000/v1". By default, ``OPENAI_BASE_URL`` or else OpenAI's own.
        provider: A name such as "anthropic", whose address and key variable are then the defaults.
        **options: Any of the following.

    Keyword Args:
        mode: "auto", or "sampled" to generate and parse each decision.
        server: Which provider's ways the server has: "auto" (by its URL, or else ask it), a provider, or "other".
        extra: More fields for each request, as a dictionary or JSON.
        think: Have the LLM reason before each reply. Decisions are then sampled, and the log keeps the reasoning.
        reasoning_tokens: Added to each reply's limit. Above 0, reasoning is not switched off. By default, an LLM
            that reasons all the same gets 2,048.
        concurrency: The most calls in flight. By default it starts at 8, and grows to 128 while the server keeps up.
        requests_per_minute: A limit, to which calls are spaced evenly.
        tokens_per_minute: Likewise, with each call's tokens at their upper bound.
        retries: Further attempts at a call. By default, 5.
        timeout: Seconds to wait for each. By default, 120.
        key_variable: The environment variable that holds the key. By default, the provider's. ``OPENAI_API_KEY`` goes
            only to OpenAI and to ``OPENAI_BASE_URL``, unless this names it.
        answers_as: The name that the server's replies give, where that is unlike ``model``. Any other stops the run.
        price_in: Dollars per million prompt tokens. By default, what genai-prices lists.
        price_out: Dollars per million completion tokens.

    Raises:
        InputError: An option, the provider or the URL is wrong.

    >>> str(ServerLLM("qwen3", "http://localhost:11434/v1", concurrency=2))
    'openai:qwen3@http://localhost:11434/v1'
    >>> str(ServerLLM("qwen3", None, "ollama", think=True))
    'ollama:qwen3 (think=True)'
    """

    batch_size = 1
    _may_charge = _may_pass_its_bounds = True
    _may_have_a_key = True
    _unlisted: frozenset[str] = frozenset()
    """The models for which no price was found."""
    _rivals: tuple[str, ...] = ()
    """The other models that a run asks of this server."""

    def __init__(self, model: str, base_url: str | None = None, provider: str = "openai", /, **options: Any) -> None:
        self.model, self.options = model, ServerOptions.checked(options)
        self._named = None if provider == "openai" else providers.named(provider)
        if self._named:
            self.url = providers.url_of(self._named, base_url)
        else:
            self.url = providers.checked_url(providers.default_url() if base_url is None else base_url)
        if not model:
            raise InputError(f"Name the server's LLM, as in {provider}:MODEL@BASE_URL.")
        self._hosted = providers.at_address(self.url)
        told = None if self.options.server == "auto" else providers.named(self.options.server)
        self._provider = told or self._named or self._hosted
        self._is_default_host = not self._named and providers.same_host(self.url, providers.default_url())
        # Settled here, since a worker's environment may name other addresses.
        self._is_openais = not self._named and providers.is_home(providers.named("openai"), self.url)
        self._is_at_home = self._hosted is not None and providers.is_home(self._hosted, self.url)

        changed = label(self.options, "mode", *IN_IDENTITY)
        self.name = f"{provider}:{model}{f'@{base_url}' if base_url else ''}{changed}"
        has_logprobs = self._provider is None or self._provider.logprobs
        self.scores = self.options.mode == "auto" and has_logprobs and not self.options.think
        self.concurrency, self.retries = self.options.concurrency or _MOST_IN_FLIGHT, self.options.retries
        self.requests_per_minute = self.options.requests_per_minute
        self.tokens_per_minute = self.options.tokens_per_minute

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_connection", "_parts")}

    def identity(self) -> dict[str, Any]:
        changed = self.options.model_dump(include=set(IN_IDENTITY), exclude_defaults=True)
        return {"model": self.model, "url": self.url, **changed}

    def score(self, requests: Sequence[ScoreRequest]) -> list[Scores]:
        return [cast(Scores, self._to_the_end(request)) for request in requests]

    def generate(self, requests: Sequence[TextRequest]) -> list[Text]:
        return [cast(Text, self._to_the_end(request)) for request in requests]

    def embed(self, requests: Sequence[EmbedRequest]) -> list[Embedding]:
        return [cast(Embedding, self._to_the_end(request)) for request in requests]

    def token_bound(self, request: Request) -> tuple[int, int]:
        prompt, _ = super().token_bound(request)
        if not isinstance(request, TextRequest):
            return prompt, SAFE_LIMIT if isinstance(request, ScoreRequest) else 0
        if "_parts" not in vars(self):  # Nothing has been learnt of the server, and a bound must not contact it.
            return prompt, max(request.max_tokens + self._room_to_reason, SAFE_LIMIT)
        exchange, _, writer = self._parts
        return prompt, max(map(exchange.dialect.text_limit, [request, writer.probe or request]))

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        price_in, price_out = self.options.price_in, self.options.price_out
        if price_in is not None and price_out is not None:
            return (prompt_tokens * price_in + completion_tokens * price_out) / 1e6
        return self._listed_price(self.model, prompt_tokens, completion_tokens)

    @property
    def kind(self) -> str:
        """Which provider's ways the server has, or "other"."""
        return self._parts.exchange.dialect.provider.name

    @property
    def _room_to_reason(self) -> int:
        return self.options.reasoning_tokens or (ROOM_TO_REASON if self.options.think else 0)

    @property
    def _markup(self) -> float:
        usual, written = (self._listed_price(self.model, 1000, 0, cache_write_tokens=count) for count in (0, 1000))
        return _CACHE_WRITE if usual != written else 1

    def _listed_price(self, model: str, prompt_tokens: int, completion_tokens: int, **counts: int) -> float | None:
        import genai_prices

        if model in self._unlisted:
            return None
        usage = genai_prices.Usage(input_tokens=prompt_tokens, output_tokens=completion_tokens, **counts)
        try:
            if self._named and self._named.prices:
                return float(genai_prices.calc_price(usage, model, provider_id=self._named.prices).total_price)
            return float(genai_prices.calc_price(usage, model, provider_api_url=self.url).total_price)
        except LookupError:
            self._unlisted = self._unlisted | {model}
            return None

    def _cost(self, served: str, usage: Usage) -> float | None:
        """What a call cost where ``price`` cannot tell: it wrote to the cache, or a deployment's model answered."""
        price: Callable[[int, int], float | None] = self.price
        if self._provider and self._provider.has_deployments and self.options.price_in is None:
            price = functools.partial(self._listed_price, served)
        elif not usage.cache_writes:
            return None
        if not usage.prompt or (usual := price(usage.prompt, usage.completion)) is None:
            return None
        return usual + (_CACHE_WRITE - 1) * (price(usage.prompt, 0) or 0) * usage.cache_writes / usage.prompt

    def _new_concurrency(self) -> Concurrency:
        if self.options.concurrency or self.concurrency != _MOST_IN_FLIGHT:
            return super()._new_concurrency()
        return Concurrency(_FIRST_IN_FLIGHT, _MOST_IN_FLIGHT, self.options.timeout)

    def _runs_that_fit(self, requests_of_runs: Sequence[Iterable[Request]]) -> int:
        """Unless it is set up otherwise, Ollama works on one prompt at a time, and keeps only the last."""
        return 1 if self.kind == "ollama" and not self.options.concurrency else len(requests_of_runs)

    def _call_once(self, requests: Sequence[Any], keep_early: Keep) -> Sequence[Reply]:
        """A session books each call by itself, so that its caps hold. A subclass's own methods come first."""
        methods = "score", "generate", "embed"
        if len(requests) > 1 or any(getattr(type(self), name) is not getattr(ServerLLM, name) for name in methods):
            return super()._call_once(requests, keep_early)
        return [self._one_call(requests[0])]

    def _to_the_end(self, request: Request) -> Reply:
        earlier: list[Receipt] = []
        while True:
            try:
                return with_earlier_calls(self._one_call(request), earlier)
            except Adapted as again:
                earlier += [again.receipt] if isinstance(again, Unfinished) else []

    def _one_call(self, request: Request) -> Reply:
        if isinstance(request, EntailRequest):
            return self.entail([request])[0]
        if isinstance(request, TextRequest):
            self._check_cap_on_temperature(request.temperature)
            return self._parts.writer.write(request)
        parts = self._parts
        return parts.scorer.score(request) if isinstance(request, ScoreRequest) else parts.exchange.embed(request)

    def _llm_named_in(self, fingerprint: str) -> str:
        """What follows the name says which machine answered, and varies from call to call."""
        return "" if fingerprint.startswith("fp_") else fingerprint.partition(" ")[0]

    def _check_temperatures(self, temperatures: Sequence[float]) -> None:
        thinks = self.options.think or self.options.reasoning_tokens
        is_ignored = providers.ignores_temperature(self.model) or (
            thinks and providers.ignores_temperature_while_thinking(self._provider, self.model)
        )
        if is_ignored and set(temperatures) != {1}:
            raise InputError(f"{self} ignores the temperature. Set temperature=1, or use another LLM.")
        if not self.scores:
            self._check_cap_on_temperature(max(temperatures))

    def _check_cap_on_temperature(self, temperature: float) -> None:
        most = providers.most_temperature(self._provider, self.model)
        if most is not None and temperature > most:
            raise InputError(
                f"{self} caps the temperature at {most:g} without saying so, and gives no log-probabilities from "
                f"which llmabm could draw at {temperature:g}. Use a temperature up to {most:g}, or another LLM."
            )

    def _is_at_its_usual_address(self) -> bool:
        """Whether the user's own environment, or the provider's row, says that it is here."""
        if not self._named:
            return self._is_default_host
        usual = os.environ.get(self._named.url_variable) or self._named.url
        return bool(usual) and providers.same_host(self.url, providers.url_of(self._named, None))

    def _without_a_key(self) -> Self:
        keyless = copy.copy(self)
        keyless._may_have_a_key = False
        return keyless

    def _key(self) -> Key:
        if not self._may_have_a_key:
            return Key("", False, "A server that a folder names gets one only if you name it as --llm.", False)
        variable = self.options.key_variable or self._usual_key_variable()
        advice = f"Put it in the environment variable {variable}."
        if not variable:
            advice = f"{OPENAI_KEY} goes only to OpenAI's https address and to OPENAI_BASE_URL. {providers.KEY_ADVICE}"
        return Key(variable, self._hosted is not None, advice, self._is_openais or variable == OPENAI_KEY)

    def _usual_key_variable(self) -> str:
        """A provider's address gets that provider's key, whatever prefix the spec has."""
        owner = (self._hosted if self._is_at_home else None) if self._hosted else self._named
        own = owner.key_variable if owner and owner.key_variable != OPENAI_KEY else ""
        return OPENAI_KEY if self._is_openais and (os.environ.get(OPENAI_KEY) or not own) else own

    @functools.cached_property
    def _connection(self) -> Connection:
        return Connection(self.name, self.url, self._key(), self.options.timeout)

    @functools.cached_property
    def _parts(self) -> _Parts:
        listed = functools.cache(functools.partial(self._connection.describe, "/models", "data"))
        provider = self._provider or providers.of_models(listed(), self.model)
        names = NameCheck(self.model, self.options.answers_as, self._rivals, provider, listed)
        exchange = Exchange(self.model, self._connection, Dialect(provider, self.options), names, self._cost)
        return _Parts(exchange, Scorer(exchange), Writer(exchange))
