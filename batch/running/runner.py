"""Carrying out a plan in a folder. Resuming is running it again, against the replies already stored."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMWarning, MissingAnswer
from llmabm.analysis.reference_table import READING, read_reference
from llmabm.batch.folders.comparison import runs_with_rows
from llmabm.batch.folders.folder import CALLS, FORMAT, MANIFEST, SUMMARY, RunFolder, write_json
from llmabm.batch.folders.rows import RowReader
from llmabm.batch.plans import extension
from llmabm.batch.plans.plan import Plan
from llmabm.batch.plans.stated_claims import recorded, with_effects_seen, with_lacked_skills
from llmabm.batch.running.attempt import Attempt, Progress
from llmabm.batch.running.in_process import run_in_process
from llmabm.batch.running.opening import discard, hold_folder, holds_nothing, plan_in_folder
from llmabm.batch.running.reproduce import check_scores, reproduce
from llmabm.llm import Backend, Session
from llmabm.llm.calibrated.backend import CalibratedLLM
from llmabm.llm.dry_run import dry_run_session
from llmabm.llm.inputs import file_hash
from llmabm.llm.stale_replies import backend_fingerprint
from llmabm.user_code.fingerprints import is_the_librarys
from llmabm.versions import versions


def execute(
    plan: Plan,
    out: Path,
    open_session: Callable[[Path], Session],
    progress: Progress | None = None,
    replay_of: str | None = None,
    *,
    quiet: bool = False,
    on_workers: Callable[[Attempt], None] | None = None,
    known: dict[str, Any] | None = None,
    rebuild: bool = False,
    check: Callable[[Path], None] | None = None,
) -> RunFolder:
    """Begin, resume or extend a folder.

    ``known`` is put in the manifest: what a replay takes from the original, and would not find out again. With
    ``rebuild``, an unfinished folder's rows need not be those that the code now gives. ``check`` is shown the whole
    tables, before the report is written.
    """
    with hold_folder(out, plan, replay_of, rebuild) as earlier:
        had = earlier and plan_in_folder(earlier, plan)
        plan = extension.continued(had, plan) if had else plan
        keeps_rows, backends = False, list(plan.backends.values())
        claims = recorded(plan.claims, *_claims_so_far(earlier))
        new_reference = earlier and not replay_of and _changed_reference(earlier, plan)
        if earlier and had:
            if not replay_of:
                check_scores(earlier)
            is_rebuilt = rebuild and earlier.manifest["status"] != "finished"
            found = reproduce(earlier, plan, 0 if is_rebuilt else len(had))
            keeps_rows, backends = earlier.finished and not found.has_more, backends + found.backends
            if not replay_of:
                _check_backends(earlier, plan, backends, open_session)
            is_unedited = plan.study.is_as_recorded(earlier.manifest["study"]) and not new_reference
            if keeps_rows and len(had) == len(plan) and is_unedited:
                if not quiet and claims == earlier.manifest.get("claims", []):
                    warnings.warn(
                        f"{out} had already finished, so no run was added. These are its results.", stacklevel=2
                    )
                return earlier if replay_of else _with_claims(earlier, plan, claims)
            claims = with_effects_seen(claims, earlier.summary) if earlier.finished else claims
            # A finished sweep's rows stay in their files, so that no crash while it is extended can touch them.
            keeps_rows &= len(had) < len(plan) and list(had.values) == list(plan.values) and not on_workers
        manifest = {"format": FORMAT, "status": "running", **plan.record()} | ({"claims": claims} if claims else {})
        contents: dict[str, Any] = {"text_columns": {}, "tables": {}, "failed": []}
        manifest |= {"replay_of": replay_of, "versions": versions(), **contents, **(known or {})}
        if not earlier or "first_option_leans" in earlier.manifest:  # A folder spends on the checks that it began with.
            manifest.setdefault("first_option_leans", [])
        if not earlier:
            write_json(out / MANIFEST, manifest)
        try:
            with open_session(out / CALLS) as session:
                if new_reference:
                    session.store.keep_inputs(session.store.inputs().keys() - {(new_reference, READING)})
                if earlier:
                    # Workers check their own models, which this machine may not have.
                    _restart(session, earlier, [] if on_workers else list(plan.backends.values()), keeps_rows)
                    manifest |= {name: earlier.manifest.get(name, empty) for name, empty in contents.items()}
                    write_json(out / MANIFEST, manifest)
                for backend in plan.backends.values() if on_workers else ():
                    session.shared.check_code(backend)
                attempt = Attempt(plan, out, session, manifest, progress)
                if earlier and keeps_rows:
                    attempt.writer.add_to(earlier)
                with attempt.under_way(check):
                    (on_workers or run_in_process)(attempt)
                    if not (keeps_rows or on_workers):
                        session.shared.forget_unused_inputs()
        except InputError:
            if holds_nothing(RunFolder(out)):
                discard(out)
            raise
    return RunFolder(out)


def dry_run(plan: Plan) -> Session:
    """Run the plan against placeholders, to count what it would ask."""
    run_without_folder(plan, session := dry_run_session())
    return session


def run_without_folder(plan: Plan, session: Session) -> set[str]:
    """Run a plan with no folder. Returns the names of the prompts that it filled in."""
    rendered: set[str] = set()
    with warnings.catch_warnings(action="ignore", category=LLMWarning):  # They would be of placeholders, or repeats.
        for cell, seed in plan:
            with plan.running(cell, seed, session) as model:
                for _ in RowReader(model).steps():
                    pass
            rendered |= model.prompts.rendered
    return rendered


def _changed_reference(earlier: RunFolder, plan: Plan) -> str | None:
    """The path of the model's reference data, if the folder has not read them as they are now. No run rests on them."""
    path = plan.study.reference
    if not path or plan.forks or not path.is_file():
        return None
    if file_hash(str(path)) == earlier.manifest.get("inputs", {}).get(str(path)):
        return None
    read_reference(path)  # A fault in them must not cost the folder the data that it has.
    return str(path)


