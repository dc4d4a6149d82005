"""Typed settings with defaults, and one-line errors for wrong ones."""

import contextlib
import json
import os
import random
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from llmabm.errors import InputError, unknown

DEEPEST = 64
LARGEST = 1e100  # Statistics square a number, and add up the squares.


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


def check_size(what: str, value: object, depth: int = 0) -> None:
    """Refuse a value that could not be stored as JSON, or computed with. ``what`` opens the message."""
    if isinstance(value, Mapping | list | tuple):
        if depth == DEEPEST:
            raise too_deep(what)
        for item in value.values() if isinstance(value, Mapping) else value:
            check_size(what, item, depth + 1)
    elif isinstance(value, int | float) and not abs(value) <= LARGEST:
        raise too_large(what)


def leaves(value: Any) -> Iterator[Any]:
    """What is left once all lists and dictionaries are opened, at any depth."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def too_deep(what: str) -> InputError:
    return InputError(f"{what} has lists or tables nested more than {DEEPEST} deep.")


def too_large(what: str) -> InputError:
    return InputError(f"{what} holds a number that is out of range. Give a finite number up to {LARGEST:g} in size.")


def from_json(what: str, text: str) -> Any:
    """Text that is no JSON raises ``json.JSONDecodeError``, and an outsize value an ``InputError``."""
    try:
        value = json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 1000 else float(digits))
    except RecursionError:
        raise too_deep(what) from None
    check_size(what, value)
    return value


def from_json_or_text(what: str, value: Any) -> Any:
    """The command line gives text, where 0.5 is meant as a number."""
    if isinstance(value, str):
        with contextlib.suppress(json.JSONDecodeError):
            return from_json(what, value)
    check_size(what, value)
    return value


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

    seed: int | None = Field(default=None, ge=0, description="The seed of every random draw.")
    temperature: float = Field(
        default=1.0, ge=0, description="How noisy choices are. At 0, agents take the likeliest answer."
    )
    top_p: float = Field(
        default=1.0, gt=0, le=1, description="Only the likeliest answers are kept, up to this total probability."
    )


def one_seed(seed: int | None, rng: int | np.random.Generator | None) -> int:
    if isinstance(rng, np.random.Generator):
        rng = int(rng.integers(2**31))
    if rng is None:
        return random.SystemRandom().getrandbits(31) if seed is None else seed
    if not isinstance(rng, int | np.integer) or rng < 0 or seed not in (None, rng):
        raise InputError(f"Give one seed, as a whole number from 0 up, not seed={seed} and rng={rng!r}.")
    return int(rng)
