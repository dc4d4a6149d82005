"""Letting a constructor in Mesa's style stay as it is.

Such a constructor names its keywords. It neither takes ``llm``, ``seed`` and the like, nor passes its own values on to
``LLMModel.__init__``, which needs both. The only way to get them there is to wrap it:

1. When the class is made, ``accept_mesa_style`` derives ``Params`` from its keywords, and wraps it.
2. When it is called, the wrapper sets aside on the model whatever would not reach ``LLMModel.__init__``.
3. That picks them up through ``gather_arguments``.

A constructor that takes ``**kwargs`` for a declared ``Params`` is never wrapped.
"""

import functools
import inspect
import numbers
import random
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import Field, create_model

from llmabm.model.keywords import (
    DERIVED,
    LLMABM_ARGUMENTS,
    NOT_PARAMETERS,
    SAMPLING,
    Keyword,
    checked_params,
    derived_fields,
    field_for,
    without_fields,
)
from llmabm.parameters import Parameters

STEPS = 10


class _Constructors(NamedTuple):
    """A class's constructor, and those of its bases that ``**kwargs`` leads on to, perhaps as far as ``LLMModel``'s."""

    keywords: dict[str, Keyword]
    reach_llm_model: bool


def accept_mesa_style(model: Any, needs_steps: bool) -> None:
    """Make the keywords of a constructor in Mesa's style into parameters, and let it take llmabm's arguments too."""
    if not (inspect.isclass(model.Params) and issubclass(model.Params, Parameters)):
        return
    inherited = derived_fields(model.Params)
    declared = model.Params.model_fields.keys() - inherited - Parameters.model_fields.keys()
    constructors = _constructors(model)
    own, takes_more = _arguments(model.__init__)
    says_its_length = "steps" in declared or not needs_steps
    # One in llmabm's style keeps to its Params. It may well give its parent's constructor values of its own.
    uses_params = takes_more and (own if says_its_length else constructors.keywords).keys() <= LLMABM_ARGUMENTS
    if uses_params and constructors.reach_llm_model:
        model.Params = without_fields(model.Params, inherited)
        return

    fields = {name: field for name, each in constructors.keywords.items() if (field := field_for(each))}
    if needs_steps and "steps" not in constructors.keywords:
        default = model.Params.model_fields["steps"].default if "steps" in inherited else STEPS
        fields["steps"] = Annotated[int | None, DERIVED], Field(default, ge=0, description="the most steps to run")
    added: dict[str, Any] = {name: field for name, field in fields.items() if name not in declared}
    base = without_fields(model.Params, inherited.difference(added))
    model.Params = create_model("Params", __base__=base, __module__=model.__module__, **added)
    model.Params.__qualname__ = f"{model.__qualname__}.Params"
    if "__init__" in vars(model) or not hasattr(model.__init__, "_sets_aside"):
        model.__init__ = _wrapped(model.__init__, constructors, declared)


