"""What lets a model that was written for Mesa run as it is: its constructor, and its simulator of events."""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

import pydantic
from pydantic import Field, TypeAdapter, create_model

from llmabm.errors import UsageError
from llmabm.parameters import Parameters

STEPS = 10
_OURS = "llm", "prompts", "session", "rng"
_NOT_PARAMETERS = {*_OURS, "seed", "scenario", "simulator"}
_ANY_VALUE = Annotated[int | float | str | list[Any] | None, Field(union_mode="left_to_right")]


def adopt_constructor(model: Any, needs_steps: bool) -> None:
    """Make the keywords of a constructor in Mesa's style into parameters, and let it take llmabm's arguments too."""
    constructor = inspect.unwrap(model.__init__)
    own, takes_more = _arguments(constructor)
    if not (inspect.isclass(model.Params) and issubclass(model.Params, Parameters)):
        return
    if takes_more and not own.keys() - set(_OURS) and not hasattr(model.Params, "_derived"):
        return
    declared = model.Params.model_fields.keys() - Parameters.model_fields.keys()
    fields: dict[str, Any] = {
        name: field for name, each in own.items() if name not in declared and (field := _field(constructor, each))
    }
    if needs_steps and "steps" not in model.Params.model_fields and "steps" not in own:
        fields["steps"] = int | None, Field(STEPS, ge=0, description="the most steps to run")
    derived = {*getattr(model.Params, "_derived", ()), *fields} - Parameters.model_fields.keys()
    written = getattr(model.Params, "_written", model.Params) if "_derived" in vars(model.Params) else model.Params
    model.Params = create_model("Params", __base__=model.Params, __module__=model.__module__, **fields)
    model.Params.__qualname__ = f"{model.__qualname__}.Params"
    type.__setattr__(model.Params, "_derived", derived)
    type.__setattr__(model.Params, "_written", written)
    if not hasattr(model.__init__, "_takes_ours"):
        model.__init__ = _taking_ours(model.__init__)


def with_the_rest(model: Any, passed: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What reached ``LLMModel.__init__`` with what the constructor did not pass on, and apart, its own values."""
    given, derived = vars(model).pop("_constructor_arguments", {}), getattr(model.Params, "_derived", ())
    merged = given | {name: value for name, value in passed.items() if value is not None or name not in given}
    if None not in (passed.get("rng"), merged.get("seed")) and passed.get("seed") is None:
        del merged["seed"]  # The constructor has made its own generator from it.
    own = {name: merged.pop(name) for name in derived if name in merged}
    return merged, ({"steps": None} if "steps" in derived else {}) | own


def checked(params: Any, values: Mapping[str, Any], own: Mapping[str, Any]) -> Any:
    """A constructor that is called from Python may be given any object, so its own values are not checked."""
    if "_written" not in vars(params):
        return params.checked(values)
    return params.model_construct(**dict(params._written.checked(values)) | dict(own))


def unsettable(model: Any) -> str | None:
    """An argument that the constructor needs, and that is no parameter."""
    own, _ = _arguments(inspect.unwrap(model.__init__))
    needed = (name for name, each in own.items() if each.default is each.empty and name not in _NOT_PARAMETERS)
    return next((name for name in needed if name not in model.Params.model_fields), None)


def _arguments(constructor: Callable[..., None]) -> tuple[dict[str, inspect.Parameter], bool]:
    listed = list(inspect.signature(constructor).parameters.values())[1:]
    named = {each.name: each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    return named, any(each.kind is each.VAR_KEYWORD for each in listed)


def _field(constructor: Callable[..., None], argument: inspect.Parameter) -> tuple[Any, Any] | None:
    """None unless a manifest could hold its values."""
    hint, default, is_needed = argument.annotation, argument.default, argument.default is argument.empty
    if argument.name in _NOT_PARAMETERS or argument.name.startswith("_") or hasattr(Parameters, argument.name):
        return None
    if argument.name in Parameters.model_fields:
        return None if is_needed or not isinstance(default, int | float) else (float, Field(default, ge=0))
    try:
        if not is_needed and (json.loads(json.dumps(default)) != default or type(default).__module__ != "builtins"):
            return None
        if hint is argument.empty:
            hint = (
                _ANY_VALUE if is_needed or default is None else int | float if type(default) is int else type(default)
            )
        elif isinstance(hint, str):
            hint = eval(hint, constructor.__globals__)  # As inspect does, for this one hint alone.
        TypeAdapter(hint).json_schema()
    except (TypeError, ValueError, NameError, pydantic.PydanticUserError):
        return None
    return (hint | None if default is None and hint is not _ANY_VALUE else hint), ... if is_needed else default


def _taking_ours(constructor: Callable[..., None]) -> Callable[..., None]:
    signature, (own, takes_more) = inspect.signature(constructor), _arguments(constructor)

    @functools.wraps(constructor)
    def construct(self: Any, *args: Any, **kwargs: Any) -> None:
        known = {*_OURS, *self.Params.model_fields}
        taken = {"steps"} & self.Params._derived if takes_more else known
        ours = {name: kwargs.pop(name) for name in list(kwargs) if name in taken and name not in own}
        bound = signature.bind_partial(self, *args, **kwargs)
        for name, other in ("rng", "seed"), ("seed", "rng"):
            if name in own and bound.arguments.get(name) is None and isinstance((ours | kwargs).get(other), int):
                bound.arguments[name] = (ours | kwargs)[other]
        if "simulator" in own and bound.arguments.get("simulator") is None:
            bound.arguments["simulator"] = _new_simulator()
        bound.apply_defaults()
        theirs = {name: bound.arguments[name] for name in own if name in known and name in bound.arguments}
        theirs = {name: value for name, value in theirs.items() if name not in ("temperature", "top_p")}
        vars(self)["_constructor_arguments"] = theirs | ours | vars(self).get("_constructor_arguments", {})
        constructor(*bound.args, **bound.kwargs)

    vars(construct)["_takes_ours"] = True
    return construct


def _new_simulator() -> Any:
    from mesa.experimental.devs import ABMSimulator

    return ABMSimulator()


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
