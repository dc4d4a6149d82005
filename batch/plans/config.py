"""What was asked for: a preset, then a config file, then the command line, each overriding the last."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.batch.plans.studies import Study
from llmabm.errors import unknown
from llmabm.llm.keys import refuse_keys
from llmabm.parameters import check_size
from llmabm.prompts import read_toml

MOST_STEPS = 10**9


@dataclass
class Config:
    """A setting is a parameter, ``llm``, or ``prompts.NAME``. It has one value or is varied."""

    settings: dict[str, Any] = field(default_factory=dict)
    vary: dict[str, list[Any]] = field(default_factory=dict)
    llm_options: dict[str, Any] = field(default_factory=dict)
    runs: int | None = None
    runs_at_once: int | None = None
    preset_claims: object = None

    def update(self, settings: Mapping[str, Any], vary: Mapping[str, Any]) -> None:
        settings, vary = flat(settings), flat(vary)
        if both := settings.keys() & vary.keys():
            raise InputError(f"{min(both)} is both set and varied. Do one or the other.")
        for name, values in vary.items():
            if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
                raise InputError(f"To vary {name}, give a list of values, not {values!r}.")
        check_size("The number of runs", self.runs)
        self.settings = {name: value for name, value in self.settings.items() if name not in vary} | settings
        self.vary = {name: values for name, values in self.vary.items() if name not in settings}
        self.vary |= {name: list(values) for name, values in vary.items()}

    def read(self, path: Path) -> None:
        data = read_toml(path)
        tables = {name: data.pop(name, {}) for name in ("vary", "llm_options")}
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise InputError(f"In {path}, {name} must be a table, under a line [{name}].")
        self.runs, self.runs_at_once = data.pop("runs", self.runs), data.pop("runs_at_once", self.runs_at_once)
        self.llm_options |= tables["llm_options"]
        self.update(data, tables["vary"])

    def read_preset(self, study: Study, name: str) -> None:
        presets = study.presets()
        if name not in presets:
            raise unknown("preset", name, presets)
        self.read(presets[name])
        if "claims" not in study.model.Params.model_fields:
            self.preset_claims = self.settings.pop("claims", None)


def flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as a user gave them, with each prompt as ``prompts.NAME``. All such settings are screened here."""
    flat = dict(settings)
    for name, value in flat.items():
        check_size(f"The setting {name}", value)
    refuse_keys_in_settings(flat)
    steps = flat.get("steps")
    if any(isinstance(each, int | float) and each > MOST_STEPS for each in (steps if type(steps) is list else [steps])):
        raise InputError(f"A run can have at most {MOST_STEPS:,} steps.")
    prompts = flat.pop("prompts", {})
    if not isinstance(prompts, Mapping):
        raise InputError("Name the prompt to change, as in prompts.NAME.")
    return flat | {f"prompts.{name}": value for name, value in prompts.items()}


def refuse_keys_in_settings(settings: Mapping[str, Any]) -> None:
    """Specs and LLM options are left to the back ends, since a user's own may take a key."""
    recorded = {name: value for name, value in settings.items() if name not in ("llm", "llms")}
    refuse_keys(recorded, "setting", "read it from os.environ where your code needs it", for_llm=False)
