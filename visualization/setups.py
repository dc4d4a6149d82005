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
from llmabm.batch.plans.studies import Study, load_study
from llmabm.batch.recordings import Recording, recordings
from llmabm.llm import Backend, Budget, Session
from llmabm.llm.replay import replay_session
from llmabm.llm.roster import Roster
from llmabm.results import describe
from llmabm.views import Control, Slider

MOST_RUNS = 200


@dataclass(frozen=True, eq=False)
class RunSetup:
    """``label`` tells it from the page's others. With no ``study``, there is only a folder's report to show."""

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

    @functools.cached_property
    def start(self) -> dict[str, Any]:
        """Every parameter's starting value."""
        given = {name: value for name, value in self.settings.items() if name != "prompts"}
        return dict(self.study.model.Params.checked(given)) if self.study else {}

    @functools.cached_property
    def controls(self) -> dict[str, Control]:
        """Each reaches the starting value. A folder has none."""
        if self.folder or not self.study:
            return {}
        model = self.study.model
        controls = model.viewer().controls(model.Params.model_construct(**self.start)) | {"seed": Slider(0, 20, 1)}
        return {
            name: each._replace(low=min(each.low, now), high=max(each.high, now)) if isinstance(each, Slider) else each
            for name, each in controls.items()
            if (now := self.start[name]) is not None
        }

    def checked(self, name: str, value: Any) -> Any:
        """A browser may send anything, and only a control's own values pass."""
        control = self.controls.get(name, [])
        if not isinstance(control, Slider):
            if value in control:
                return control[control.index(value)]
        elif type(value) in (int, float) and control.low <= value <= control.high:
            return round(value) if isinstance(control.step, int) else round(float(value), 10)
        raise InputError(f"{name} cannot be set to {value!r} here.")

    def changed(self, changes: Mapping[str, Any], name: str, value: Any) -> dict[str, Any]:
        """The visitor's changes with one more, and whatever else must change to go with it."""
        assert self.study
        wanted = {**changes, name: self.checked(name, value)}
        return wanted | self.study.model.viewer().implied(self.start | wanted)

    def command(self, changes: Mapping[str, Any]) -> str:
        if self.folder or not self.study:
            return shlex.join(["llmabm", "replay", *self.flags, "--out", "again"])
        study, settings = self.study, dict(self.settings) | dict(changes)
        target = study.name if study.built_in else f"{study.file or 'file.py'}:{study.model.__name__}"
        words = ["llmabm", "run", target, *self.flags, "--seed", str(settings.pop("seed"))]
        settings |= {f"prompts.{name}": text for name, text in settings.pop("prompts", {}).items()}
        for name, value in settings.items():
            words += ["--set", f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"]
        return shlex.join(words)


def recorded(recording: Recording, settings: Mapping[str, Any] | None = None) -> RunSetup:
    name = recording.llm.rpartition("/")[2]
    return RunSetup(
        f"Recorded: {recording.name}",
        "Recorded",
        name,
        load_study(recording.study),
        {"seed": 0, **recording.settings, **(settings or {})},
        lambda: (recording.llm_name, recording.session()),
        _flags(recording.llm, recording.llm_options),
        f"The recording covers: {recording.covers[0].lower()}{recording.covers[1:]}",
        recording.questions,
    )


def live(
    study: Study, llm: str | Backend, options: Mapping[str, Any], settings: Mapping[str, Any], budget: Budget
) -> RunSetup:
    """Each simulation gets a back end of its own, so that one visitor's errors and limits are not another's."""

    def connect() -> tuple[Backend, Session]:
        session = Session(None, budget)
        session.roster = Roster.of([llm], settings, options)
        return session.roster.main[0], session

    name = str(Roster.of([llm], settings, options).main[0])
    setup = RunSetup(
        f"Live: {name}",
        "Live",
        name,
        study,
        {"seed": 0, **settings},
        connect,
        _flags(llm if isinstance(llm, str) else name, options),
    )
    _ = setup.controls  # A wrong setting is named now.
    return setup


def named(model: str | type[LLMModel], llm: str | Backend | None, settings: Mapping[str, Any]) -> RunSetup:
    """With no ``llm``, a recording's name means the recording."""
    if llm is None and isinstance(model, str) and model in recordings():
        return recorded(recordings()[model], settings)
    study = load_study(model)
    return live(study, llm or study.model.default_llm, {}, settings, Budget())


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
    except InputError as error:
        note = str(error)
    else:
        note = f"The first {MOST_RUNS} of its {len(plan):,} runs are listed." if len(plan) > MOST_RUNS else ""
        for number, (cell, seed) in enumerate(itertools.islice(plan, MOST_RUNS)):
            name, prompts, params = plan.separated(cell)
            runs.append(
                RunSetup(
                    f"{path.name}, run {number}: {describe(cell | {'seed': seed})}",
                    llm_name=name,
                    study=plan.study,
                    settings={**params, "seed": seed, "prompts": prompts},
                    connect=functools.partial(_replay, name, path, plan.roster),
                    **common,
                )
            )
    return [RunSetup(f"{path.name}: the report", llm_name=llm, note=note, **common), *runs]


def _replay(llm: str, path: Path, roster: Roster) -> tuple[str, Session]:
    session = replay_session(path / CALLS)
    session.roster = roster
    return llm, session


def _flags(llm: str, options: Mapping[str, Any]) -> list[str]:
    return ["--llm", llm, *(word for name, value in options.items() for word in ("--llm-option", f"{name}={value}"))]
