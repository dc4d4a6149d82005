"""Where a page's replies come from: a recording or a live LLM, or as ``folders`` has it, a run folder."""

import functools
import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from llmabm import InputError, LLMModel
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.plans.forks import Fork
from llmabm.batch.plans.studies import Study, load_study
from llmabm.batch.recordings import Recording, recordings
from llmabm.batch.running.probing import workable
from llmabm.llm import Backend, Budget, LocalLLM, Session
from llmabm.llm.budget import Ledger
from llmabm.llm.calibrated.backend import uncalibrated
from llmabm.llm.keys import hidden
from llmabm.llm.roster import Roster
from llmabm.llm.session import RunContext
from llmabm.parameters import leaves
from llmabm.views import Control, Slider, TextBox
from llmabm.visualization.connections import AskBeforeDownloading
from llmabm.visualization.lessons import Lesson, lesson_of


@dataclass(frozen=True, eq=False)
class RunSetup:
    """``name`` tells it from the page's others. With no ``study``, there is at most a folder's report to show.

    With no ``flags``, the page gives no command. ``components`` are the user's own, for Solara.
    """

    name: str
    label: str
    kind: Literal["Live", "Recorded", "Rule-based"]
    llm_name: str
    study: Study | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Where the parameters start, with the seed and any prompts."""
    connect: Callable[[], tuple[str | Backend, Session]] | None = None
    flags: Sequence[str] = ()
    note: str = ""
    questions: Sequence[str] = ()
    folder: RunFolder | None = None
    instead: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    may_download: set[str] = field(default_factory=set)
    has_report: bool = False
    components: Sequence[Any] = ()
    probed_on: Backend | None = None
    """For a user's own model, the LLM that placeholders stand in for while its controls are tried."""

    @functools.cached_property
    def start(self) -> dict[str, Any]:
        """Every parameter's starting value."""
        given = {name: value for name, value in self.settings.items() if name != "prompts"}
        return dict(self.study.model.Params.checked(given)) if self.study else {}

    @functools.cached_property
    def controls(self) -> dict[str, Control]:
        """Those on offer at the starting values."""
        declared = self.declared({})
        if not (self.study and self.probed_on):
            return declared
        return workable(self.study.model, self.probed_on, {**self.start, **self.settings}, declared)

    def declared(self, chosen: Mapping[str, Any]) -> dict[str, Control]:
        """The viewer's controls and the seed. Each slider reaches its starting value."""
        if self.folder or not self.study:
            return {}
        model, start = self.study.model, self.start
        found = model.viewer().controls(model.Params.model_construct(**{**start, **chosen}))
        return {
            name: each._replace(low=min(each.low, now), high=max(each.high, now)) if isinstance(each, Slider) else each
            for name, each in (found | {"seed": Slider(0, 20, 1)}).items()
            if (now := start[name]) is not None or isinstance(each, TextBox)
        }

    @functools.cached_property
    def lesson(self) -> Lesson:
        if not self.study:
            return Lesson(question=self.label)
        lesson = lesson_of(self.study.model, as_built=not self.folder)
        has_temperature = "temperature" in self.declared({})
        possible = [each for each in lesson.experiments if has_temperature or "temperature" not in each.set]
        return lesson.model_copy(update={"experiments": possible})

    def command(self, changes: Mapping[str, Any]) -> str:
        if self.folder or not self.study:
            return shlex.join(["llmabm", "replay", *self.flags, "--out", "again"])
        settings, target = dict(self.settings) | dict(changes), [self.study.name, *model_flag(self.study)][-1]
        words = ["llmabm", "run", target, *self.flags, "--seed", str(settings.pop("seed"))]
        settings |= {f"prompts.{name}": text for name, text in settings.pop("prompts", {}).items()}
        return shlex.join([*words, *_sets(settings)])

    def fork_command(self, fork: Fork, parent: str) -> str:
        flags = [*model_flag(self.study), *self.flags, *_sets(fork.settings)]
        return shlex.join(["llmabm", "fork", parent, "--step", str(fork.step), *flags])


def model_flag(study: Study | None) -> list[str]:
    return [] if not study or study.built_in else ["--model", f"{study.file or 'file.py'}:{study.model.__name__}"]


def _sets(settings: Mapping[str, Any]) -> list[str]:
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, default=str) for name, value in settings.items()
    }
    return [word for name, text in texts.items() for word in ("--set", f"{name}={text}")]


def recorded(recording: Recording, settings: Mapping[str, Any] | None = None) -> RunSetup:
    name, study = recording.llm.rpartition("/")[2], load_study(recording.study)
    return RunSetup(
        recording.name,
        f"Recorded: {recording.name}",
        "Recorded",
        name,
        study,
        {"seed": 0, **recording.settings, **(settings or {})},
        lambda: (recording.llm_name, recording.session()),
        _flags(recording.llm, recording.llm_options),
        f"The recording covers: {recording.covers[0].lower()}{recording.covers[1:]}",
        recording.questions,
        instead=recording.instead,
    )


def live(
    study: Study,
    llm: str | Backend | None,
    options: Mapping[str, Any],
    settings: Mapping[str, Any],
    spending: Budget | Ledger,
    name: str = "live",
) -> RunSetup:
    """Each simulation gets a back end of its own, so that one visitor's errors and limits are not another's.

    A budget is each simulation's own, and a ledger is shared. Only an ``llm`` that is named downloads without asking.
    """
    spec = llm or study.model.default_llm
    backend = Roster.of([spec], settings, options).main[0]
    may_download = {local.model} if llm and isinstance(local := uncalibrated(backend), LocalLLM) else set()

    def connect() -> tuple[Backend, Session]:
        budget, ledger = (spending, None) if isinstance(spending, Budget) else (None, spending)
        session = Session(None, budget, ledger=ledger, on_miss=AskBeforeDownloading(may_download))
        roster = Roster.of([spec], settings, options)
        return roster.main[0], session.for_run(RunContext(roster=roster))

    flags = _flags(spec if isinstance(spec, str) else str(backend), options)
    setup = RunSetup(name, f"Live: {backend}", "Live", str(backend), study, {"seed": 0, **settings}, connect, flags)
    setup = replace(setup, may_download=may_download, probed_on=None if study.built_in else backend)
    _ = setup.start  # A wrong setting is named now.
    return setup


def named(model: str | type[LLMModel], llm: str | Backend | None, settings: Mapping[str, Any]) -> RunSetup:
    """With no ``llm``, a recording's name means the recording. With no ``settings``, it starts as its lesson says."""
    if llm is None and isinstance(model, str) and model in recordings():
        recording = recordings()[model]
        return recorded(recording, settings or lesson_of(load_study(recording.study).model).start)
    study = load_study(model)
    return live(study, llm, {}, settings or lesson_of(study.model).start, Budget())


def checked_components(given: Any) -> list[Any]:
    """Lists are opened, and the page number that Mesa pairs with a component is dropped."""
    found = [each for each in leaves(given) if not isinstance(each, int)]
    for each in (each for each in found if not callable(each)):
        raise InputError(f"A component is a function of the model, as in SolaraViz, and not a {type(each).__name__}.")
    return found


def _flags(llm: str, options: Mapping[str, Any]) -> list[str]:
    options = hidden(options)
    return ["--llm", llm, *(word for name, value in options.items() for word in ("--llm-option", f"{name}={value}"))]
