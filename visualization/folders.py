"""A run folder as a page's setups: its report, and a replay of each of its first runs."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.batch.api import plan_of
from llmabm.batch.folders.folder import CALLS, RunFolder, open_run
from llmabm.batch.plans.plan import Plan
from llmabm.batch.plans.studies import Study
from llmabm.batch.running.reproduce import reproduce
from llmabm.llm import Session
from llmabm.llm.replay import replay_session
from llmabm.llm.session import RunContext
from llmabm.models import STUDIES
from llmabm.parameters import leaves
from llmabm.results import describe
from llmabm.visualization.privacy import Aliased, is_private, public
from llmabm.visualization.setups import RunSetup, model_flag

MOST_RUNS = 200


def in_folder(path: Path, trusted: Sequence[Study], *, shared: bool) -> list[RunSetup]:
    """A folder decides no code: a user's model is replayed only if it is ``trusted``."""
    folder, name = open_run(path), path.resolve().name
    manifest, made_by = folder.manifest, folder.manifest["study"].get("name")
    own = next((each for each in trusted if each.name == made_by), None)
    flags = [] if shared else [str(path), *(model_flag(own) if own or made_by in STUDIES else ["--model", made_by])]
    kind: Any = "Recorded" if any(each.get("questions") for each in manifest.get("models", [])) else "Rule-based"
    llm = (public if shared else str)(str(manifest.get("llm")))
    report = RunSetup(
        name, f"{name}: the report", kind if folder.finished else "Recorded", llm, flags=flags, folder=folder
    )
    runs, notes = [], []
    try:
        if manifest.keys() & {"forks", "rewording"}:
            raise InputError("The app shows this folder's report, but cannot step through a fork or a reworded run.")
        plan = plan_of(folder, own.model if own else None, advice="start the app with")
        if own:
            reproduce(folder, plan, min(len(plan), MOST_RUNS))
        runs = [_run(report, folder, plan, *each, shared) for each in enumerate(itertools.islice(plan, MOST_RUNS))]
        notes += [f"The first {MOST_RUNS} of its {len(plan):,} runs are listed."] * (len(plan) > MOST_RUNS)
    except InputError as error:
        notes.append("Its runs cannot be stepped through here." if shared else str(error))
    settings = leaves([manifest.get(part, {}) for part in ("llm", "parameters", "vary", "conditions", "forks")])
    if is_withheld := shared and any(map(is_private, [*settings, *manifest.get("inputs", ())])):
        notes.append("Its report is not shown to a class, since it may name the host's files or servers.")
    runs = [replace(each, note=" ".join(notes)) for each in runs]
    return runs if runs and is_withheld else [replace(report, note=" ".join(notes), has_report=not is_withheld), *runs]


def _run(report: RunSetup, folder: RunFolder, plan: Plan, number: int, run: Any, shared: bool) -> RunSetup:
    (cell, seed), real = run, dict[str, str]()
    llm, prompts, params = plan.separated(cell)
    if shared:
        with folder.store() as store:
            known = [*store.input_hashes(), *store.backends(), *plan.roster.named]
        real = {public(each): each for each in [*known, *leaves([llm, params])] if each in known}
        aliased = [name for name, value in params.items() if any(each in known for each in leaves(value))]
        llm, params = public(llm), params | {name: public(params[name]) for name in aliased}
        cell = {name: public(value) for name, value in cell.items()}
    return replace(
        report,
        name=f"{report.name}-{number}",
        label=f"{report.name}, run {number}: {describe(cell | {'seed': seed})}",
        llm_name=llm,
        study=plan.study,
        settings={**params, "seed": seed, "prompts": prompts},
        connect=functools.partial(_replay, llm, folder, plan, real),
    )


def _replay(llm: str, folder: RunFolder, plan: Plan, real: dict[str, str]) -> tuple[str, Session]:
    return llm, Aliased(replay_session(folder.path / CALLS).for_run(RunContext(roster=plan.roster)), real)
