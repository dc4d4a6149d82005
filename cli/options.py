"""Options that several commands share, and reading their text."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import TypeAdapter, ValidationError
from typer import Argument, Option

from llmabm import InputError, Parameters
from llmabm.parameters import from_json, from_json_or_text
from llmabm.user_code.importing import USER_MODULE, from_file

LLM = Annotated[
    str | None,
    Option(metavar="SPEC", help="The LLM: hf:NAME, PROVIDER:NAME[@URL], calibrated:DIR or file.py:Class."),
]
LLMOptions = Annotated[
    list[str] | None, Option("--llm-option", metavar="KEY=VALUE", help="An option of the LLM, such as dtype=int4.")
]
Model = Annotated[str | None, Option(metavar="file.py:Class", help="Your own model, if the folder was made by one.")]
Changes = Annotated[
    list[str] | None, Option("--change", metavar="file.py:NAME", help="A function that changes the model in a fork.")
]
RunsAtOnce = Annotated[
    int | None, Option(metavar="N", help="How many runs advance side by side. By default, llmabm chooses.")
]
MaxCalls = Annotated[int | None, Option(help="Stop before the folder's LLM calls pass this.")]
MaxTokens = Annotated[int | None, Option(help="Stop before the folder's tokens pass this.")]
MaxCost = Annotated[float | None, Option(metavar="DOLLARS", help="Stop before the folder's cost passes this.")]
JSON = Annotated[bool, Option("--json", help="Print JSON.")]
Replace = Annotated[bool, Option("--replace", help="Replace the file if it is already there.")]
Folder = Annotated[Path, Argument(metavar="DIR")]
Outcome = Annotated[str, Option(metavar="COLUMN", help="The number to compare, such as a reporter.")]
Factor = Annotated[
    str | None, Option(metavar="COLUMN", help="What differs between the conditions. A folder knows its own.")
]
Control = Annotated[
    str | None, Option(metavar="LEVEL", help="The condition to compare with. By default, a folder's first.")
]


def settings_from(
    params: type[Parameters], set_: list[str] | None, llm: str | None, seed: int | None
) -> dict[str, Any]:
    settings = {name: value_from_text(params, name, text) for name, text in pairs("--set", set_ or []).items()}
    return settings | {name: value for name, value in [("llm", llm), ("seed", seed)] if value is not None}


def functions_from(targets: Iterable[str] | None) -> list[Any]:
    return [from_file(target, object, "my_change", f"{USER_MODULE}change_") for target in targets or ()]


def pairs(flag: str, texts: Iterable[str], *, once: bool = False) -> dict[str, str]:
    """KEY=VALUE arguments as a dictionary. A later one replaces an earlier one, unless each may come ``once``."""
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f"{flag} takes KEY=VALUE, not {text!r}.")
        if once and name.strip() in found:
            raise InputError(f"{flag} {name} is given twice. List all of its values in one, with commas.")
        found[name.strip()] = value
    return found


def value_from_text(params: type[Parameters], name: str, text: str) -> Any:
    """The reading of ``text`` that fits the parameter's type: none, the text itself, or JSON."""
    if name not in params.model_fields:
        return text
    annotation = params.model_fields[name].annotation or str
    readings: list[Any] = [None, text] if text.lower() in ("none", "null") else [text]
    if text.lower() == "none" and _offers_none(annotation):
        return "none"
    adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    for reading in readings:
        with contextlib.suppress(ValidationError):
            return adapter.validate_python(reading)
    if text not in ("true", "false"):
        with contextlib.suppress(ValidationError):
            return adapter.validate_python(from_json_or_text(f"The setting {name}", text))
    return text


def values_from_text(params: type[Parameters], name: str, text: str) -> list[Any]:
    """Values separated by commas or, where they hold commas themselves, a JSON list."""
    if text.startswith("["):
        try:
            return list(from_json(f"The setting {name}", text))
        except json.JSONDecodeError as error:
            raise InputError(f"The values of {name} are not a JSON list: {error}.") from None
    return [value_from_text(params, name, part.strip()) for part in text.split(",")]


def _offers_none(annotation: Any) -> bool:
    """Whether the word is one of a parameter's choices, as in ``Literal["none"] | str | None``."""
    return any(part == "none" or _offers_none(part) for part in get_args(annotation))
