"""What lets a model that was written for Mesa run as it is: its constructor, and its simulator of events.

A constructor in Mesa's style names its keywords, and neither takes llmabm's arguments nor passes its own on. So:

1. When the class is made, ``adopt_constructor`` derives a field of ``Params`` from each keyword, and wraps it.
2. When it is called, the wrapper sets aside on the model whatever would not reach ``LLMModel.__init__``.
3. That picks them up through ``with_the_rest``, and makes ``self.params`` through ``checked``.
"""

import contextlib
import functools
import inspect
import json
import numbers
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import ConfigDict, Field, create_model

from llmabm.errors import UsageError
from llmabm.parameters import Parameters

STEPS = 10
_OURS = {"llm", "prompts", "session", "rng"}
_NOT_PARAMETERS = {*_OURS, "seed", "scenario", "simulator"}
_SAMPLING = {"temperature", "top_p"}
_ANY_VALUE = Annotated[int | float | str | list[Any] | None, Field(union_mode="left_to_right")]
_DERIVED = "derived from a constructor"
"""Marks such a field, in its metadata."""


class _Keyword(NamedTuple):
    argument: inspect.Parameter
    constructor: Callable[..., None]


class _Constructors(NamedTuple):
    """A class's constructor, and those of its bases that ``**kwargs`` leads on to."""

    keywords: dict[str, _Keyword]
    lead_to_ours: bool


def adopt_constructor(model: Any, needs_steps: bool) -> None:
    """Make the keywords of a constructor in Mesa's style into parameters, and let it take llmabm's arguments too."""
    if not (inspect.isclass(model.Params) and issubclass(model.Params, Parameters)):
        return
    inherited = _derived(model.Params)
    declared = model.Params.model_fields.keys() - inherited - Parameters.model_fields.keys()
    constructors = _constructors(model)
    own, takes_more = _arguments(model.__init__)
    says_its_length = "steps" in declared or not needs_steps
    # One in llmabm's style keeps to its Params. It may well give its parent's constructor values of its own.
    is_in_our_style = takes_more and (own if says_its_length else constructors.keywords).keys() <= _OURS
    if is_in_our_style and constructors.lead_to_ours:
        model.Params = _without(model.Params, inherited)
        return

    fields = {name: field for name, each in constructors.keywords.items() if (field := _field(each))}
    if needs_steps and "steps" not in constructors.keywords:
        default = model.Params.model_fields["steps"].default if "steps" in inherited else STEPS
        fields["steps"] = Annotated[int | None, _DERIVED], Field(default, ge=0, description="the most steps to run")
    added: dict[str, Any] = {name: field for name, field in fields.items() if name not in declared}
    base = _without(model.Params, inherited.difference(added))
    model.Params = create_model("Params", __base__=base, __module__=model.__module__, **added)
    model.Params.__qualname__ = f"{model.__qualname__}.Params"
    if "__init__" in vars(model) or not hasattr(model.__init__, "_takes_ours"):
        model.__init__ = _taking_ours(model.__init__, constructors, declared)


