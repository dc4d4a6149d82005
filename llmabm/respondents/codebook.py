"""What a survey's columns mean: which describe a person, and which hold answers."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from llmabm.errors import InputError
from llmabm.prompts import Prompts, read_toml
from llmabm.tables import column_name

CODEBOOKS = {path.stem: path for path in sorted(Path(__file__).with_name("codebooks").glob("*.toml"))}
STANDARD_KINDS = {
    "year": "always",
    **dict.fromkeys(["age", "gender", "race", "marital", "education", "income"], "demographic"),
    **dict.fromkeys(["ideology", "party", "registration", "interest"], "political"),
}

Words = Annotated[str, Field(min_length=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class Attribute(_Strict):
    """A number within ``range``, a code among ``values``, or with neither, the cell's own words or value label."""

    column: Words
    kind: Literal["demographic", "political", "always"] = "demographic"
    says: Words | None = None
    range: tuple[float, float] | None = None
    values: dict[str, Words] = {}
    ordered: bool = False
    missing: list[float | str] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.says:
            Prompts({"says": "{value}"}, {"says": self.says})
        if self.range and (self.values or self.range[0] >= self.range[1]):
            raise ValueError("give values, or a range from low to high")
        return self


class Question(_Strict):
    """A ``thermometer`` toward a group, or a ``text`` with a ``range`` or ``options``, which may be ``ordered``."""

    column: Words
    thermometer: Words | None = None
    text: Words | None = None
    range: tuple[int, int] | None = None
    options: dict[str, Words] = {}
    ordered: bool = False
    missing: list[float | str] = []

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = {name for name in ("thermometer", "text", "range", "options") if getattr(self, name)}
        if given not in ({"thermometer"}, {"text", "range"}, {"text", "options"}):
            raise ValueError("a question has a thermometer, or a text with either a range or options")
        if not 2 <= len(self.scale) <= 1001:
            raise ValueError("a question needs 2 to 1,001 possible answers, from low to high")
        return self

    @property
    def choices(self) -> list[str]:
        """The distinct options. Several codes may share one."""
        return list(dict.fromkeys(self.options.values()))

    @property
    def scale(self) -> Sequence[int]:
        """The numbers that answers are kept as. Options count from 1, in the order given."""
        low, high = (0, 100) if self.thermometer else self.range or (1, len(self.choices))
        return range(low, high + 1)

    @property
    def is_categorical(self) -> bool:
        return bool(self.options) and not self.ordered


class Codebook(_Strict):
    """``who`` follows "You are". ``groups`` names the attribute for polarisation, if that is not party."""

    source: str = ""
    who: Words = "a person"
    year: int | None = None
    id: Words | None = None
    weight: Words | None = None
    groups: str | None = None
    attributes: dict[str, Attribute] = {}
    questions: dict[str, Question] = {}

    @model_validator(mode="before")
    @classmethod
    def _standard_kinds(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(attributes := values.get("attributes"), dict):
            known = {
                name: {"kind": STANDARD_KINDS[name]} | fields
                for name, fields in attributes.items()
                if name in STANDARD_KINDS and isinstance(fields, dict)
            }
            return values | {"attributes": attributes | known}
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.groups is not None and self.groups not in self.attributes:
            raise ValueError(f"groups must name an attribute, not {self.groups!r}")
        for name, attribute in self.attributes.items():
            if name not in STANDARD_KINDS and not attribute.says:
                raise ValueError(f'the attribute {name} needs a sentence, such as says = "You live in {{value}}."')
        return self

    @property
    def columns(self) -> set[str]:
        parts: list[Attribute | Question] = [*self.attributes.values(), *self.questions.values()]
        return {column_name(name) for name in [self.id, self.weight, *(part.column for part in parts)] if name}


def read_codebook(path: str | Path) -> dict[str, Any]:
    try:
        return Codebook.model_validate(read_toml(path)).model_dump(mode="json")
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: {where}{': ' * bool(where)}{first['msg'].removeprefix('Value error, ')}.") from None


@functools.cache
def built_in(name: str) -> Codebook:
    return Codebook.model_validate(read_codebook(CODEBOOKS[name]))
