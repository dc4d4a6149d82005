"""Carrying out a plan in a folder. Resuming is running it again, against the replies already stored."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMWarning, MissingAnswer
from llmabm.batch.folders.folder import CALLS, FORMAT, MANIFEST, REPORT, SUMMARY, RunFolder, write_json
from llmabm.batch.folders.rows import RowReader
from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.attempt import Attempt, Progress
from llmabm.batch.running.claim import claim, discard, holds_nothing
from llmabm.batch.running.serial import run_serially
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
        if earlier and earlier.finished:
            if not quiet:
                warnings.warn(f"{out} had already finished, so nothing was run. These are its results.", stacklevel=2)
            return earlier
        manifest = {"format": FORMAT, "status": "running", **plan.record()}
        contents: dict[str, Any] = {"text_columns": {}, "tables": {}, "failed": []}
        manifest |= {"replay_of": replay_of, "versions": versions(), **contents, **(known or {})}
        if not earlier:
            write_json(out / MANIFEST, manifest)
        try:
            with open_session(out / CALLS) as session:
                if earlier:
                    # Workers check their own models, which this machine may not have.
                    _restart(session, earlier, [] if on_workers else list(plan.backends.values()))
                    manifest |= {name: earlier.manifest.get(name, empty) for name, empty in contents.items()}
                    write_json(out / MANIFEST, manifest)
                    for name in SUMMARY, REPORT:
                        (out / name).unlink(missing_ok=True)
                attempt = Attempt(plan, out, session, manifest, progress)
                with attempt.under_way():
                    (on_workers or run_serially)(attempt)
        except InputError:
            if holds_nothing(RunFolder(out)):
                discard(out)
            raise
    return RunFolder(out)


def dry_run(plan: Plan) -> Session:
    """Run the plan against placeholders, to count what it would ask."""
    session = dry_run_session()
    with warnings.catch_warnings(action="ignore", category=LLMWarning):  # They would be about the placeholders.
        for cell, seed in plan:
            for _ in RowReader(plan.build(cell, seed, session)).steps():
                pass
    return session


def _restart(session: Session, earlier: RunFolder, llms: list[Backend]) -> None:
    unanswered = MissingAnswer.__name__
    failed = [each["run"] for each in earlier.manifest.get("failed", []) if each["error"] == unanswered]
    session.restart(llms, ask_again=not failed and earlier.manifest.get("stopped_by") == unanswered, failed_runs=failed)
