"""An agent's method as an action: what it does and what it takes, from its docstring and type hints."""

import enum
import functools
import inspect
import itertools
import re
import typing
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args, get_origin

import docstring_parser
import pydantic
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model
from pydantic.fields import FieldInfo

from llmabm.agent.questions import label, labelled
from llmabm.errors import UsageError

MOST_SCORED_NUMBERS = 101
_Names: TypeAlias = tuple[dict[str, Any], dict[str, Any]]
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


class Labels(NamedTuple):
    """How True, False and None are shown."""

    true: str
    false: str
    none: str


@dataclass(frozen=True)
class Argument:
    """It is closed if its values can be listed, and then has ``fixed`` ones by their text, ``one_of``, or both."""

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
        given = self.one_of.options(owner)
        things = given if isinstance(given, set | frozenset) else list(given)
        return _joined([labelled(things, self.one_of.show) if things else {}, self.fixed or {}])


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


def describe(action: Callable[..., Any], labels: Labels) -> Method:
    if not (inspect.ismethod(action) or inspect.isfunction(action)) or action.__name__ == "<lambda>":
        raise UsageError(f"An action must be a method, such as self.give with no brackets, not {action!r}.")
    if not inspect.ismethod(action):
        return _describe(action, None, labels)
    owner: Any = action.__self__ if inspect.isclass(action.__self__) else type(action.__self__)
    return _describe(action.__func__, owner, labels)


@functools.lru_cache(maxsize=1024)
def _describe(function: Callable[..., Any], owner: type | None, labels: Labels) -> Method:
    name, doc, arguments = function.__name__, inspect.getdoc(function) or "", []
    names = _names(function, owner)
    for parameter in list(inspect.signature(function).parameters.values())[owner is not None :]:
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if is_named and parameter.annotation is not parameter.empty:
            arguments.append(_argument(name, parameter, _written(parameter.name, doc), names, labels))
        elif parameter.default is parameter.empty and (is_named or parameter.kind is parameter.POSITIONAL_ONLY):
            raise UsageError(f"The action {name}() needs a name and a type hint for {parameter.name}, to ask for it.")
    summary = " ".join(_SECTION.split(doc)[0].split())
    return Method(name, summary, tuple(arguments), _form(name, [each for each in arguments if not each.is_closed]))


def _names(function: Callable[..., Any], owner: type | None) -> _Names:
    """What a hint that is written as text can name: what it could have named in the body of the function's class."""
    plain = inspect.unwrap(function)
    for base in owner.__mro__ if owner else ():
        if base.__qualname__ == plain.__qualname__.rpartition(".")[0]:
            earlier = itertools.takewhile(lambda member: member[0] != plain.__name__, vars(base).items())
            return plain.__globals__, {base.__name__: base} | dict(earlier)
    return plain.__globals__, {}


def _written(name: str, doc: str) -> str:
    """What a docstring says of an argument: in Google's, NumPy's or Sphinx's style, or else in a line "name: ..."."""
    for each in docstring_parser.parse(doc).params:
        if each.description and name in each.arg_name.replace(",", " ").split():
            return re.sub(r"\s*\n\s*", " ", each.description)
    line = re.search(rf"^[ \t]*{name}(?: \(.*?\))?(?:: |\uff1a)(.+)", doc, re.MULTILINE)
    return line[1] if line else ""


def _argument(action: str, parameter: inspect.Parameter, written: str, names: _Names, labels: Labels) -> Argument:
    name = parameter.name
    try:
        hint = _resolved(parameter.annotation, names)
        if isinstance(parameter.default, FieldInfo):  # As in pydantic's own style, `coins: int = Field(le=5)`.
            hint = Annotated[hint, parameter.default]
        whole = get_args(hint)[0] if get_origin(hint) is Annotated and not _marks(hint) else hint
        choices = get_args(whole) if get_origin(whole) in (typing.Union, UnionType) else (whole,)
        choices = tuple(_resolved(each, names) for each in choices)
        one_of = next((mark for each in choices for mark in _marks(each)), None)
        if one_of:
            others = [_listed(each, labels) for each in choices if not _marks(each)]
            fixed = None if None in others else _joined(values or {} for values in others)
        else:
            holder = type("Holder", (), {"__annotations__": {name: hint}})
            hint = typing.get_type_hints(holder, *names, include_extras=True)[name]
            fixed = _listed(hint, labels)
    except NameError as error:
        raise UsageError(f"Cannot read the type hint of {name} in {action}(): {error}.") from None
    if sum(isinstance(part, OneOf) for part in _parts(hint)) > (one_of is not None and fixed is not None):
        raise UsageError(
            f"In {action}(), OneOf must mark the whole of {name}, as Annotated[Type, OneOf(...)], with or without "
            "`| None`. It cannot be part of a list, a model or the like."
        )
    extras = [extra for each in (hint, *choices) if get_origin(each) is Annotated for extra in get_args(each)[1:]]
    described = next((each.description for each in extras if getattr(each, "description", None)), "")
    return Argument(name, written or described, hint, fixed, one_of)


def _resolved(hint: Any, names: _Names) -> Any:
    """A hint that is text, even in quotation marks, or the name of a ``type`` statement, as what it stands for."""
    while isinstance(hint, str) or type(hint).__name__ == "TypeAliasType":
        hint = eval(hint, *names) if isinstance(hint, str) else hint.__value__  # As inspect does, for one hint.
    return hint


def _marks(hint: Any) -> list[OneOf]:
    return [each for each in get_args(hint)[1:] if isinstance(each, OneOf)] if get_origin(hint) is Annotated else []


def _parts(hint: Any, within: tuple[Any, ...] = ()) -> Iterator[Any]:
    """Everything that a hint is made of, with the fields of any model in it."""
    yield hint
    if any(hint is each for each in within) or _marks(hint):
        yield from _marks(hint)
        return
    parts = [hint.__value__] if type(hint).__name__ == "TypeAliasType" else list(get_args(hint))
    if inspect.isclass(hint) and issubclass(hint, BaseModel):
        parts += [part for field in hint.model_fields.values() for part in (field.annotation, *field.metadata)]
    for part in parts:
        yield from _parts(part, (*within, hint))


def _listed(hint: Any, labels: Labels) -> dict[str, Any] | None:
    """Every value of a type that has few, by the text that shows it."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint is bool:
        return {labels.true: True, labels.false: False}
    if hint is NoneType:
        return {labels.none: None}
    if origin is Literal:
        return labelled(parts, _shown)
    if inspect.isclass(hint) and issubclass(hint, enum.Enum):
        return labelled(hint, _shown)
    if origin in (typing.Union, UnionType):
        each = [_listed(part, labels) for part in parts]
        return None if None in each else _joined(values or {} for values in each)
    if origin is Annotated:
        if parts[0] == int | None:
            return _listed(Annotated[int, *parts[1:]] | None, labels)
        values = _whole_numbers(hint) if parts[0] is int else _listed(parts[0], labels)
        return values and {text: value for text, value in values.items() if _fits(hint, value)}
    return None


def _joined(parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    for part in parts:
        for text, value in part.items():
            if joined.setdefault(text, value) != value:
                raise UsageError(f"An action's argument has two values that are both shown as {text!r}.")
    return joined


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
