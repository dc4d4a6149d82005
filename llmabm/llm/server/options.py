"""The LLM options of a server. ``ServerLLM`` describes each."""

import json
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from llmabm.llm.keys import refuse_keys
from llmabm.llm.server.providers import providers
from llmabm.parameters import Settings, check_size, from_json_or_text

IN_IDENTITY = "server", "extra", "think", "reasoning_tokens"
"""The options that can change what a server replies."""
_OWN_FIELDS = {"model", "messages", "temperature", "top_p", "seed", "n", "stream", "logprobs", "top_logprobs"}
_OWN_FIELDS |= {"max_tokens", "max_completion_tokens"}


class ServerOptions(Settings):
    _noun: ClassVar[str] = "LLM option"

    mode: Literal["auto", "sampled"] = "auto"
    server: str = "auto"
    extra: dict[str, Any] = Field(default={})
    think: bool = False
    reasoning_tokens: int = Field(default=0, ge=0)
    concurrency: int | None = Field(default=None, ge=1, le=1000)
    requests_per_minute: float | None = Field(default=None, ge=0.001)
    tokens_per_minute: float | None = Field(default=None, ge=1)
    retries: int = Field(default=5, ge=0)
    timeout: float = Field(default=120, gt=0, le=10**9)
    key_variable: str | None = None
    answers_as: str | None = None
    price_in: float | None = Field(default=None, ge=0)
    price_out: float | None = Field(default=None, ge=0)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        values = dict(values)
        if "extra" in values:
            values["extra"] = from_json_or_text("The LLM option extra", values["extra"])
        check_size("An LLM option", values)
        refuse_keys(values, cls._noun, "give that variable's name as the LLM option key_variable", for_llm=True)
        return super().checked(values)

    @property
    def lets_think(self) -> bool:
        """Whether the user has seen to the model's reasoning, so that it is not to be switched off."""
        return self.think or self.reasoning_tokens > 0 or bool(re.search("think|reason", json.dumps(self.extra)))

    @field_validator("server")
    @classmethod
    def _known(cls, value: str) -> str:
        if value != "auto" and value not in providers():
            raise ValueError(f"It should be auto, or one of {', '.join(providers())}")
        return value

    @model_validator(mode="after")
    def _consistent(self) -> "ServerOptions":
        if (self.price_in is None) != (self.price_out is None):
            raise ValueError("Give both of the LLM options price_in and price_out, or neither")
        if taken := _OWN_FIELDS & self.extra.keys():
            raise ValueError(f"The LLM option extra cannot set {min(taken)}, which llmabm sets itself")
        if self.key_variable is not None and not (self.key_variable.isidentifier() and self.key_variable.isupper()):
            raise ValueError("The LLM option key_variable is the name of an environment variable, not a key")
        return self
