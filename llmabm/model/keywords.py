"""A constructor's keywords as fields of ``Params``, so that a command can set them and a manifest keep them."""

import functools
import inspect
import json
import typing
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import ConfigDict, Field, create_model

from llmabm.parameters import Parameters

LLMABM_ARGUMENTS = {"llm", "prompts", "session", "rng"}
NOT_PARAMETERS = {*LLMABM_ARGUMENTS, "seed", "scenario", "simulator"}
SAMPLING = {"temperature", "top_p"}
DERIVED = "derived from a constructor"
"""Marks such a field, in its metadata."""
_ANY_VALUE = Annotated[int | float | str | list[Any] | None, Field(union_mode="left_to_right")]


class Keyword(NamedTuple):
    argument: inspect.Parameter
    constructor: Callable[..., None]


def checked_params(params: Any, values: Mapping[str, Any], own: Mapping[str, Any]) -> Any:
    """A constructor that is called from Python may be given any object, so its own values are not checked."""
    if not (derived := derived_fields(params)) and not own:
        return params.checked(values)
    written, fixed = without_fields(params, derived).checked(values), frozenset(own.keys() - derived)
    return without_fields(params, fixed).model_construct(**dict(written) | dict(own))


def derived_fields(params: Any) -> frozenset[str]:
    return frozenset(name for name, field in params.model_fields.items() if DERIVED in field.metadata)


@functools.lru_cache(maxsize=256)
def without_fields(params: Any, names: frozenset[str]) -> Any:
    """A subclass that lacks these fields. ``checked_params`` can still give it their values, for a parent to read."""
    if not names:
        return params
    gone: dict[str, Any] = dict.fromkeys(sorted(names), ClassVar[Any])
    allowing = ConfigDict(extra="allow")
    return create_model("Params", __base__=params, __module__=params.__module__, __config__=allowing, **gone)


def field_for(keyword: Keyword) -> tuple[Any, Any] | None:
    """Its hint and default. None unless its values come back from a manifest as they went in."""
    name, default = keyword.argument.name, keyword.argument.default
    is_needed = default is inspect.Parameter.empty
    if name in NOT_PARAMETERS or name.startswith("_") or hasattr(Parameters, name):
        return None
    if name in SAMPLING:  # These are parameters already, and take only its default.
        return (float, Field(default, ge=0)) if isinstance(default, int | float) else None
    if not (is_needed or _is_plain_value(default)) or not _is_plain_hint(hint := _hint(keyword)):
        return None
    return Annotated[hint, DERIVED], ... if is_needed else default


def _hint(keyword: Keyword) -> Any:
    hint, default = keyword.argument.annotation, keyword.argument.default
    if hint is inspect.Parameter.empty:
        if default is inspect.Parameter.empty or default is None:
            return _ANY_VALUE
        return int | float if type(default) is int else type(default)
    try:
        if isinstance(hint, str):  # This one alone, since another may name what is imported only for type checkers.
            alone = SimpleNamespace(__annotations__={"it": hint})
            names = inspect.unwrap(keyword.constructor).__globals__
            hint = typing.get_type_hints(alone, names, include_extras=True)["it"]
        return hint | None if default is None else hint
    except (NameError, TypeError):
        return object


def _is_plain_value(value: object) -> bool:
    try:
        return type(value).__module__ == "builtins" and bool(json.loads(json.dumps(value)) == value)
    except (TypeError, ValueError):
        return False


def _is_plain_hint(hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Literal:
        return all(map(_is_plain_value, parts))
    if origin is Annotated:
        return _is_plain_hint(parts[0])
    if origin in (Union, UnionType):
        return all(map(_is_plain_hint, parts)) or (str in parts and set(parts) <= {str, Path, NoneType})
    if origin in (list, Sequence) or (origin in (dict, Mapping) and parts[:1] == (str,)):
        return all(map(_is_plain_hint, parts))
    return hint in (bool, int, float, str, list, dict, NoneType, Any)
