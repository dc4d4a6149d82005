"""Telling whether a model with no file, as in a notebook, has been edited."""

import dataclasses
import dis
import enum
import hashlib
import inspect
import re
import typing
from collections.abc import Iterator
from types import CodeType
from typing import Any

_WRAPPERS = "classmethod", "staticmethod", "method", "cached_property", "partial", "_lru_cache_wrapper"


def fingerprint(model: type) -> str:
    """A hash of the class, and of the classes, functions and plain values beside it that it uses, however indirectly.

    Line numbers play no part, so running a cell again, or in another kernel, changes nothing.
    """
    words = _Walk(model.__module__).words(model)
    return hashlib.sha256("\n".join(words).encode(errors="replace")).hexdigest()


class _Walk:
    def __init__(self, module: str) -> None:
        self._module, self._seen = module, dict[int, object]()

    def words(self, value: Any) -> Iterator[str]:
        if value is None or isinstance(value, str | bytes | int | float | range | enum.Enum):
            yield repr(value)
        elif id(value) not in self._seen:
            self._seen[id(value)] = value  # Held, so that no other object takes its id.
            yield type(value).__name__
            for part in self._parts(value):
                yield from self.words(part)

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, dict):
            return [part for pair in value.items() for part in pair]
        if isinstance(value, set | frozenset):
            return sorted("".join(_Walk(self._module).words(each)) for each in value)
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if typing.get_origin(value):
            return list(typing.get_args(value))
        if inspect.isclass(value):
            return self._of_class(value) if value.__module__ == self._module else [value.__qualname__]
        if inspect.isfunction(value):
            return self._of_function(value)
        if type(value).__name__ in _WRAPPERS:
            return [getattr(value, name, None) for name in ("__func__", "__wrapped__", "func", "args", "keywords")]
        if dataclasses.is_dataclass(value):
            return [getattr(value, field.name) for field in dataclasses.fields(value)]
        return [value.default, value.description, value.annotation, value.metadata] if _is_field(value) else []

    def _of_class(self, value: type) -> list[Any]:
        members = {
            name: member
            for name, member in vars(value).items()
            if inspect.isfunction(member) or not (name.startswith("__") or name == "_abc_impl")
        }
        return [value.__name__, value.__doc__, value.__bases__, members, getattr(value, "model_fields", None)]

    def _of_function(self, function: Any) -> list[Any]:
        names = function.__globals__
        if names.get("__name__") != self._module:  # It may be another module's decorator around one of ours.
            return [getattr(function, "__wrapped__", function.__qualname__)]
        in_hints = re.findall(r"\w+", " ".join(each for each in function.__annotations__.values() if type(each) is str))
        used = [names[name] for name in dict.fromkeys([*_globals_of(function.__code__), *in_hints]) if name in names]
        cells = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
        return [
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            function.__annotations__,
            used,
            cells,
        ]


def _globals_of(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_of(inner)


def _is_field(value: object) -> bool:
    return type(value).__name__ == "FieldInfo"


def _is_filled(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True
