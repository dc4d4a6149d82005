"""An agent's method as an action: what it does and what it takes, from its docstring and type hints."""

import enum
import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

import pydantic
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model

from llmabm.agent.questions import label, labelled
from llmabm.errors import UsageError

MOST_SCORED_NUMBERS = 101
_SECTION = re.compile(r"^\s*(?:(?:Args|Arguments|Parameters|Returns|Raises|Examples?):?\s*$|:param)", re.MULTILINE)


@dataclass(frozen=True)
class OneOf:
    """Marks an action's argument as one of some objects that change during a run.

    Attributes:
        options: Gives them, for the agent whose method it is. With none, the action is not offered.
        show: Gives the text for one, in place of ``str``.

    Example::

        def give(self, friend: Annotated["Trader", OneOf(lambda self: self.neighbors)]): ...
    """

    options: Callable[[Any], Iterable[Any]]
    show: Callable[[Any], str] | None = None


@dataclass(frozen=True)
class Argument:
    """It is closed if its values can be listed, and then has ``fixed`` ones by their text, or ``one_of``."""

    name: str
    description: str
    hint: Any
    fixed: dict[str, Any] | None = None
    one_of: OneOf | None = None

    @property
    def is_closed(self) -> bool:
        return self.fixed is not None or self.one_of is not None

    def values(self, owner: object) -> dict[str, Any]:
        if self.one_of is None:
            return dict(self.fixed or {})
        things = list(self.one_of.options(owner))
        return labelled(things, self.one_of.show) if things else {}


@dataclass(frozen=True)
class Method:
    """``form`` holds the open arguments, if there are any."""

    name: str
    summary: str
    arguments: tuple[Argument, ...]
    form: type[BaseModel] | None

    @property
    def closed(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.is_closed]


def describe(action: Callable[..., Any]) -> Method:
    if not (inspect.ismethod(action) or inspect.isfunction(action)) or action.__name__ == "<lambda>":
        raise UsageError(f"An action must be a method, such as self.give with no brackets, not {action!r}.")
    return _describe(action.__func__, True) if inspect.ismethod(action) else _describe(action, False)


@functools.lru_cache(maxsize=1024)
def _describe(function: Callable[..., Any], is_bound: bool) -> Method:
    name, doc, arguments = function.__name__, inspect.getdoc(function) or "", []
    for parameter in list(inspect.signature(function).parameters.values())[is_bound:]:
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if is_named and parameter.annotation is not parameter.empty:
            arguments.append(_argument(function, parameter, doc))
        elif parameter.default is parameter.empty and (is_named or parameter.kind is parameter.POSITIONAL_ONLY):
            raise UsageError(f"The action {name}() needs a name and a type hint for {parameter.name}, to ask for it.")
    summary = " ".join(_SECTION.split(doc)[0].split())
    return Method(name, summary, tuple(arguments), _form(name, [each for each in arguments if not each.is_closed]))


def _argument(function: Callable[..., Any], parameter: inspect.Parameter, doc: str) -> Argument:
    name, hint, names = parameter.name, parameter.annotation, inspect.unwrap(function).__globals__
    try:
        hint = eval(hint, names) if isinstance(hint, str) else hint  # As inspect does, for this one hint alone.
        extras = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        if not (one_of := next((each for each in extras if isinstance(each, OneOf)), None)):
            holder = type("Holder", (), {"__annotations__": {name: hint}})
            hint = typing.get_type_hints(holder, names, include_extras=True)[name]
    except NameError as error:
        raise UsageError(f"Cannot read the type hint of {name} in {function.__name__}(): {error}.") from None
    written = re.search(rf"^[ \t]*(?::param )?{name}(?: \(.*?\))?: (.+)", doc, re.MULTILINE)
    described = next((each.description for each in extras if getattr(each, "description", None)), "")
    return Argument(name, written[1] if written else described, hint, None if one_of else _listed(hint), one_of)


def _listed(hint: Any) -> dict[str, Any] | None:
    """Every value of a type that has few, by the text that shows it."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint is bool:
        return {"yes": True, "no": False}
    if hint is NoneType:
        return {"none": None}
    if origin is Literal:
        return labelled(parts, _shown)
    if inspect.isclass(hint) and issubclass(hint, enum.Enum):
        return labelled(hint, _shown)
    if origin in (typing.Union, UnionType):
        each = [_listed(part) for part in parts]
        return None if None in each else {text: value for values in each for text, value in (values or {}).items()}
    if origin is Annotated:
        values = _whole_numbers(hint) if parts[0] is int else _listed(parts[0])
        return values and {text: value for text, value in values.items() if _fits(hint, value)}
    return None


def _whole_numbers(hint: Any) -> dict[str, Any] | None:
    rules = TypeAdapter(hint).json_schema()
    low, high = rules.get("minimum", rules.get("exclusiveMinimum")), rules.get("maximum", rules.get("exclusiveMaximum"))
    if low is None or high is None or high - low > 100 * MOST_SCORED_NUMBERS:
        return None
    numbers = [number for number in range(int(low), int(high) + 1) if _fits(hint, number)]
    return {str(number): number for number in numbers} if len(numbers) <= MOST_SCORED_NUMBERS else None


def _fits(hint: Any, value: object) -> bool:
    try:
        TypeAdapter(hint).validate_python(value)
    except pydantic.ValidationError:
        return False
    return True


def _shown(value: object) -> str:
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str) else value.name.lower()
    return label(value)


def _form(action: str, arguments: list[Argument]) -> type[BaseModel] | None:
    """An argument may have any name, so the fields are numbered, and the names are their aliases."""
    if not arguments:
        return None
    fields: dict[str, Any] = {
        f"field_{number}": (each.hint, Field(alias=each.name, title=each.name, description=each.description or None))
        for number, each in enumerate(arguments)
    }
    try:
        form = create_model(action, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)
        form.model_json_schema()
    except pydantic.PydanticUserError:
        raise UsageError(
            f"An LLM cannot write the arguments of {action}() as JSON. To have it pick an object, such as an agent, "
            "write the hint as Annotated[Type, OneOf(lambda self: self.neighbors)]."
        ) from None
    return form
