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
    """A column of a survey that describes a person.

    With neither ``range`` nor ``values``, it is the cell's own words or value label.

    Attributes:
        column: Its header in the file, in any case.
        kind: Which personas include it: "demographic", "political" or "always". In a ``Codebook``, standard names
            such as party have their own default.
        says: Its sentence, such as "You live in {value}." None takes the prompt ``says_NAME``, which only the
            standard names have.
        range: For a number, the lowest and highest. Anything outside is missing.
        values: In place of ``range``, the words for each code. Any other code is missing.
        ordered: Regressions take it as one number, not as groups: its rank in ``values``, or else its code.
        missing: Codes or labels that mean no answer.
        valid: Codes or labels that are answers, although they could be taken for none, such as 95 for "Other".
    """

    column: Words
    kind: Literal["demographic", "political", "always"] = "demographic"
    says: Words | None = None
    range: tuple[float, float] | None = None
    values: dict[str, Words] = {}
    ordered: bool = False
    missing: list[float | str] = []
    valid: list[float | str] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.says:
            Prompts({"says": "{value}"}, {"says": self.says})
        if self.range and (self.values or self.range[0] >= self.range[1]):
            raise ValueError("give values, or a range from low to high")
        return self


class Question(_Strict):
    """A column of a survey that holds answers: a ``thermometer``, or a ``text`` with a ``range`` or ``options``.

    Attributes:
        column: Its header in the file, in any case.
        thermometer: The group towards which feelings are rated from 0 to 100, such as "the police".
        text: The question as it is asked.
        range: The lowest and highest answer, for 2 to 1,001 whole numbers. Anything outside is no answer.
        options: The words for each code. Several codes may share them.
        ordered: The options are a Likert scale, in the order given. Otherwise they are categories.
        missing: Codes or labels that mean no answer.
        valid: Codes or labels that are answers, although they could be taken for none, such as 95 for "Other".
    """

    column: Words
    thermometer: Words | None = None
    text: Words | None = None
    range: tuple[int, int] | None = None
    options: dict[str, Words] = {}
    ordered: bool = False
    missing: list[float | str] = []
    valid: list[float | str] = []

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
        """Whether the answers are options with no order."""
        return bool(self.options) and not self.ordered


class Codebook(_Strict):
    """What a survey's columns mean: which describe a person, and which hold answers.

    Attributes:
        source: Where the data come from.
        who: The words that follow "You are", such as "an American".
        year: The survey's year, with which each persona opens. None leaves that sentence out.
        id: The column that identifies respondents. With None, they are numbered from 1.
        weight: The column of survey weights. With None, all count equally.
        groups: The attribute for polarisation. None means party.
        attributes: What describes a person, by name, in the order of a persona's sentences.
        questions: What people were asked, by name.
    """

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
        """Every column that it uses, as ``tables.column_name`` writes them."""
        parts: list[Attribute | Question] = [*self.attributes.values(), *self.questions.values()]
        return {column_name(name) for name in [self.id, self.weight, *(part.column for part in parts)] if name}


def read_codebook(path: str | Path) -> dict[str, Any]:
    """Read and check a codebook.

    Args:
        path: A TOML file, such as one of the values of ``CODEBOOKS``.

    Returns:
        The fields of ``Codebook`` as JSON values, with defaults filled in.

    Raises:
        InputError: The file cannot be read, or a field is unknown, absent or wrong.
    """
    try:
        return Codebook.model_validate(read_toml(path)).model_dump(mode="json")
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        problem = ": ".join(filter(None, [where, first["msg"].removeprefix("Value error, ")]))
        raise InputError(f"{path}: {problem}.") from None


@functools.cache
def built_in(name: str) -> Codebook:
    return Codebook.model_validate(read_codebook(CODEBOOKS[name]))
