"""Putting a model back as it was before an action."""

import functools
import numbers
from collections import deque
from collections.abc import Callable, Iterable
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType, NoneType
from typing import Any

import mesa
import numpy as np
import pandas as pd

from llmabm.agent import Assistant, History
from llmabm.cognition import Mind
from llmabm.draws import LatestDraws
from llmabm.llm import Backend, Session
from llmabm.llm.source import Source
from llmabm.model.tables import LibraryTables
from llmabm.prompts import Prompts

_UNCHANGING = str, bytes, NoneType, numbers.Number, type, ModuleType, FunctionType, MethodType, functools.partial
_NO_STATE = Assistant, Backend, LatestDraws, Mind, Prompts, Session, Source
_UNSET = object()


class Snapshot:
    """Every attribute, list, dictionary, set, array and table that can be reached from a model.

    They are restored in place, so whatever refers to one of them still does. An author need not list the state, and
    so cannot forget a part of it.
    """

    def __init__(self, model: mesa.Model) -> None:
        self._steps_back: list[Callable[[], object]] = []
        seen: dict[int, Any] = {}
        waiting: list[Any] = [model]
        while waiting:
            kind: type = type(thing := waiting.pop())
            if id(thing) not in seen and _can_change(kind):
                seen[id(thing)] = thing
                waiting += self._save(thing)

    def restore(self) -> None:
        for step_back in self._steps_back:
            step_back()

    def _save(self, thing: Any) -> Iterable[Any]:
        """Gives the things within it."""
        kind: Any = type(thing)
        if isinstance(thing, LibraryTables | mesa.DataCollector):  # They are long, and only ever grow.
            tables = thing if isinstance(thing, LibraryTables) else thing.tables
            self._save_contents(tables)
            for column in (column for table in tables.values() for column in table.values()):
                self._steps_back.append(functools.partial(column.__delitem__, slice(len(column), None)))
            return ()
        if isinstance(thing, History):
            self._save_contents(vars(thing))
            self._save_contents(thing._entries)
            return ()
        if isinstance(thing, pd.DataFrame | pd.Series):
            self._steps_back.append(functools.partial(kind.__init__, thing, thing.copy()))
            return ()
        if isinstance(thing, np.ndarray):
            if thing.flags.writeable:
                self._steps_back.append(functools.partial(np.copyto, thing, thing.copy()))
            return thing.flat if thing.dtype == object else ()
        within = list(thing) if isinstance(thing, tuple | frozenset) else self._save_contents(thing)
        for slot in _slots(kind):
            if (value := getattr(thing, slot.__name__, _UNSET)) is not _UNSET:
                self._steps_back.append(functools.partial(slot.__set__, thing, value))
                within.append(value)
        return [*within, getattr(thing, "__dict__", None)]

    def _save_contents(self, thing: Any) -> list[Any]:
        if isinstance(thing, dict):
            self._steps_back.append(functools.partial(_refill_dictionary, thing, items := list(thing.items())))
            return [value for _, value in items]
        if isinstance(thing, list | deque | set):
            self._steps_back.append(functools.partial(_refill, thing, contents := list(thing)))
            return list(contents)
        return []


@functools.lru_cache(maxsize=1024)
def _can_change(kind: type) -> bool:
    return not issubclass(kind, _UNCHANGING + _NO_STATE)


@functools.lru_cache(maxsize=1024)
def _slots(kind: type) -> list[MemberDescriptorType]:
    members = (member for base in kind.__mro__ if "__slots__" in vars(base) for member in vars(base).values())
    return [member for member in members if isinstance(member, MemberDescriptorType)]


def _refill_dictionary(thing: dict[Any, Any], items: list[tuple[Any, Any]]) -> None:
    thing.clear()
    for key, value in items:
        thing[key] = value


def _refill(thing: list[Any] | deque[Any] | set[Any], contents: list[Any]) -> None:
    thing.clear()
    (thing.update if isinstance(thing, set) else thing.extend)(contents)
