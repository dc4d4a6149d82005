"""What a questionnaire in TOML may hold. Each error names its question."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from llmabm import InputError, Parameters
from llmabm.errors import unknown
from llmabm.models.questionnaire.design import MOST_OPTIONS, MOST_POINTS, MOST_TICKS
from llmabm.prompts import read_toml

MOST_QUESTIONS, MOST_ARMS = 1000, 100


def _as_words(value: object) -> object:
    return " ".join(str(value).split()) if isinstance(value, str | int | float) and value is not True else value


Words = Annotated[str, BeforeValidator(_as_words), Field(min_length=1)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Entry(BaseModel, extra="forbid", allow_inf_nan=False):
    id: Name
    text: str | dict[str, str]
    kind: Literal["multiple", "ranking", "number", "info"] | None = None
    options: list[Words] = []
    ordered: bool = False
    off_scale: list[Words] = []
    exclusive: list[Words] = []
    range: tuple[int, int] | None = None
    ends: tuple[Words, Words] | None = None
    rows: dict[Name, Words] = {}
    shuffle_rows: bool = False
    show_if: dict[str, Words | list[Words]] = {}

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        has_options, is_single = bool(self.options), self.kind is None
        low, high = self.range or (0, 1)
        Parameters.refuse(
            {
                "it needs options": self.kind in ("multiple", "ranking") and not has_options,
                f"a question of the kind {self.kind} has no options": self.kind in ("number", "info") and has_options,
                "give options or a range, not both": self.range and has_options and self.kind != "multiple",
                "an info has no range or rows": self.kind == "info" and (self.range or self.rows),
                "a range runs from low to high": low > high or (low == high and self.kind != "multiple"),
                "the range of how many to tick must fit the options": self.kind == "multiple"
                and not 0 <= low <= len(self.options),
                "two options are the same": len({each.casefold() for each in self.options}) < len(self.options),
                "it needs two or more options": "options" in self.model_fields_set and len(self.options) < 2,
                f"it can have {MOST_OPTIONS} options, or {MOST_TICKS} to tick or rank": len(self.options)
                > (MOST_OPTIONS if is_single else MOST_TICKS),
                "ordered is for a question with one answer from options": self.ordered
                and not (is_single and has_options),
                "off_scale goes with a range, or lists some of an ordered question's options": self.off_scale
                and not (self.is_short_range or (self.ordered and self._has_a_scale_left)),
                "exclusive lists some of the options of a multiple question": self.exclusive
                and not (self.kind == "multiple" and set(self.exclusive) < set(self.options)),
                f"ends are for a range of up to {MOST_POINTS} points": self.ends and not self.is_short_range,
                "shuffle_rows needs rows": self.shuffle_rows and not self.rows,
                "its text is blank": not "".join(
                    self.text if isinstance(self.text, str) else self.text.values()
                ).strip(),
            }
        )
        return self

    @property
    def _has_a_scale_left(self) -> bool:
        return set(self.off_scale) < set(self.options) and len(self.options) > len(self.off_scale) + 1

    @property
    def is_short_range(self) -> bool:
        return self.kind is None and self.range is not None and self.range[1] - self.range[0] < MOST_POINTS

    @property
    def asked_as(self) -> Literal["info", "single", "multiple", "ranking", "number", "open"]:
        if self.kind or self.options or self.is_short_range:
            return self.kind or "single"
        return "number" if self.range else "open"


class File(BaseModel, extra="forbid"):
    arms: list[Words] = Field(default=[], max_length=MOST_ARMS)
    within: bool | list[Name] = False
    random_order: list[Name] | list[list[Name]] = []
    questions: list[dict[str, Any]] = Field(min_length=1, max_length=MOST_QUESTIONS)

    @property
    def shuffled(self) -> list[list[str]]:
        names = [each for each in self.random_order if isinstance(each, str)]
        return [names] if names else [list(each) for each in self.random_order]


def read_form(path: Path) -> tuple[File, list[Entry]]:
    file = _checked(File, read_toml(path), f"{path}")
    numbered = enumerate(file.questions, 1)
    return file, [_checked(Entry, each, f"{path}, question {each.get('id', number)}") for number, each in numbered]


def _checked(form: type[Any], values: Mapping[str, Any], where: str) -> Any:
    for name in values.keys() - form.model_fields.keys():
        above = " Write it above the first [[questions]]." * (name in File.model_fields)
        raise InputError(f"{where}: {unknown('key', name, form.model_fields)}{above}")
    try:
        return form.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        problem = "use letters, digits and underscores alone" if first["type"] == "string_pattern_mismatch" else problem
        raise InputError(": ".join([where, *map(str, first["loc"][:1]), problem]) + ".") from None
