"""Typed settings with defaults, and one-line errors for wrong ones."""

import os
import random
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from llmabm.errors import InputError, unknown


class Settings(BaseModel):
    """A frozen pydantic model that refuses unknown names, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())
    _noun: ClassVar[str] = "setting"

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Validate ``values``, raising an ``InputError`` that names the first wrong one."""
        fields = cls.model_fields
        for name, value in values.items():
            if name not in fields:
                raise unknown(cls._noun, name, fields)
            if isinstance(value, bool) and fields[name].annotation in (int, float):
                raise InputError(f"Bad {cls._noun} {name}={value}: input should be a number.")
        try:
            return cls.model_validate({name: _plain(value) for name, value in values.items()})
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").rstrip(".")
            if not first["loc"]:
                raise InputError(f"{reason}.") from None
            if first["type"] == "missing":
                raise InputError(f"The {cls._noun} {first['loc'][0]!r} has no default: give it a value.") from None
            reason = reason[:1].lower() + reason[1:]
            raise InputError(f"Bad {cls._noun} {first['loc'][0]}={first['input']!r}: {reason}.") from None

    @staticmethod
    def listed(value: object) -> object:
        """A validator that lets a list be given as text with commas."""
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value

    @staticmethod
    def refuse(problems: Mapping[str, object]) -> None:
        """For a validator: raise the first message whose value is true."""
        for problem, present in problems.items():
            if present:
                raise ValueError(problem)


def _plain(value: Any) -> Any:
    """NumPy's scalars and paths, as Python code tends to pass them, in the types that fields are declared with."""
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def label(settings: Settings, *names: str) -> str:
    """Those of the named settings that are not at their default, as " (a=1, b=2)"; or nothing."""
    changed = settings.model_dump(include=set(names), exclude_defaults=True)
    return f" ({', '.join(f'{name}={value}' for name, value in changed.items())})" if changed else ""


class Parameters(Settings):
    """The parameters that every model has. A model declares its own in a nested subclass named ``Params``.

    Example::

        class Referendum(LLMModel):
            class Params(Parameters):
                n: int = Field(12, ge=2, description="number of voters")
                steps: int = 5
    """

    _noun: ClassVar[str] = "parameter"

    seed: int | None = Field(default=None, ge=0, description="seed of every random draw")
    temperature: float = Field(default=1.0, ge=0, description="noise; 0 takes the likeliest answer")
    top_p: float = Field(default=1.0, gt=0, le=1, description="keep the likeliest answers up to this mass")


def one_seed(seed: int | None, rng: int | np.random.Generator | None) -> int:
    if isinstance(rng, np.random.Generator):
        rng = int(rng.integers(2**31))
    if rng is None:
        return random.SystemRandom().getrandbits(31) if seed is None else seed
    if not isinstance(rng, int | np.integer) or rng < 0 or seed not in (None, rng):
        raise InputError(f"Give one seed, as a whole number from 0 up, not seed={seed} and rng={rng!r}.")
    return int(rng)
