"""``llmabm fork``: the same runs up to some step, and then a change."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMModel
from llmabm.batch.api import plan_of
from llmabm.batch.experiments.continuing import Continue, backends_of, check_belongs, finished
from llmabm.batch.folders.comparison import differences, table_files
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.folders.tables import plain
from llmabm.batch.plans.config import flat
from llmabm.batch.plans.forks import Change, Fork, check_changeable, function_record, ignored_changes
from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.attempt import Progress
from llmabm.batch.running.reproduce import not_reproduced
from llmabm.batch.running.runner import execute
from llmabm.llm import Backend, Budget, Session, records
from llmabm.llm.roster import Roster
from llmabm.results import numeric


def fork(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    /,
    *,
    step: int,
    change: Change | None = None,
    model: str | type[LLMModel] | None = None,
    llms: Iterable[str | Backend] = (),
    earlier_changes: Sequence[Change] = (),
    runs_at_once: int | None = None,
    budget: Budget | None = None,
    **settings: Any,
) -> RunFolder:
    """Copy a finished run or sweep up to a step, and go on with a change. The steps before cost no LLM calls.

    Args:
        folder: The parent. It is only read.
        out: The fork's own folder. Its tables equal the parent's up to and including ``step``.
        step: The changes hold from the next one.
        change: A function of the model, which is called once in each run, after ``step``.
        model: Your own class or "file.py:Class", as for ``replay``.
        llms: Back ends of the parent that cannot be found by their names, or that need a key.
        earlier_changes: If the parent is itself a fork, the functions that made it.
        runs_at_once: As for ``sweep``.
        budget: Caps on what the fork may spend.
        **settings: ``llm``, ``prompts``, ``temperature``, ``top_p``, and those that the model lists as ``changeable``.

    Returns:
        The finished fork. Its report draws it beside the parent.

    Raises:
        InputError: The parent has no such step, a setting cannot change, ``out`` holds something else, or the code
            no longer gives the parent's rows.
        BudgetExceeded: The next call could pass a cap. After any error, the same call resumes.

    Example::

        fork("runs/mine", "runs/alone", step=6, change=lambda model: model.agents[0].leave())
    """
    source = finished(folder)
    parent = replace(plan_of(source, model, changes=earlier_changes), runs_at_once=runs_at_once)
    return make_fork(source, parent, Path(out), step, flat(settings), change, llms, {}, budget)


def make_fork(
    source: RunFolder,
    parent: Plan,
    out: Path,
    step: int,
    settings: dict[str, Any],
    change: Change | None,
    llms: Iterable[str | Backend],
    options: Mapping[str, Any],
    budget: Budget | None,
    progress: Progress | None = None,
) -> RunFolder:
    if out.resolve() == source.path.resolve():
        raise InputError("A fork needs another folder than its parent's.")
    check_changeable(parent.study.model, settings)
    backends, named = backends_of(llms, options), dict(parent.roster.named)
    llm = settings.pop("llm", None)
    given = Roster.of([] if llm is None else [llm], settings, options)  # A key is for a server that the user names.
    if given.main:
        backends += given.main
        if [str(each) for each in parent.roster.main] != [name := str(backends[-1])] or parent.forks:
            settings["llm"], named[name] = name, backends[-1]
    _check_step(source, parent, step, has_changes=bool(settings or change))
    new = Fork(step, _checked(parent, settings), _digest(source), change, function_record(change))
    roster = replace(parent.roster, named=named, options=options, key_url=given.key_url)
    plan = replace(parent, forks=[*parent.forks, new], roster=roster)
    check_belongs(source, parent)

    def open_session(path: Path) -> Session:
        return Continue(source, backends, options, step, lambda: _tables_for_the_report(source)).session(path, budget)

    return execute(plan, out, open_session, progress, rebuild=True, check=lambda _: _check_rows(source, out, plan))


def _check_rows(source: RunFolder, out: Path, plan: Plan) -> None:
    """The parent has been reproduced, but state that outlives a run, as on a class, could still change the past."""
    new, found = plan.forks[-1], differences(source.path, out, table_files(source)[:-1], None)
    for each in found:
        if each.step <= new.step and each.table.endswith(".csv"):
            remedy = "Keep all of a run's state in its model, and none on a class or module."
            raise not_reproduced(source, f"The fork's own {each}", remedy=remedy)
    ignored = list(ignored_changes([new]))
    if not found and not new.change and 0 < len(ignored) == len(new.settings):
        remedy = "--change can alter the agents themselves."
        raise InputError(f"{' '.join(ignored)} So it has no effect to report. {remedy}")


def _tables_for_the_report(parent: RunFolder) -> dict[str, Any]:
    model = parent.model if "run" in parent.model else parent.model.assign(run=0)
    tables = {"model": model[numeric(model, set())], "results": parent.results}
    return {name: plain(table.to_dict("list")) for name, table in tables.items()}


def _check_step(source: RunFolder, parent: Plan, step: int, has_changes: bool) -> None:
    steps = [table["step"].max() for table in (source.model, source.agents) if len(table)]
    last = int(max(steps)) - has_changes if steps else step
    first = parent.forks[-1].step if parent.forks else 0
    if type(step) is not int or not first <= step <= last:
        raise InputError(f"{source.path} can be forked after a step from {first} to {last}, not {step!r}.")


def _checked(parent: Plan, settings: dict[str, Any]) -> dict[str, Any]:
    """They must be valid beside each combination's other settings."""
    if "seed" in settings:
        raise InputError("seed cannot change during a run.")
    so_far = {name: value for each in parent.forks for name, value in each.settings.items()}
    full = [parent.in_full(values, so_far | settings) for values in parent.extent.combinations()]
    return {name: full[0][name] for name in settings}


def _digest(source: RunFolder) -> str:
    with source.store() as store:
        what = [records.digest(store), source.manifest["vary"], source.manifest["seeds"], source.manifest.get("forks")]
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()
