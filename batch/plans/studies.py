"""From a study's name, or ``file.py:Class``, to a model class that can be run."""

import functools
import inspect
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMModel, Parameters
from llmabm.batch.plans.imported_files import SourceThatRan
from llmabm.batch.plans.worker_files import UserCode, user_code
from llmabm.competence import SKILLS
from llmabm.errors import unknown
from llmabm.model.constructors import required_non_parameter
from llmabm.models import REMOVED_SETTINGS, STUDIES
from llmabm.prompts import Prompts
from llmabm.user_code.fingerprints import fingerprint
from llmabm.user_code.importing import from_file

NO_FILE = "notebook"
_RESERVED = {"llm", "llm_options", "prompts", "session", "rng", "run", "runs", "vary"}


@dataclass(frozen=True)
class Study:
    name: str
    model: type[LLMModel]
    file: Path | None
    reference: Path | None = None
    """Its ``reference_data``, as this machine finds it. A worker may have the code elsewhere."""

    @property
    def built_in(self) -> bool:
        return self.name in STUDIES

    @property
    def description(self) -> str:
        return (self.model.__doc__ or "").strip().partition("\n")[0]

    def presets(self) -> dict[str, Path]:
        """The config files in a ``presets`` folder beside the model's file."""
        return {path.stem: path for path in sorted(self.file.parent.glob("presets/*.toml"))} if self.file else {}

    def without_removed(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A stored config or manifest lists every setting, and so may have one that the study has lost."""
        removed = REMOVED_SETTINGS.get(self.name, {}) | {"prompts.mind_asked": None}  # Any model with a mind had it.
        for name, value in removed.items():
            if value is not None and settings.get(name, value) != value:
                raise InputError(f"{self.name} no longer has the setting {name}, and always runs as with {value}.")
        return {name: value for name, value in settings.items() if name not in removed}

    def with_prompts(self, templates: dict[str, str]) -> "Study":
        """The same study, for where its file of prompts is not to be had."""
        load: Any = classmethod(lambda _, overrides=None: Prompts(templates, overrides))
        members = {"load_prompts": load, "__module__": self.model.__module__, "__doc__": self.model.__doc__}
        return Study(self.name, type(self.model.__name__, (self.model,), members), self.file, self.reference)

    def code(self) -> UserCode | None:
        return user_code(self.file, self.model.__module__) if self.file and not self.built_in else None

    @functools.cached_property
    def source(self) -> SourceThatRan:
        return SourceThatRan(None if self.built_in else self.file, self.model.__module__)

    def record(self) -> dict[str, Any]:
        """How a manifest names this study. A user's file has its hash there, as have those that it has imported."""
        record = {"name": self.name, "behaviour_version": self.model.behaviour_version}
        return record | (self.source.hashes() or {"source_sha256": self._fingerprint})

    def is_as_recorded(self, record: dict[str, Any]) -> bool:
        """Whether nothing but comments has been edited since a manifest's ``study`` was written."""
        if record.get("source_sha256") is None or not self.source.hashes():
            return record.get("source_sha256") in (None, self._fingerprint)
        return self.source.matches(record)

    @functools.cached_property
    def _fingerprint(self) -> str | None:
        """Of a model with no file, as in a notebook."""
        return None if self.built_in or self.file else fingerprint(self.model, with_data=False)


def load_study(study: str | type[LLMModel]) -> Study:
    model: Any = study
    if isinstance(study, str):
        if study in STUDIES:
            model = pkgutil.resolve_name(STUDIES[study])
        elif ".py" in study:
            model = from_file(study, LLMModel, "MyModel")
        else:
            own = f"To run a scenario, write: scenario --set file={study}" if study.endswith(".toml") else ""
            raise InputError(f"{unknown('study', study, STUDIES)} {own or 'Name your own model as file.py:Class.'}")
    if not (inspect.isclass(model) and issubclass(model, LLMModel)):
        raise InputError(f"{study} is not a subclass of llmabm.LLMModel.")
    _check(model)
    try:
        file: Path | None = Path(inspect.getfile(model))
    except (TypeError, OSError):
        file = None
    file = file if file and file.is_file() else None
    # Only a study of the same class name is imported to compare, so one study's start-up never pays for another's.
    namesakes = {name: target for name, target in STUDIES.items() if target.endswith(f":{model.__name__}")}
    built_in = [name for name, target in namesakes.items() if model is pkgutil.resolve_name(target)]
    name = built_in[0] if built_in else f"{file.name if file else NO_FILE}:{model.__name__}"
    found = Study(name, model, file, *model._files_named_by("reference_data"))
    if edited := found.source.edited():
        raise InputError(
            f"{edited[0]} has been edited since it was imported, so {model.__name__} would run its old code. Restart "
            'Python or reload the module, or name the model as "file.py:Class", which is always read afresh.'
        )
    return found


def _check(model: type[LLMModel]) -> None:
    name = model.__name__
    if not (inspect.isclass(model.Params) and issubclass(model.Params, Parameters)):
        raise InputError(f"{name}.Params must be a subclass of llmabm.Parameters.")
    if taken := _RESERVED & model.Params.model_fields.keys():
        raise InputError(f"{name} cannot have a parameter named {min(taken)!r}: llmabm uses that name.")
    if not isinstance(model.reference_data, str | Path | None):
        raise InputError(f'{name}.reference_data must name one file, such as "observed.csv".')
    if isinstance(model.needed_skills, str):
        raise InputError(f"{name}.needed_skills must be a list of names, such as [{model.needed_skills!r}].")
    for skill in model.needed_skills:
        if skill not in SKILLS:
            raise unknown(f"skill in {name}.needed_skills:", skill, SKILLS)
    if lacking := required_non_parameter(model):
        raise InputError(
            f"{name} needs the argument {lacking}, which a command cannot give. Let it be a number, text or a list, "
            "or give it a default."
        )
    if model.total_steps is LLMModel.total_steps and "steps" not in model.Params.model_fields:
        if later := [base for base in model.__mro__[model.__mro__.index(LLMModel) + 1 :] if "step" in vars(base)][:-1]:
            raise InputError(f"Put LLMModel last, as in `class {name}({later[0].__name__}, LLMModel)`.")
        raise InputError(f"{name} does not say how long it runs. Add `steps: int = 10` to its Params.")
