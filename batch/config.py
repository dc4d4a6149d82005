"""What was asked for: a preset, then a config file, then the command line, each overriding the last."""

import contextlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from llmabm import InputError, Parameters
from llmabm.batch.studies import Study
from llmabm.errors import unknown
from llmabm.prompts import read_toml


@dataclass
class Config:
    """A setting is a parameter, ``llm``, or ``prompts.NAME``. It has one value or is varied."""

    settings: dict[str, Any] = field(default_factory=dict)
    vary: dict[str, list[Any]] = field(default_factory=dict)
    llm_options: dict[str, Any] = field(default_factory=dict)
    runs: int | None = None

    def update(self, settings: Mapping[str, Any], vary: Mapping[str, Any]) -> None:
        settings, vary = _flat(settings), _flat(vary)
        if both := settings.keys() & vary.keys():
            raise InputError(f"{min(both)} is both set and varied. Do one or the other.")
        for name, values in vary.items():
            if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
                raise InputError(f"To vary {name}, give a list of values, not {values!r}.")
        self.settings = {name: value for name, value in self.settings.items() if name not in vary} | settings
        self.vary = {name: values for name, values in self.vary.items() if name not in settings}
        self.vary |= {name: list(values) for name, values in vary.items()}

    def read(self, path: Path) -> None:
        data = read_toml(path)
        tables = {name: data.pop(name, {}) for name in ("vary", "llm_options")}
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise InputError(f"In {path}, {name} must be a table, under a line [{name}].")
        self.runs = data.pop("runs", self.runs)
        self.llm_options |= tables["llm_options"]
        self.update(data, tables["vary"])

    def read_preset(self, study: Study, name: str) -> None:
        presets = study.presets()
        if name not in presets:
            raise unknown("preset", name, presets)
        self.read(presets[name])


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
    with contextlib.suppress(ValueError):
        readings += [] if text in ("true", "false") else [json.loads(text)]
    adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    for reading in readings:
        with contextlib.suppress(ValidationError):
            return adapter.validate_python(reading)
    return text


def values_from_text(params: type[Parameters], name: str, text: str) -> list[Any]:
    """Values separated by commas or, where they hold commas themselves, a JSON list."""
    if text.startswith("["):
        try:
            return list(json.loads(text))
        except ValueError as error:
            raise InputError(f"The values of {name} are not a JSON list: {error}.") from None
    return [value_from_text(params, name, part.strip()) for part in text.split(",")]


def _offers_none(annotation: Any) -> bool:
    """Whether the word is one of a parameter's choices, as in ``Literal["none"] | str | None``."""
    return any(part == "none" or _offers_none(part) for part in get_args(annotation))


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat = dict(settings)
    prompts = flat.pop("prompts", {})
    if not isinstance(prompts, Mapping):
        raise InputError("Name the prompt to change, as in prompts.NAME.")
    return flat | {f"prompts.{name}": value for name, value in prompts.items()}