def _claims_so_far(earlier: RunFolder | None) -> tuple[list[dict[str, Any]], bool]:
    """The claims on record, and whether the folder has results that a new one might have been fitted to."""
    if not earlier:
        return [], False
    return earlier.manifest.get("claims", []), any((earlier.path / name).exists() for name in ("results.csv", SUMMARY))


def _with_claims(folder: RunFolder, plan: Plan, claims: list[dict[str, Any]]) -> RunFolder:
    """A finished folder's report is written again if its claims have changed."""
    if (claims := with_lacked_skills(claims, folder.manifest["models"])) == folder.manifest.get("claims", []):
        return folder
    from llmabm.batch.reports.report import write_report  # matplotlib is slow to import.

    folder.manifest["claims"] = claims
    rows: Any = folder.results.to_dict("records")
    write_report(plan, folder, rows, folder.summary["cautions"])
    write_json(folder.path / MANIFEST, folder.manifest)
    return RunFolder(folder.path)


def _check_backends(
    earlier: RunFolder, plan: Plan, backends: list[Backend], open_session: Callable[[Path], Session]
) -> None:
    """Before the tables are touched. Where a store has no fingerprint, an unedited model's file vouches for its own."""
    on_record = {used["name"]: used["identity"] for used in earlier.manifest.get("models", [])}
    for backend in backends:
        if isinstance(backend, CalibratedLLM) and str(backend) in on_record:
            backend.check_same_calibration(on_record[str(backend)], earlier.path)
    if own := [each for each in backends if not is_the_librarys(type(each))]:
        with open_session(earlier.path / CALLS) as session:
            for backend in own:
                is_in_the_file = type(backend).__module__ == plan.study.model.__module__
                is_unedited = is_in_the_file and plan.study.is_as_recorded(earlier.manifest["study"])
                if is_unedited and str(backend) not in session.store.code():
                    session.store.set_code({str(backend): backend_fingerprint(backend)})
                session.shared.check_code(backend)


def _restart(session: Session, earlier: RunFolder, llms: list[Backend], keep_log: bool) -> None:
    unanswered = MissingAnswer.__name__
    failed = [each["run"] for each in earlier.manifest.get("failed", []) if each["error"] == unanswered]
    if failed:  # Runs that were dropped because these failed may have had such replies too.
        failed += {run for run, *_ in session.store.outcomes_by_run()} - runs_with_rows(earlier)
    ask_again = not failed and earlier.manifest.get("stopped_by") == unanswered
    session.shared.restart(llms, ask_again=ask_again, failed_runs=failed, keep_log=keep_log)
