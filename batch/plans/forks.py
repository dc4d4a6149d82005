"""A change to a model part-way through its run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from llmabm import InputError, LLMModel
from llmabm.batch.plans.notebooks import fingerprint
from llmabm.results import describe

PROMPT = "prompts."
PARENT = "the parent's tables"
"""Under this name, a fork's store keeps what its report needs of the folder that it came from."""
ALWAYS_CHANGEABLE = "temperature", "top_p", "llm"

Change = Callable[[Any], object]


@dataclass(frozen=True)
class Fork:
    """After ``step``, the ``settings`` hold and ``change`` is called. ``parent`` is a hash of the parent's replies."""

    step: int
    settings: dict[str, Any]
    parent: str
    change: Change | None = None
    function: dict[str, str] | None = None
    """The name and hash of ``change``, taken before it has run and altered anything that it refers to."""
    rendered: set[str] = field(default_factory=set, compare=False)
    """The prompts that any run has filled in since the change."""

    def record(self) -> dict[str, Any]:
        return {"step": self.step, "settings": self.settings, "parent": self.parent, "change": self.function}

    def unused_prompts(self) -> list[str]:
        changed = [name.removeprefix(PROMPT) for name in self.settings if name.startswith(PROMPT)]
        return [name for name in changed if name not in self.rendered]

    def apply(self, model: LLMModel) -> None:
        before, settings = model.params, self.settings
        model.params = before.model_copy(update={name: settings[name] for name in parameters_in(settings)})
        for name in settings.keys() & {"temperature", "top_p"}:
            for agent in model.agents:
                if name in getattr(agent, "_from_the_model", ()) and getattr(agent, name) == getattr(before, name):
                    setattr(agent, name, settings[name])
        if "llm" in settings:
            model._llm = settings["llm"]
            vars(model).pop("_source", None)
        prompts = {name.removeprefix(PROMPT): text for name, text in settings.items() if name.startswith(PROMPT)}
        model.prompts.templates.update(prompts)  # In place, since agents may hold this object.
        model.prompts.rendered = self.rendered
        if settings:
            model.after_fork(set(settings))
        if self.change:
            self.change(model)


def function_record(change: Any) -> dict[str, str] | None:
    if change is None:
        return None
    if not callable(change):
        raise InputError(f"change must be a function of the model, not {change!r}.")
    return {"name": getattr(change, "__name__", type(change).__name__), "sha256": fingerprint(change)}


def what_changed(fork: dict[str, Any]) -> str:
    """``fork`` is as the manifest has it."""
    changes = [describe(fork["settings"], 200), fork["change"] and f"the function {fork['change']['name']}"]
    return f"After step {fork['step']}, the fork took {' and '.join(filter(None, changes)) or 'no change'}."


def parameters_in(settings: dict[str, Any]) -> list[str]:
    return [name for name in settings if name != "llm" and not name.startswith(PROMPT)]


def check_changeable(model: type[LLMModel], settings: dict[str, Any]) -> None:
    allowed = [*ALWAYS_CHANGEABLE, *model.changeable]
    for name in parameters_in(settings):
        if name in model.Params.model_fields and name not in allowed:
            advice = (
                ""
                if model.changeable
                else f" If each step reads it from self.params, list it in {model.__name__}.changeable."
            )
            raise InputError(f"{name} cannot change during a run. These can: {', '.join(allowed)} and prompts.{advice}")
