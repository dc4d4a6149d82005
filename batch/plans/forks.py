"""A change to a model part-way through its run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from llmabm import InputError, LLMAgent, LLMModel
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
    """What the manifest says of ``change``: its name."""
    rendered: set[str] = field(default_factory=set, compare=False)
    """The prompts that any run has filled in since the change."""
    unreached: set[str] = field(default_factory=set, compare=False)
    """The settings that, in some run, changed for no agent."""

    def record(self) -> dict[str, Any]:
        return {"step": self.step, "settings": self.settings, "parent": self.parent, "change": self.function}

    def apply(self, model: LLMModel) -> None:
        before, settings = model.params, self.settings
        agents = [agent for agent in model.agents if isinstance(agent, LLMAgent)]
        noise = {
            name: [getattr(agent, name) for agent in agents]
            for name in ("temperature", "top_p")
            if settings.get(name, was := getattr(before, name)) != was
        }
        model.params = before.model_copy(update={name: settings[name] for name in parameters_in(settings)})
        for name in noise:
            for agent in agents:
                if name in agent._from_the_model and getattr(agent, name) == getattr(before, name):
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
        if agents:
            self.unreached.update(name for name in noise if noise[name] == [getattr(each, name) for each in agents])
            if "llm" in settings and all(agent._source for agent in agents):
                self.unreached.add("llm")


def ignored_changes(forks: Sequence[Fork]) -> Iterator[str]:
    """Cautions, once the runs have ended."""
    for place, fork in enumerate(forks):
        for name in sorted(fork.unreached):
            yield f"The fork changed {name}, but every agent had been given its own, and kept it."
        rendered = {PROMPT + name for later in forks[place:] for name in later.rendered}
        for name in fork.settings:
            if name.startswith(PROMPT) and name not in rendered:
                yield f"The fork changed {name}, but the model did not fill it in again, so that changed nothing."


def function_record(change: Any) -> dict[str, str] | None:
    if change is None:
        return None
    if not callable(change):
        raise InputError(f"change must be a function of the model, not {change!r}.")
    return {"name": getattr(change, "__name__", type(change).__name__)}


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
            advice = f" If each step reads it from self.params, list it in {model.__name__}.changeable."
            problem = f"{name} cannot change during a run. These can: {', '.join(allowed)} and prompts."
            raise InputError(problem if model.changeable else problem + advice)
