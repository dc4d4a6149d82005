"""``openai:MODEL[@URL]``: OpenAI's API, or any server that imitates it."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from llmabm.errors import Adapted, BackendError, InputError, TransientError
from llmabm.llm.protocol import (
    NO_LOGPROBS,
    Backend,
    Embedding,
    EmbedRequest,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
    prompt_text,
)
from llmabm.llm.server.connection import Connection, Refused
from llmabm.llm.server.dialect import Dialect
from llmabm.llm.server.logprobs import option_logprobs
from llmabm.parameters import Settings, label

OPENAI_URL = "https://api.openai.com/v1"
_OWN_FIELDS = {"model", "messages", "temperature", "top_p", "seed", "n", "stream", "logprobs", "top_logprobs"}
_OWN_FIELDS |= {"max_tokens", "max_completion_tokens"}


class ServerOptions(Settings):
    _noun: ClassVar[str] = "LLM option"

    mode: Literal["auto", "sampled"] = "auto"
    server: Literal["auto", "openai", "ollama", "llama.cpp", "vllm", "other"] = "auto"
    extra: dict[str, Any] = Field(default={})
    reasoning_tokens: int = Field(default=0, ge=0)
    concurrency: int = Field(default=8, ge=1, le=1000)
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    retries: int = Field(default=5, ge=0)
    timeout: float = Field(default=120, gt=0)
    key_variable: str = "OPENAI_API_KEY"
    price_in: float | None = Field(default=None, ge=0)
    price_out: float | None = Field(default=None, ge=0)

    @field_validator("extra", mode="before")
    @classmethod
    def _extra_from_json(cls, value: object) -> object:
        return json.loads(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _consistent(self) -> "ServerOptions":
        if (self.price_in is None) != (self.price_out is None):
            raise ValueError("Give both of the LLM options price_in and price_out, or neither")
        if taken := _OWN_FIELDS & self.extra.keys():
            raise ValueError(f"The LLM option extra cannot set {min(taken)}, which llmabm sets itself")
        if not (self.key_variable.isidentifier() and self.key_variable.isupper()):
            raise ValueError("The LLM option key_variable is the name of an environment variable, not a key")
        return self


class ServerLLM(Backend):
    """A model behind an OpenAI-compatible API. The key comes from the environment, and is never stored.

    Args:
        model: The server's name for it.
        base_url: Such as "http://localhost:8000/v1". By default, ``OPENAI_BASE_URL`` or else OpenAI's own.
        **options: Any of the following.

    Keyword Args:
        mode: "auto", or "sampled" to generate and parse each decision.
        server: "auto" (ask it), "openai", "ollama", "llama.cpp", "vllm" or "other".
        extra: More fields for each request, as a dictionary or JSON.
        reasoning_tokens: Added to each reply's limit, for models that think first. By default, 0.
        concurrency: Calls in flight. By default, 8.
        requests_per_minute: A limit, to which calls are spaced evenly.
        tokens_per_minute: Likewise, with each call's tokens at their upper bound.
        retries: Further attempts at a call. By default, 5.
        timeout: Seconds to wait for each. By default, 120.
        key_variable: The environment variable that holds the key. By default, ``OPENAI_API_KEY``.
        price_in: Dollars per million prompt tokens. By default, what genai-prices lists.
        price_out: Dollars per million completion tokens.

    Raises:
        InputError: An option or the URL is wrong.

    >>> str(ServerLLM("qwen3", "http://localhost:11434/v1", concurrency=2))
    'openai:qwen3@http://localhost:11434/v1'
    """

    batch_size = 1

    def __init__(self, model: str, base_url: str | None = None, /, **options: Any) -> None:
        self.model, self.options = model, ServerOptions.checked(options)
        self.url = _checked_url((os.environ.get("OPENAI_BASE_URL") or OPENAI_URL) if base_url is None else base_url)
        if not model:
            raise InputError("Name the server's model, as in openai:MODEL@BASE_URL.")
        changed = label(self.options, "mode", "server", "extra", "reasoning_tokens")
        self.name = f"openai:{model}{f'@{base_url}' if base_url else ''}{changed}"
        self.scores = self.options.mode == "auto"
        self.concurrency, self.retries = self.options.concurrency, self.options.retries
        self.requests_per_minute = self.options.requests_per_minute
        self.tokens_per_minute = self.options.tokens_per_minute

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_connection"}

    def identity(self) -> dict[str, Any]:
        settings = self.options.model_dump(include={"server", "extra", "reasoning_tokens"}, exclude_defaults=True)
        return {"model": self.model, "url": self.url, **settings}

    def score(self, requests: Sequence[ScoreRequest]) -> list[Scores]:
        return [self._score(request) for request in requests]

    def generate(self, requests: Sequence[TextRequest]) -> list[Text]:
        return [self._generate(request) for request in requests]

    def embed(self, requests: Sequence[EmbedRequest]) -> list[Embedding]:
        return [self._embed(request) for request in requests]

    def token_bound(self, request: Request) -> tuple[int, int]:
        prompt, completion = super().token_bound(request)
        if isinstance(request, TextRequest):
            completion += self.options.reasoning_tokens
        return prompt, completion

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        price_in, price_out = self.options.price_in, self.options.price_out
        if price_in is not None and price_out is not None:
            return (prompt_tokens * price_in + completion_tokens * price_out) / 1e6
        import genai_prices

        usage = genai_prices.Usage(input_tokens=prompt_tokens, output_tokens=completion_tokens)
        try:
            return float(genai_prices.calc_price(usage, self.model, provider_api_url=self.url).total_price)
        except LookupError:
            return None

    @property
    def kind(self) -> str:
        """Which program serves the model: "openai", "ollama", "llama.cpp", "vllm" or "other"."""
        return self._dialect.name

    def _score(self, request: ScoreRequest) -> Scores:
        try:
            reply, notes = self._post("/chat/completions", lambda: self._dialect.chat(request))
        except _NoLogprobs:
            return Scores((), notes=(NO_LOGPROBS,))
        with self._reading():
            choice = reply["choices"][0]
            first = ((choice.get("logprobs") or {}).get("content") or [{}])[0]
            top = [(str(entry["token"]), float(entry["logprob"])) for entry in first.get("top_logprobs") or []]
            receipt = self._receipt(request, reply, notes if top else [*notes, NO_LOGPROBS])
        logprobs = option_logprobs(top, request.options)
        return Scores(logprobs, raw="" if logprobs else json.dumps(top or choice), **receipt)

    def _generate(self, request: TextRequest) -> Text:
        reply, notes = self._post("/chat/completions", lambda: self._dialect.chat(request))
        with self._reading():
            choice = reply["choices"][0]
            message = choice["message"]
            content = message.get("content") or ""
            if isinstance(content, list):
                content = "".join(part["text"] for part in content if part.get("type") == "text")
            # llama.cpp repeats the prefill. A reply whose first word only begins like it, "It" for "I", is left whole.
            text = re.sub(rf"^{re.escape(request.prefill.rstrip(' '))}(?!(?<=\w)\w)", "", content)
            finish = "length" if choice.get("finish_reason") == "length" else "stop"
            if message.get("refusal") or choice.get("finish_reason") == "content_filter":
                finish = "refusal"
            for stop in request.stop:
                if stop in text and finish != "refusal":
                    text, finish = text.partition(stop)[0], "stop"
            rest = {name: value for name, value in message.items() if value and name not in ("role", "content")}
            return Text(text, finish, raw=json.dumps(rest) if rest else "", **self._receipt(request, reply, notes))

    def _embed(self, request: EmbedRequest) -> Embedding:
        body = {"input": [request.text], "encoding_format": "float"}
        reply, notes = self._post("/embeddings", lambda: self._dialect.adapted(body))
        with self._reading():
            vector = tuple(map(float, reply["data"][0]["embedding"]))
            return Embedding(vector, **self._receipt(request, reply, notes))

    def _post(
        self, path: str, build: Callable[[], tuple[dict[str, Any], list[str]]]
    ) -> tuple[dict[str, Any], list[str]]:
        body, notes = build()
        try:
            return self._connection.post(path, {"model": self.model, **body}), notes
        except Refused as refusal:
            blamed = self._dialect.blame(body, refusal.detail)
            if blamed and build()[0] != body:
                raise Adapted(str(refusal)) from None
            if blamed in ("logprobs", "top_logprobs"):
                raise _NoLogprobs from None
            why = f" The request's {blamed} cannot be left out without changing the experiment." if blamed else ""
            raise BackendError(f"{refusal}{why}") from None

    def _receipt(self, request: Request, reply: dict[str, Any], notes: list[str]) -> dict[str, Any]:
        usage = reply.get("usage") or {}
        prompt_tokens = int(usage.get("prompt_tokens") or 0)
        if prompt_tokens:
            notes = notes + self._check_whole(prompt_text(request), prompt_tokens)
        else:
            notes = [*notes, "The server reported no token counts, so each call was booked at its most."]
        names = [reply.get("model"), reply.get("system_fingerprint")]
        return {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": int(usage.get("completion_tokens") or 0) if prompt_tokens else 0,
            "fingerprint": " ".join(str(name) for name in names if name),
            "notes": tuple(notes),
        }

    def _check_whole(self, prompt: str, tokens: int) -> list[str]:
        """Stop where the server has plainly cut the prompt, and warn where it may have."""
        size = len(prompt.encode())
        least = max(len(prompt.split()), size // 8)
        cut = tokens < least / 2 and least - tokens > 200
        if self.kind == "ollama" and size > 1000 and (context := self._ollama_context()):
            # Ollama cuts to its context, or drops whole messages until the rest fits.
            cut = cut or tokens >= context or (size / 4 > context and tokens < size / 5)
        if cut:
            raise InputError(
                f"{self.url} read only {tokens} tokens of a prompt of {size} bytes, so the prompt was cut. "
                "Give the server a longer context, or shorten the prompt."
            )
        if tokens < least / 2:
            return ["The server counted far fewer prompt tokens than were sent, so prompts may have been cut."]
        return []

    def _ollama_context(self) -> int:
        loaded = self._connection.describe(f"{self.url.removesuffix('/v1')}/api/ps", "models")
        ours = [entry for entry in loaded if entry.get("name") in (self.model, f"{self.model}:latest")]
        return int(ours[0].get("context_length") or 0) if ours else 0

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError):
            raise TransientError(f"{self.url} sent a reply with no answer in it.", maybe_billed=True) from None

    @functools.cached_property
    def _connection(self) -> Connection:
        return Connection(self.name, self.url, self.options.key_variable, self.options.timeout)

    @functools.cached_property
    def _dialect(self) -> Dialect:
        kind = self._detect() if self.options.server == "auto" else self.options.server
        return Dialect(kind, self.options.extra, self.options.reasoning_tokens)

    def _detect(self) -> str:
        if self.url == OPENAI_URL:
            return "openai"
        models = self._connection.describe("/models", "data")
        owners = [model.get("owned_by") for model in models]
        for owner, kind in ("llamacpp", "llama.cpp"), ("vllm", "vllm"), ("library", "ollama"):
            if owner in owners:
                return kind
        return "other"


class _NoLogprobs(Exception):
    pass


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or any(character.isspace() for character in url):
        raise InputError("A server's URL must look like http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise InputError("A server's URL is recorded, so it may hold no user, key or query. Use OPENAI_API_KEY.")
    return url.rstrip("/")
