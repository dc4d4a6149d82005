"""What a scenario's file may hold. ``checking`` sees that its parts fit together."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from llmabm.errors import unknown
from llmabm.models.scenario.formulas import Formula
from llmabm.models.scenario.mistakes import Mistake, Place
from llmabm.models.scenario.params import MOST_PLAYERS

MOST_RESOURCES, MOST_ACTIONS, MOST_OPTIONS, MOST_ENTRIES, LONGEST_TEXT = 12, 20, 20, 200, 10_000


def _as_name(value: object) -> object:
    return " ".join(str(value).split()) if isinstance(value, str) or type(value) is int else value


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int | dict) else value


Name = Annotated[str, StringConstraints(min_length=1, max_length=100), BeforeValidator(_as_name)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST_TEXT)]
Audience = Annotated[Literal["everyone", "involved", "player"], BeforeValidator(_lower)]


class Part(BaseModel, extra="forbid", allow_inf_nan=False):
    """Keys may be in any letter case."""

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        lowered = {name.casefold(): value for name, value in given.items()}
        if len(lowered) < len(given):
            raise ValueError("two of its keys differ only in letter case")
        for name in (name for name in lowered if name not in keys and cls.model_config["extra"] == "forbid"):
            advice = " Write it above the first line in [brackets]." * (name in Script.model_fields)
            advice += " State claims in a config, and give that to the sweep as --config." * (name == "claims")
            raise Mistake((name,), f"{unknown('key', name, keys)}{advice}")
        return lowered


class Holder(Part, extra="allow"):
    """Its other keys are resources, with what it starts with."""

    __pydantic_extra__: dict[str, Formula]


class Pot(Holder):
    name: Name


class Role(Holder):
    name: Name
    persona: Text = ""
    goal: Text = ""


class Population(Holder):
    file: str | None = None
    n: int | None = Field(default=None, ge=1, le=MOST_PLAYERS)
    goal: Text = ""


class Change(Part):
    move: Name | None = None
    make: Name | None = None
    destroy: Name | None = None
    amount: Formula
    source: Name | None = Field(default=None, alias="from")
    to: Name | None = None

    @property
    def resource(self) -> str:
        return self.move or self.make or self.destroy or ""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = tuple(each is not None for each in (self.move, self.make, self.destroy, self.source, self.to))
        if given not in ((1, 0, 0, 1, 1), (0, 1, 0, 0, 1), (0, 0, 1, 1, 0)):
            raise ValueError("a change has `move` with `from` and `to`, `make` with `to`, or `destroy` with `from`")
        return self


class Consequence(Part):
    text: Text = ""
    changes: Annotated[list[Change], BeforeValidator(_listed), Field(max_length=MOST_ENTRIES)] = []


class Outcome(Consequence):
    name: Name = Field(min_length=2)
    chance: Formula | None = None
    seen_by: Audience | None = None


class Sentence(Consequence):
    """An action or an agreement."""

    name: Name
    says: Text = Field(min_length=1)
    description: Text = ""
    options: dict[str, Annotated[Names, Field(min_length=1, max_length=MOST_OPTIONS)]] = {}


class Action(Sentence):
    players: Names = []
    when: Formula = True
    only_if: Formula = True
    consent: bool = False
    seen_by: Audience = "everyone"
    outcomes: list[Outcome] = Field(default=[], max_length=MOST_OPTIONS)


class Agreement(Sentence):
    about: Name | None = None
    kept_if: Formula | None = None
    if_broken: Consequence = Consequence()


class Scene(Part):
    kind: Annotated[Literal["action", "talk"], BeforeValidator(_lower)] = "action"
    text: Text = ""
    when: Formula = True
    players: Names = []
    acting: Names = []
    actions: Names | None = None
    secret: bool = False
    turns: int | None = Field(default=None, ge=1, le=MOST_ENTRIES)
    votes_needed: Formula | None = None


class Event(Consequence):
    round: Annotated[list[Annotated[int, Field(ge=1)]], BeforeValidator(_listed)] = []
    when: Formula = True
    at: Annotated[Literal["start", "end"], BeforeValidator(_lower)] = "start"
    players: Names = []


class Question(Part):
    id: Name
    text: Text = Field(min_length=1)
    options: Names = Field(default=[], max_length=MOST_OPTIONS)
    range: tuple[int, int] | None = None


class Script(Part):
    premise: Text = Field(min_length=1)
    rounds: Formula
    resources: Names = Field(default=[], max_length=MOST_RESOURCES)
    public: Names = []
    ends_when: Formula = False
    parameters: dict[str, Formula] = Field(default={}, max_length=MOST_ENTRIES)
    players: list[Role] = Field(default=[], max_length=MOST_PLAYERS)
    population: Population | None = None
    pots: list[Pot] = Field(default=[], max_length=MOST_OPTIONS)
    actions: list[Action] = Field(default=[], max_length=MOST_ACTIONS)
    agreements: list[Agreement] = Field(default=[], max_length=MOST_ACTIONS)
    scenes: list[Scene] = Field(default=[Scene()], min_length=1, max_length=MOST_OPTIONS)
    events: list[Event] = Field(default=[], max_length=MOST_ENTRIES)
    measures: dict[str, Formula] = Field(default={}, max_length=MOST_ENTRIES)
    questions: list[Question] = Field(default=[], max_length=MOST_ENTRIES)


def script_of(data: Mapping[str, Any]) -> Script:
    try:
        return Script.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
    place: Place = first["loc"]
    if isinstance(cause := first.get("ctx", {}).get("error"), Mistake):
        raise Mistake((*place, *cause.place), cause)
    problem = first["msg"].removeprefix("Value error, ")
    if place[-1:] == ("bool",):  # The first of the types that a Formula can be.
        place, problem = place[:-1], "give a number, true or false, or a formula in quotation marks"
    name = next((step for step in reversed(place) if isinstance(step, str)), "The file")
    if first["type"] == "missing" and place[-1] == name:
        raise Mistake(place, f"The key `{name}` is missing{'' if place[:-1] else '. Write it at the top of the file'}.")
    if first["type"] == "list_type" and isinstance(first["input"], Mapping):
        raise Mistake(place, f"Begin each of the {name} with [[{name}]], in double brackets.")
    raise Mistake(place, f"`{name}`: {problem[:1].lower()}{problem[1:]}.")
