"""Watching what a user's code keeps outside any model, in its modules, classes and closures, and putting that back."""

import contextlib
import functools
import inspect
import itertools
import operator
import os
import random
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import CellType, CodeType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from llmabm.user_code.fingerprints import PLAIN, Walk

_LARGEST_TABLE = 100_000
_LONGEST_SEARCHED = 1000
"""A longer list or dictionary is taken for data. It is watched, but what it holds is not."""
_CONTAINERS = list, dict, set, deque
_LOCK, _CACHED = type(threading.Lock()), type(functools.cache(len))
_GENERATORS = random.Random, np.random.RandomState, np.random.Generator
_WRITING = "commit", "writerow"
_APPENDING = {"a", "a+", "at", "ab"}


class Snapshot:
    """Of what some classes and functions can reach. The class ``skipped`` and its kin are left out."""

    def __init__(self, code: Iterable[Any], skipped: type) -> None:
        searches = [_Search(each, skipped) for each in code]
        self._holders = list({key: holder for each in searches for key, holder in each.holders.items()}.values())
        self._unwatchable = [each for search in searches for each in search.unwatchable]
        self.take_again()

    def take_again(self) -> None:
        """Of the same objects, as they are now."""
        self._surroundings, self._saved = _surroundings(), list(map(_saved, self._holders))

    def changed(self) -> str | None:
        """In words, something that has changed since. What cannot be watched counts as changed."""
        if self._unwatchable:
            return self._name_of(self._unwatchable[0])
        for name, value in _surroundings().items():
            if not _same([value], [self._surroundings[name]]):
                return name
        for holder, saved in zip(self._holders, self._saved, strict=True):
            if not saved.is_unchanged():
                return saved.name() or self._name_of(holder)
        return None

    def put_back(self) -> None:
        for saved in self._saved:
            if not saved.is_unchanged():
                saved.put_back()

    def _name_of(self, value: Any) -> str:
        if inspect.isfunction(value):
            return f"the file that {value.__qualname__} appends to"
        owners = (each for each in self._holders if isinstance(each, _Attributes))
        names = (owner.prefix + name for owner in owners for name, held in owner.now().items() if held is value)
        return next(names, f"a {type(value).__name__} outside the model")


class _Attributes(NamedTuple):
    """Those of a class, or else the dictionary of a module or an object."""

    owner: Any
    prefix: str = ""

    def now(self) -> dict[str, Any]:
        """Python's own names are left out, and so are modules, which an import binds only once."""
        names = self.owner if isinstance(self.owner, dict) else vars(self.owner)
        return {name: value for name, value in names.items() if name[:2] != "__" and type(value) is not type(sys)}

    def differing(self, saved: dict[str, Any]) -> list[str]:
        now = self.now()
        both = now.keys() & saved.keys()
        return [name for name in now | saved if not (name in both and _same([now[name]], [saved[name]]))]

    def put_back(self, saved: dict[str, Any]) -> None:
        owner = self.owner
        assign, delete = (dict.__setitem__, dict.__delitem__) if isinstance(owner, dict) else (setattr, delattr)
        for name in self.differing(saved):
            assign(owner, name, saved[name]) if name in saved else delete(owner, name)


class _Search(Walk):
    """Finds whatever can hold state among the things that the code uses."""

    def __init__(self, code: Any, skipped: type) -> None:
        super().__init__(Walk.package_of(code), with_data=True)
        self._skipped = skipped
        self.holders: dict[int, Any] = {}
        self.unwatchable: list[Any] = []
        """Iterators, among which are open files; databases and CSV writers; and functions that append to a file."""
        deque(self.words(code, {}), maxlen=0)

    def _parts(self, value: Any, seen: dict[int, object]) -> list[Any]:
        if issubclass(value if inspect.isclass(value) else type(value), self._skipped):
            return []
        if attributes := self._attributes_of(value):
            self.holders[id(attributes.owner)] = attributes
            if inspect.isfunction(value):
                self.holders |= {id(cell): cell for cell in value.__closure__ or ()}
                self.unwatchable += [value] if _appends_to_a_file(value.__code__) else []
        if isinstance(value, Iterator) or (not attributes and any(hasattr(type(value), name) for name in _WRITING)):
            self.unwatchable.append(value)
        elif isinstance(value, np.ndarray | pd.DataFrame):
            self.holders |= {id(value): value} if value.size <= _LARGEST_TABLE else {}
            return []
        elif inspect.ismodule(value) and value.__name__ == "torch":
            self.holders[id(value)] = value.default_generator
        elif self._holds_state(value):
            self.holders[id(value)] = value
        if isinstance(value, (*_CONTAINERS, tuple)) and len(value) > _LONGEST_SEARCHED:
            return []
        return list(vars(value).values()) if isinstance(value, SimpleNamespace) else super()._parts(value, seen)

    def _holds_state(self, value: Any) -> bool:
        if isinstance(value, _CACHED):
            return self._is_own(value.__module__)
        return isinstance(value, (*_CONTAINERS, *_GENERATORS, _LOCK)) and not isinstance(value, random.SystemRandom)

    def _attributes_of(self, value: Any) -> _Attributes | None:
        if inspect.isfunction(value):
            return _Attributes(value.__globals__) if self._is_own(value.__globals__.get("__name__")) else None
        if inspect.isclass(value):
            return _Attributes(value, f"{value.__name__}.") if self._is_own(value.__module__) else None
        if inspect.ismodule(value):
            return _Attributes(vars(value)) if self._is_own(value.__name__) else None
        is_own = self._is_own(type(value).__module__) or isinstance(value, SimpleNamespace)
        has_attributes = is_own and isinstance(getattr(value, "__dict__", None), dict)
        return _Attributes(vars(value), f"a {type(value).__name__}'s ") if has_attributes else None


