"""Where a page's replies come from: a recording, a run folder or a live model."""

import functools
import itertools
import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from llmabm import InputError, LLMModel
from llmabm.batch.api import plan_of
from llmabm.batch.folders.folder import CALLS, RunFolder, open_run
from llmabm.batch.plans.forks import Fork
from llmabm.batch.plans.studies import Study, load_study
from llmabm.batch.recordings import Recording, recordings
from llmabm.batch.running.reproduce import reproduce
from llmabm.llm import Backend, Budget, LocalLLM, Session
from llmabm.llm.budget import Ledger
from llmabm.llm.calibrated.backend import uncalibrated
from llmabm.llm.keys import hidden
from llmabm.llm.replay import replay_session
from llmabm.llm.roster import Roster
from llmabm.llm.session import RunContext
from llmabm.results import describe
from llmabm.views import Control
from llmabm.visualization.connections import AskBeforeDownloading
from llmabm.visualization.lessons import Lesson, lesson_of

MOST_RUNS = 200


@dataclass(frozen=True, eq=False)
class RunSetup:
    """``name`` tells it from the page's others. With no ``study``, there is only a folder's report to show."""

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

    @functools.cached_property
    def start(self) -> dict[str, Any]:
        """Every parameter's starting value."""
        given = {name: value for name, value in self.settings.items() if name != "prompts"}
        return dict(self.study.model.Params.checked(given)) if self.study else {}

    @functools.cached_property
    def controls(self) -> dict[str, Control]:
        """The viewer's, at the starting values."""
        if self.folder or not self.study:
            return {}
        return self.study.model.viewer().controls(self.study.model.Params.model_construct(**self.start))

    @functools.cached_property
    def lesson(self) -> Lesson:
        if not self.study:
            return Lesson(question=self.label)
        lesson = lesson_of(self.study.model, as_built=not self.folder)
        possible = [
            each for each in lesson.experiments if "temperature" in self.controls or "temperature" not in each.set
        ]
        return lesson.model_copy(update={"experiments": possible})

    def command(self, changes: Mapping[str, Any]) -> str:
        if self.folder or not self.study:
            return shlex.join(["llmabm", "replay", *self.flags, "--out", "again"])
        settings, target = dict(self.settings) | dict(changes), [self.study.name, *self._own_model()][-1]
        words = ["llmabm", "run", target, *self.flags, "--seed", str(settings.pop("seed"))]
        settings |= {f"prompts.{name}": text for name, text in settings.pop("prompts", {}).items()}
        return shlex.join([*words, *_sets(settings)])

    def fork_command(self, fork: Fork, parent: str) -> str:
        return shlex.join(
            ["llmabm", "fork", parent, "--step", str(fork.step), *self._own_model(), *self.flags, *_sets(fork.settings)]
        )

    def _own_model(self) -> list[str]:
        study = self.study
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
    start = {"seed": 0, **settings}
    setup = RunSetup(
        name, f"Live: {backend}", "Live", str(backend), study, start, connect, flags, may_download=may_download
    )
    _ = setup.start  # A wrong setting is named now.
    return setup


def named(model: str | type[LLMModel], llm: str | Backend | None, settings: Mapping[str, Any]) -> RunSetup:
    """With no ``llm``, a recording's name means the recording. With no ``settings``, it starts as its lesson says."""
    if llm is None and isinstance(model, str) and model in recordings():
        recording = recordings()[model]
        return recorded(recording, settings or lesson_of(load_study(recording.study).model).start)
    study = load_study(model)
    return live(study, llm, {}, settings or lesson_of(study.model).start, Budget())


def in_folder(path: Path, trusted: Sequence[Study]) -> list[RunSetup]:
    """Its report and first runs. A folder decides no code: a user's model is replayed only if it is ``trusted``."""
    folder = open_run(path)
    own = next((each.model for each in trusted if each.name == folder.manifest["study"].get("name")), None)
    asked = any(each.get("questions") for each in folder.manifest.get("models", [])) or not folder.finished
    common: dict[str, Any] = {"kind": "Recorded" if asked else "Rule-based", "flags": [str(path)], "folder": folder}
    llm, runs, note = str(folder.manifest.get("llm")), [], ""
    try:
        if folder.manifest.keys() & {"forks", "rewording"}:
            raise InputError("The app shows this folder's report, but cannot step through a fork or a reworded run.")
        plan = plan_of(folder, own, advice="start the app with")
        if own:
            reproduce(folder, plan, min(len(plan), MOST_RUNS))
    except InputError as error:
        note = str(error)
    else:
        note = f"The first {MOST_RUNS} of its {len(plan):,} runs are listed." if len(plan) > MOST_RUNS else ""
        for number, (cell, seed) in enumerate(itertools.islice(plan, MOST_RUNS)):
            name, prompts, params = plan.separated(cell)
            runs.append(
                RunSetup(
                    f"{path.name}-{number}",
                    f"{path.name}, run {number}: {describe(cell | {'seed': seed})}",
                    llm_name=name,
                    study=plan.study,
                    settings={**params, "seed": seed, "prompts": prompts},
                    connect=functools.partial(_replay, name, path, plan.roster),
                    **common,
                )
            )
    return [RunSetup(path.name, f"{path.name}: the report", llm_name=llm, note=note, **common), *runs]


def _replay(llm: str, path: Path, roster: Roster) -> tuple[str, Session]:
    return llm, replay_session(path / CALLS).for_run(RunContext(roster=roster))


def _flags(llm: str, options: Mapping[str, Any]) -> list[str]:
    options = hidden(options)
    return ["--llm", llm, *(word for name, value in options.items() for word in ("--llm-option", f"{name}={value}"))]
