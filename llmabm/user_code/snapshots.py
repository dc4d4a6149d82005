"""Saving and putting back what a user's code keeps outside any model: in its modules, classes and closures."""

import ast
import contextlib
import functools
import inspect
import itertools
import operator
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import CellType, SimpleNamespace
from typing import Any

import numpy as np

from llmabm.user_code.fingerprints import Walk

Undo = Callable[[], object]
_LARGEST_ARRAY = 1_000_000
_LONGEST_SEARCHED = 1000
"""A longer list or dictionary is taken for data. It is saved, but what it holds is not."""
_CONTAINERS = list, dict, set, deque
_GENERATORS = random.Random, np.random.RandomState, np.random.Generator


class Snapshot:
    """What some classes and functions can reach, as it is now. The class ``skipped`` and its kin are left alone."""

    def __init__(self, code: Iterable[Any], skipped: type) -> None:
        holders: dict[int, Any] = {}
        for each in code:
            holders |= _Holders(each, skipped).found
        self._holders = list(holders.values())
        self._as_taken = list(map(_saved, self._holders))

    def put_back(self) -> None:
        for undo in self._as_taken:
            undo()

    @contextlib.contextmanager
    def for_a_while(self) -> Iterator[None]:
        """Put it back for the length of the block, and then return to the present."""
        present = list(map(_saved, self._holders))
        self.put_back()
        try:
            yield
        finally:
            for undo in present:
                undo()


class _Attributes:
    """Those of a class, or else the dictionary of a module or an object."""

    def __init__(self, owner: type | dict[str, Any]) -> None:
        self._owner = owner

    def saved(self) -> Undo:
        values = self._now()
        counts = {name: repr(value) for name, value in values.items() if isinstance(value, itertools.count)}
        return functools.partial(self._put_back, values, counts)

    def _now(self) -> dict[str, Any]:
        """Python's own names are left out, and so are modules, which an import binds only once."""
        names = self._owner if isinstance(self._owner, dict) else vars(self._owner)
        return {name: value for name, value in names.items() if name[:2] != "__" and not inspect.ismodule(value)}

    def _put_back(self, values: dict[str, Any], counts: dict[str, str]) -> None:
        owner: Any = self._owner
        assign, delete = (dict.__setitem__, dict.__delitem__) if isinstance(owner, dict) else (setattr, delattr)
        for name, as_it_was in counts.items():
            if repr(values[name]) != as_it_was:  # A count cannot be set, so a new one takes its place.
                values[name] = itertools.count(*ast.literal_eval(as_it_was.removeprefix("count")[:-1] + ",)"))
        now = self._now()
        for name in now.keys() - values.keys():
            delete(owner, name)
        for name, value in values.items():
            if name not in now or now[name] is not value:
                assign(owner, name, value)


class _Holders(Walk):
    """Finds whatever can hold state among the things that the code uses."""

    def __init__(self, code: Any, skipped: type) -> None:
        super().__init__(Walk.package_of(code), with_data=True)
        self._skipped = skipped
        self.found: dict[int, Any] = {}
        deque(self.words(code, {}), maxlen=0)

    def _parts(self, value: Any, seen: dict[int, object]) -> list[Any]:
        if issubclass(value if inspect.isclass(value) else type(value), self._skipped):
            return []
        if (owner := self._owner_of_attributes(value)) is not None:
            self.found[id(owner)] = _Attributes(owner)
            self.found |= {id(cell): cell for cell in value.__closure__ or ()} if inspect.isfunction(value) else {}
        if isinstance(value, np.ndarray):
            self.found |= {id(value): value} if value.size <= _LARGEST_ARRAY and value.flags.writeable else {}
            return []
        if isinstance(value, (*_CONTAINERS, *_GENERATORS)) and not isinstance(value, random.SystemRandom):
            self.found[id(value)] = value
        if isinstance(value, (*_CONTAINERS, tuple)) and len(value) > _LONGEST_SEARCHED:
            return []
        return list(vars(value).values()) if isinstance(value, SimpleNamespace) else super()._parts(value, seen)

    def _owner_of_attributes(self, value: Any) -> type | dict[str, Any] | None:
        if inspect.isfunction(value):
            return value.__globals__ if self._is_own(value.__globals__.get("__name__")) else None
        if inspect.isclass(value):
            return value if self._is_own(value.__module__) else None
        module = value.__name__ if inspect.ismodule(value) else type(value).__module__
        return getattr(value, "__dict__", None) if self._is_own(module) or isinstance(value, SimpleNamespace) else None


def _saved(holder: Any) -> Undo:
    match holder:
        case _Attributes():
            return holder.saved()
        case CellType():
            with contextlib.suppress(ValueError):  # Its variable has no value yet.
                return functools.partial(setattr, holder, "cell_contents", holder.cell_contents)
            return lambda: None
        case random.Random():
            return functools.partial(holder.setstate, holder.getstate())
        case np.random.RandomState():
            return functools.partial(holder.set_state, holder.get_state(legacy=False))
        case np.random.Generator():
            return functools.partial(setattr, holder.bit_generator, "state", holder.bit_generator.state)
        case np.ndarray():
            return functools.partial(np.copyto, holder, holder.copy())
        case _:
            return functools.partial(_refill, holder, _contents(holder))


def _contents(container: Any) -> list[Any]:
    """A dictionary's are its keys and values by turns."""
    return list(itertools.chain.from_iterable(container.items()) if isinstance(container, dict) else container)


def _refill(container: Any, contents: list[Any]) -> None:
    if len(now := _contents(container)) == len(contents) and all(map(operator.is_, now, contents)):
        return
    container.clear()
    if isinstance(container, dict):
        container.update(dict(zip(contents[::2], contents[1::2], strict=True)))
    else:
        (container.update if isinstance(container, set) else container.extend)(contents)