class _Saved(NamedTuple):
    is_unchanged: Callable[[], bool]
    put_back: Callable[[], object] = lambda: None
    name: Callable[[], str] = str


def _saved(holder: Any) -> _Saved:
    saved: Any
    if isinstance(holder, _Attributes):
        flat = _contents(saved := holder.now())
        return _Saved(
            lambda: _same(_contents(holder.now()), flat) or not holder.differing(saved),
            lambda: holder.put_back(saved),
            lambda: holder.prefix + holder.differing(saved)[0],
        )
    if isinstance(holder, set):
        saved = set(holder)
        return _Saved(lambda: holder == saved, lambda: holder.symmetric_difference_update(holder ^ saved))
    if isinstance(holder, (*_CONTAINERS, CellType)):
        saved = _contents(holder)
        return _Saved(lambda: _same(_contents(holder), saved), lambda: _refill(holder, saved))
    if isinstance(holder, np.ndarray):
        saved = holder.copy()
        return _Saved(lambda: holder.tobytes() == saved.tobytes(), lambda: np.copyto(holder, saved))
    if isinstance(holder, pd.DataFrame):
        saved = holder.copy()
        return _Saved(lambda: holder.equals(saved), lambda: vars(pd.DataFrame)["__init__"](holder, saved.copy()))
    if isinstance(holder, _GENERATORS):
        read, write = _state_of(holder)
        saved = read()
        return _Saved(lambda: _as_lists(read()) == _as_lists(saved), lambda: write(saved))
    if hasattr(holder, "manual_seed"):  # torch's.
        saved = holder.get_state()
        return _Saved(lambda: holder.get_state().equal(saved), lambda: holder.set_state(saved))
    if isinstance(holder, _LOCK):  # A run that is dropped gives it back.
        saved = holder.locked()
        return _Saved(lambda: holder.locked() == saved)
    saved = holder.cache_info().misses  # Of a cache, only an empty one can be had back.
    return _Saved(lambda: holder.cache_info().misses == saved, lambda: saved or holder.cache_clear())


def _surroundings() -> dict[str, Any]:
    """What a ``with`` block may change for the whole process. Leaving the block puts it back."""
    return {
        "sys.stdout": sys.stdout,
        "sys.stderr": sys.stderr,
        "the working directory": os.getcwd(),  # noqa: PTH109
        "the filters on warnings": warnings.filters,
    }


def _same(one: list[Any], other: list[Any]) -> bool:
    """The very same objects, or equal numbers and texts."""
    if len(one) != len(other):
        return False
    differing = itertools.compress(zip(one, other, strict=True), map(operator.is_not, one, other))
    return all(isinstance(a, PLAIN) and type(a) is type(b) and a == b for a, b in differing)


def _contents(holder: Any) -> list[Any]:
    """A dictionary's are its keys and values by turns."""
    if isinstance(holder, CellType):
        with contextlib.suppress(ValueError):  # Its variable has no value yet.
            return [holder.cell_contents]
        return []
    return list(itertools.chain.from_iterable(holder.items()) if isinstance(holder, dict) else holder)


def _refill(holder: Any, contents: list[Any]) -> None:
    if isinstance(holder, CellType):
        holder.cell_contents = next(iter(contents), None)
        return
    holder.clear()
    if isinstance(holder, dict):
        holder.update(dict(zip(contents[::2], contents[1::2], strict=True)))
    else:
        holder.extend(contents)


def _state_of(generator: Any) -> tuple[Callable[[], Any], Callable[[Any], None]]:
    """How to read it, and how to set it."""
    if isinstance(generator, random.Random):
        return generator.getstate, generator.setstate
    if isinstance(generator, np.random.RandomState):
        return functools.partial(generator.get_state, legacy=False), generator.set_state
    bits = generator.bit_generator
    return lambda: bits.state, functools.partial(setattr, bits, "state")


def _as_lists(state: Any) -> Any:
    if isinstance(state, dict):
        return list(map(_as_lists, state.values()))
    return state.tolist() if isinstance(state, np.ndarray) else state


def _appends_to_a_file(code: CodeType) -> bool:
    if not {"open", "to_csv"}.isdisjoint(code.co_names) and not _APPENDING.isdisjoint(code.co_consts):
        return True
    return any(_appends_to_a_file(each) for each in code.co_consts if isinstance(each, CodeType))