def gather_arguments(model: Any, passed: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The checked parameters, and apart the other arguments, from what was passed and what a wrapper set aside."""
    aside, derived = vars(model).pop("_set_aside", {}), derived_fields(model.Params)
    given = aside | {name: value for name, value in passed.items() if value is not None or name not in aside}
    if passed.get("rng") is not None and passed.get("seed") is None:
        given.pop("seed", None)  # The constructor has made its own generator from it.
    others = {name: given.pop(name) for name in LLMABM_ARGUMENTS}
    others["scenario"] = None if "scenario" in model.Params.model_fields else given.pop("scenario", None)
    if others["rng"] is None and given.get("seed") is None:  # Mesa 3.5's SolaraViz passes a scenario on Reset.
        others["rng"] = getattr(others["scenario"], "rng", None)
    fixed = aside.keys() - model.Params.model_fields.keys()  # By a subclass, in its parent's constructor.
    own = {name: given.pop(name) for name in list(given) if name in derived or name in fixed}
    unlimited = {"steps": None} if "steps" in derived else {}  # From Python, a run has no set length.
    return checked_params(model.Params, given, unlimited | own), others


def required_non_parameter(model: Any) -> str | None:
    """The first argument that the constructor needs and a command cannot give."""
    own, _ = _arguments(model.__init__)
    needed = (name for name, each in own.items() if each.default is each.empty and name not in NOT_PARAMETERS)
    return next((name for name in needed if name not in model.Params.model_fields), None)


def _arguments(constructor: Callable[..., None]) -> tuple[dict[str, inspect.Parameter], bool]:
    """Those that it names, and whether it takes ``**kwargs``."""
    listed = list(inspect.signature(constructor).parameters.values())[1:]
    named = {each.name: each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    return named, any(each.kind is each.VAR_KEYWORD for each in listed)


def _constructors(model: type) -> _Constructors:
    keywords: dict[str, Keyword] = {}
    for base in model.__mro__:
        if base.__module__ == "llmabm.model.model":
            break
        if constructor := vars(base).get("__init__"):
            named, takes_more = _arguments(constructor)
            keywords |= {name: Keyword(each, constructor) for name, each in named.items() if name not in keywords}
            if not takes_more:
                return _Constructors(keywords, reach_llm_model=False)
    return _Constructors(keywords, reach_llm_model=True)


def _wrapped(
    constructor: Callable[..., None], constructors: _Constructors, declared: Collection[str]
) -> Callable[..., None]:
    signature, (own, _) = inspect.signature(constructor), _arguments(constructor)
    keywords, reach_llm_model = constructors
    fields = {name for name, each in keywords.items() if field_for(each)}
    noted = {*LLMABM_ARGUMENTS, "seed", *fields, *declared} - SAMPLING
    if reach_llm_model:  # It can pass a declared parameter on by itself, so one that it keeps is its own affair.
        noted -= set(declared)
    # Its temperature may be the weather's, so that default is the LLM's only if it is passed on.
    unless_passed = {name: Parameters.model_fields[name].default for name in fields & SAMPLING}

    @functools.wraps(constructor)
    def construct(self: Any, *args: Any, **kwargs: Any) -> None:
        stranded = set() if reach_llm_model else {*LLMABM_ARGUMENTS, *self.Params.model_fields} - keywords.keys()
        aside = {name: kwargs.pop(name) for name in list(kwargs) if name in stranded}
        positional = dict(zip(own, args, strict=False))
        supplied = _seed_and_simulator(constructors, aside | kwargs | positional)
        args = (*(supplied.pop(name, value) for name, value in positional.items()), *args[len(positional) :])
        kwargs |= supplied
        bound = signature.bind_partial(self, *args, **kwargs)
        bound.apply_defaults()
        its_own = {name: value for name, value in bound.arguments.items() if name in own and name in noted}
        from_subclass = vars(self).get("_set_aside", {})
        vars(self)["_set_aside"] = unless_passed | its_own | aside | from_subclass
        constructor(self, *args, **kwargs)

    vars(construct)["_sets_aside"] = True
    return construct


def _seed_and_simulator(constructors: _Constructors, given: Mapping[str, Any]) -> dict[str, Any]:
    """What a constructor is given unasked: the seed under the name that it knows, and a simulator."""
    lacking = {name for name in constructors.keywords if given.get(name) is None}
    supplied: dict[str, Any] = {}
    for name, other in ("rng", "seed"), ("seed", "rng"):
        if name in lacking and isinstance(given.get(other), numbers.Integral):
            supplied[name] = int(given[other])
    is_unseeded = all(given.get(name) is None for name in ("seed", "rng", "scenario"))
    seed = None if constructors.reach_llm_model else constructors.keywords.get("seed")
    if is_unseeded and seed and seed.argument.default is None:
        # Many write `self.seed = seed`, and with None there, the agents of every run would draw alike.
        supplied["seed"] = random.SystemRandom().getrandbits(31)
    if "simulator" in lacking:
        from mesa.experimental.devs import ABMSimulator  # Mesa 4 has none.

        supplied["simulator"] = ABMSimulator()
    return supplied
