"""Hashes of a user's code that comments and line numbers do not change.

Equal hashes are evidence that nothing was edited. Unequal ones prove nothing, so callers then compare behaviour.
"""

import ast
import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import importlib.util
import inspect
import re
import sys
import sysconfig
import typing
from collections.abc import Iterator
from pathlib import Path, PurePath
from types import CodeType, ModuleType
from typing import Any

import numpy as np

PLAIN = str | bytes | int | float | range | enum.Enum | PurePath | None
_WRAPPERS = "classmethod", "staticmethod", "method", "cached_property", "_lru_cache_wrapper"
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def is_users_file(file: str | Path) -> bool:
    """Whether it is neither an installed package's nor Python's own."""
    path = Path(file)
    return not ({"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(_STANDARD_LIBRARY))


def is_users_module(name: str) -> bool:
    """A notebook's code counts, and llmabm's own does not, wherever it lies."""
    package = name.partition(".")[0]
    if file := getattr(sys.modules.get(name), "__file__", None):
        return package != "llmabm" and is_users_file(file)
    return package != "llmabm" and package not in sys.stdlib_module_names


def is_the_librarys(code: object) -> bool:
    """Whether it is one of llmabm's own classes or functions."""
    return (inspect.isclass(code) or inspect.isfunction(code)) and code.__module__.partition(".")[0] == "llmabm"


def source_digest(source: bytes) -> str:
    """The SHA-256 of a Python file without its comments and layout.

    >>> source_digest(b"RATE = 1") == source_digest(b"# Mine\\r\\nRATE=1  # per day") != source_digest(b"RATE = 2")
    True
    """
    with contextlib.suppress(SyntaxError, ValueError):
        source = ast.unparse(ast.parse(source)).encode(errors="replace")
    return hashlib.sha256(source).hexdigest()


def fingerprint(code: Any, *values: Any, with_data: bool = True) -> str:
    """A hash of a class or function, and of what it uses from the user's modules, however indirectly.

    Args:
        code: The class or function. Its own package counts as the user's, even if that is installed.
        *values: More to hash with it, such as an instance's attributes.
        with_data: Whether to include what lists, dictionaries and objects hold, which running the code may change.

    Returns:
        A hash that is the same in every process of one version of Python.
    """
    words = Walk(Walk.package_of(code), with_data).words
    return hashlib.sha256("\n".join(words((code, *values), {})).encode(errors="replace")).hexdigest()


@dataclasses.dataclass
class Walk:
    """Goes through everything that some code uses from the user's modules, and from ``own_package``."""

    own_package: str
    with_data: bool

    @staticmethod
    def package_of(code: Any) -> str:
        return (code.__module__ or "").partition(".")[0] if inspect.isclass(code) or inspect.isfunction(code) else ""

    def words(self, start: Any, seen: dict[int, object]) -> Iterator[str]:
        """``seen`` holds each object, so that no other takes its id."""
        waiting = [start]
        while waiting:
            if isinstance(value := waiting.pop(), (PLAIN, re.Pattern)):
                yield repr(value)
            elif isinstance(value, tuple) or id(value) not in seen:
                seen[id(value)] = value
                parts = self._parts(value, seen)
                yield f"{type(value).__name__} of {len(parts)}"
                waiting += reversed(parts)

    def _is_own(self, module: str | None) -> bool:
        return bool(module and (module.partition(".")[0] == self.own_package or is_users_module(module)))

    def _parts(self, value: Any, seen: dict[int, object]) -> list[Any]:
        if isinstance(value, tuple):
            return list(value)
        if isinstance(value, frozenset) or (isinstance(value, set) and self.with_data):
            return sorted("".join(self.words(each, dict(seen))) for each in value)
        if isinstance(value, CodeType):
            return list(_instructions(value))
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.partial):
            return [value.func, value.args, *value.keywords.items()]
        if typing.get_origin(value):
            return list(typing.get_args(value))
        if inspect.isclass(value):
            return self._of_class(value) if self._is_own(value.__module__) else [value.__qualname__]
        if inspect.isfunction(value):
            return self._of_function(value)
        if type(value).__name__ in _WRAPPERS:
            return [getattr(value, name, None) for name in ("__func__", "__self__", "__wrapped__", "func")]
        if type(value).__name__ == "FieldInfo":
            return [value.default, value.description, value.annotation, value.metadata]
        return [type(value), *(self._data(value) if self.with_data else ())]

    def _data(self, value: Any) -> list[Any]:
        if isinstance(value, list):
            return value
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, np.ndarray | np.generic):
            return [value.tolist()]
        if dataclasses.is_dataclass(value):
            return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
        attributes = getattr(value, "__dict__", {})
        if self._is_own(type(value).__module__):
            return list(attributes.items())
        return [name] if isinstance(name := attributes.get("name"), str) else []  # Such as a back end that it wraps.

    def _of_class(self, value: type) -> list[Any]:
        members = [
            (name, member)
            for name, member in sorted(vars(value).items())
            if inspect.isfunction(member) or not (name.startswith("__") or name == "_abc_impl")
        ]
        return [value.__name__, value.__bases__, *members, getattr(value, "model_fields", None)]

    def _of_function(self, function: Any) -> list[Any]:
        scope = function.__globals__
        if not self._is_own(scope.get("__name__")):  # It may be another module's decorator around one of the user's.
            return [getattr(function, "__wrapped__", function.__qualname__)]
        in_hints = re.findall(r"\w+", " ".join(each for each in function.__annotations__.values() if type(each) is str))
        used = [*_named(function.__code__, "LOAD_GLOBAL", "LOAD_NAME"), *in_hints]
        values = [scope[name] for name in dict.fromkeys(used) if name in scope] + captured(function)
        attributes = list(dict.fromkeys(_named(function.__code__, "LOAD_ATTR", "LOAD_METHOD")))
        modules: list[ModuleType] = []
        for value in values:  # The list grows by what the function takes from each of the user's modules.
            if inspect.ismodule(value) and self._is_own(value.__name__) and value not in modules:
                modules.append(value)
                values += [vars(value)[name] for name in attributes if name in vars(value)]
        imported = map(_digest_of_module, _named(function.__code__, "IMPORT_NAME"))
        return [function.__code__, *function.__annotations__.items(), *values, *imported]


def captured(function: Any) -> list[Any]:
    """The values that a function took from where it was defined: its defaults, and its closure."""
    cells = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # Its variable has no value yet.
            cells.append(cell.cell_contents)
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values(), *cells]


@functools.lru_cache(maxsize=1024)
def _instructions(code: CodeType) -> tuple[tuple[str, Any], ...]:
    return tuple((each.opname, each.argval) for each in dis.get_instructions(code))


def _named(code: CodeType, *operations: str) -> Iterator[str]:
    for operation, argument in _instructions(code):
        if operation in operations:
            yield argument
        elif isinstance(argument, CodeType):
            yield from _named(argument, *operations)


def _digest_of_module(name: str) -> str | None:
    """Of a user's module or package that a function imports when it is called. It is read, and not imported."""
    package = name.partition(".")[0]
    if not package or package == "llmabm":
        return None
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # A module that was made in memory.
        return None
    if not (spec and spec.has_location and spec.origin and is_users_file(spec.origin)):
        return None
    files = sorted(Path(spec.origin).parent.rglob("*.py")) if spec.submodule_search_locations else [Path(spec.origin)]
    return " ".join(source_digest(file.read_bytes()) for file in files)
