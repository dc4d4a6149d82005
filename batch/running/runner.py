"""Carrying out a plan in a folder. Resuming is running it again, against the replies already stored."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMWarning, MissingAnswer
from llmabm.batch.folders.folder import CALLS, FORMAT, MANIFEST, REPORT, SUMMARY, RunFolder, write_json
from llmabm.batch.folders.rows import RowReader
from llmabm.batch.plans import extension
from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.attempt import Attempt, Progress
from llmabm.batch.running.claim import claim, discard, holds_nothing, plan_held
from llmabm.batch.running.serial import run_serially
from llmabm.files import relative_path
from llmabm.llm import Backend, Session
from llmabm.llm.dry_run import dry_run_session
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
) -> RunFolder:
    """``known`` is put in the manifest: what a replay takes from the original, and would not find out again."""
    with claim(out, plan, replay_of) as earlier:
        had = earlier and plan_held(earlier, plan)
        plan = extension.continued(had, plan) if had else plan
        if earlier and had and earlier.finished and len(had) == len(plan):
            if not quiet:
                warnings.warn(f"{out} had already finished, so nothing was run. These are its results.", stacklevel=2)
            return earlier
        # A finished sweep's rows stay in their files, so that no crash while it is extended can touch them.
        adds = bool(earlier and had and earlier.finished and list(had.values) == list(plan.values) and not on_workers)
        manifest = {"format": FORMAT, "status": "running", **plan.record()}
        contents: dict[str, Any] = {"text_columns": {}, "tables": {}, "failed": []}
        manifest |= {"replay_of": replay_of, "versions": versions(), **contents, **(known or {})}
        if plan.study.file and not plan.study.built_in and not replay_of:
            manifest["source"] = relative_path(plan.study.file, out)
        if not earlier:
            write_json(out / MANIFEST, manifest)
        try:
            with open_session(out / CALLS) as session:
                if earlier:
                    # Workers check their own models, which this machine may not have.
                    _restart(session, earlier, [] if on_workers else list(plan.backends.values()), adds)
                    manifest |= {name: earlier.manifest.get(name, empty) for name, empty in contents.items()}
                    write_json(out / MANIFEST, manifest)
                    for name in SUMMARY, REPORT:
                        (out / name).unlink(missing_ok=True)
                attempt = Attempt(plan, out, session, manifest, progress)
                if earlier and adds:
                    attempt.writer.add_to(earlier)
                with attempt.under_way():
                    (on_workers or run_serially)(attempt)
        except InputError:
            if holds_nothing(RunFolder(out)):
                discard(out)
            raise
    return RunFolder(out)


def dry_run(plan: Plan) -> Session:
    """Run the plan against placeholders, to count what it would ask."""
    rehearse(plan, session := dry_run_session())
    return session


def rehearse(plan: Plan, session: Session) -> set[str]:
    """Run a plan with no folder. Returns the names of the prompts that it filled in."""
    rendered: set[str] = set()
    with warnings.catch_warnings(action="ignore", category=LLMWarning):  # They would be of placeholders, or repeats.
        for cell, seed in plan:
            reader = RowReader(plan.build(cell, seed, session))
            for _ in reader.steps():
                pass
            rendered |= reader.model.prompts.rendered
    return rendered


def _restart(session: Session, earlier: RunFolder, llms: list[Backend], keep_log: bool) -> None:
    unanswered = MissingAnswer.__name__
    failed = [each["run"] for each in earlier.manifest.get("failed", []) if each["error"] == unanswered]
    ask_again = not failed and earlier.manifest.get("stopped_by") == unanswered
    session.restart(llms, ask_again=ask_again, failed_runs=failed, keep_log=keep_log)