def with_the_rest(model: Any, passed: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What reached ``LLMModel.__init__`` together with what was set aside; and apart, the constructor's own values."""
    aside, derived = vars(model).pop("_set_aside", {}), _derived(model.Params)
    merged = aside | {name: value for name, value in passed.items() if value is not None or name not in aside}
    if passed.get("rng") is not None and passed.get("seed") is None:
        merged.pop("seed", None)  # The constructor has made its own generator from it.
    fixed = aside.keys() - model.Params.model_fields.keys() - _OURS  # By a subclass, in its parent's constructor.
    own = {name: merged.pop(name) for name in list(merged) if name in derived or name in fixed}
    return merged, ({"steps": None} if "steps" in derived else {}) | own  # From Python, a run has no set length.


def checked(params: Any, values: Mapping[str, Any], own: Mapping[str, Any]) -> Any:
    """A constructor that is called from Python may be given any object, so its own values are not checked."""
    if not (derived := _derived(params)) and not own:
        return params.checked(values)
    written, fixed = _without(params, derived).checked(values), frozenset(own.keys() - derived)
    return _without(params, fixed).model_construct(**dict(written) | dict(own))


def unsettable(model: Any) -> str | None:
    """An argument that the constructor needs, and that is no parameter."""
    own, _ = _arguments(model.__init__)
    needed = (name for name, each in own.items() if each.default is each.empty and name not in _NOT_PARAMETERS)
    return next((name for name in needed if name not in model.Params.model_fields), None)


def _arguments(constructor: Callable[..., None]) -> tuple[dict[str, inspect.Parameter], bool]:
    """Those that it names, and whether it takes ``**kwargs``."""
    listed = list(inspect.signature(constructor).parameters.values())[1:]
    named = {each.name: each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    return named, any(each.kind is each.VAR_KEYWORD for each in listed)


def _constructors(model: type) -> _Constructors:
    keywords: dict[str, _Keyword] = {}
    for base in model.__mro__:
        if base.__module__ == "llmabm.model.model":
            break
        if constructor := vars(base).get("__init__"):
            named, takes_more = _arguments(constructor)
            keywords |= {name: _Keyword(each, constructor) for name, each in named.items() if name not in keywords}
            if not takes_more:
                return _Constructors(keywords, lead_to_ours=False)
    return _Constructors(keywords, lead_to_ours=True)


def _derived(params: Any) -> frozenset[str]:
    return frozenset(name for name, field in params.model_fields.items() if _DERIVED in field.metadata)


@functools.lru_cache(maxsize=256)
def _without(params: Any, names: frozenset[str]) -> Any:
    """A subclass that lacks these fields. ``checked`` can still give it their values, for a parent's code to read."""
    if not names:
        return params
    gone: dict[str, Any] = dict.fromkeys(sorted(names), ClassVar[Any])
    allowing = ConfigDict(extra="allow")
    return create_model("Params", __base__=params, __module__=params.__module__, __config__=allowing, **gone)


def _field(keyword: _Keyword) -> tuple[Any, Any] | None:
    """Its hint and default. None unless its values come back from a manifest as they went in."""
    name, default = keyword.argument.name, keyword.argument.default
    is_needed = default is inspect.Parameter.empty
    if name in _NOT_PARAMETERS or name.startswith("_") or hasattr(Parameters, name):
        return None
    if name in _SAMPLING:  # These are parameters already, and take only its default.
        return (float, Field(default, ge=0)) if isinstance(default, int | float) else None
    if not (is_needed or _is_plain_value(default)) or not _is_plain_hint(hint := _hint(keyword)):
        return None
    return Annotated[hint, _DERIVED], ... if is_needed else default


def _hint(keyword: _Keyword) -> Any:
    hint, default = keyword.argument.annotation, keyword.argument.default
    if hint is inspect.Parameter.empty:
        if default is inspect.Parameter.empty or default is None:
            return _ANY_VALUE
        return int | float if type(default) is int else type(default)
    try:
        if isinstance(hint, str):  # As inspect does, for this one hint alone.
            hint = eval(hint, inspect.unwrap(keyword.constructor).__globals__)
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


def _taking_ours(
    constructor: Callable[..., None], constructors: _Constructors, declared: Collection[str]
) -> Callable[..., None]:
    signature, (own, _) = inspect.signature(constructor), _arguments(constructor)
    keywords, lead_to_ours = constructors
    fields = {name for name, each in keywords.items() if _field(each)}
    noted = {*_OURS, "seed", *fields, *declared} - _SAMPLING
    if lead_to_ours:  # It can pass a declared parameter on by itself, so one that it keeps is its own affair.
        noted -= set(declared)
    # Its temperature may be the weather's, so that default is the LLM's only if it is passed on.
    unless_passed = {name: Parameters.model_fields[name].default for name in fields & _SAMPLING}

    @functools.wraps(constructor)
    def construct(self: Any, *args: Any, **kwargs: Any) -> None:
        stranded = set() if lead_to_ours else {*_OURS, *self.Params.model_fields} - keywords.keys()
        aside = {name: kwargs.pop(name) for name in list(kwargs) if name in stranded}
        positional = dict(zip(own, args, strict=False))
        supplied = _supplied(constructors, aside | kwargs | positional)
        args = (*(supplied.pop(name, value) for name, value in positional.items()), *args[len(positional) :])
        kwargs |= supplied
        bound = signature.bind_partial(self, *args, **kwargs)
        bound.apply_defaults()
        its_own = {name: value for name, value in bound.arguments.items() if name in own and name in noted}
        from_subclass = vars(self).get("_set_aside", {})
        vars(self)["_set_aside"] = unless_passed | its_own | aside | from_subclass
        constructor(self, *args, **kwargs)

    vars(construct)["_takes_ours"] = True
    return construct


def _supplied(constructors: _Constructors, given: Mapping[str, Any]) -> dict[str, Any]:
    """What a constructor is given unasked: the seed under the name that it knows, and a simulator."""
    lacking = {name for name in constructors.keywords if given.get(name) is None}
    supplied: dict[str, Any] = {}
    for name, other in ("rng", "seed"), ("seed", "rng"):
        if name in lacking and isinstance(given.get(other), numbers.Integral):
            supplied[name] = int(given[other])
    is_unseeded = all(given.get(name) is None for name in ("seed", "rng", "scenario"))
    seed = None if constructors.lead_to_ours else constructors.keywords.get("seed")
    if is_unseeded and seed and seed.argument.default is None:
        # Many write `self.seed = seed`, and with None there, the agents of every run would draw alike.
        supplied["seed"] = random.SystemRandom().getrandbits(31)
    if "simulator" in lacking:
        from mesa.experimental.devs import ABMSimulator  # Mesa 4 has none.

        supplied["simulator"] = ABMSimulator()
    return supplied


class Simulators:
    """A model's simulators of events. Mesa 3.5 runs an ``ABMSimulator``'s in each step, and Mesa 3.3 does not."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._found = [each for each in vars(model).values() if _is_a(each, "Simulator")]
        self._has_own_events = hasattr(model, "_event_list")

    def waiting_for_a_tick(self) -> Any:
        """The simulator that should be calling the model's step, unless it is doing so now."""
        for each in () if self._has_own_events else self._found:
            if _is_a(each, "ABMSimulator") and each.model is self._model and each.time == self._model.steps:
                return each
        return None

    @contextlib.contextmanager
    def keeping_time(self) -> Iterator[None]:
        """Refuse a step that leaves a simulator's events behind."""
        model = self._model
        if not self._found or model.finished:
            yield
            return
        step, times = model.current_step, [] if self._has_own_events else [each.time for each in self._found]
        yield
        left = [
            each
            for each, time in zip(self._found, times, strict=False)
            if each.time == time and time < model.steps and not each.event_list.is_empty()
        ]
        if model._failure is None and (left or model.current_step == step):
            raise UsageError(
                "This model's simulator is not advanced by its steps, so its events would never happen. Use an "
                "ABMSimulator, and call `self.simulator.setup(self)` after super().__init__."
            )


def _is_a(value: object, name: str) -> bool:
    """Mesa 4 has no simulators to import."""
    return any(base.__name__ == name and base.__module__.startswith("mesa.") for base in type(value).__mro__)
