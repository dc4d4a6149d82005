"""Carrying out a plan in a folder. Resuming is running it again, against the replies already stored."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmabm import InputError, LLMWarning, MissingAnswer
from llmabm.batch.attempt import Attempt, Progress
from llmabm.batch.claim import claim, discard, holds_nothing
from llmabm.batch.cluster import Cluster
from llmabm.batch.folder import CALLS, FORMAT, MANIFEST, REPORT, SUMMARY, RunFolder, write_json
from llmabm.batch.harvest import Harvest
from llmabm.batch.plan import Plan
from llmabm.batch.versions import versions
from llmabm.llm import Backend, Session
from llmabm.llm.rehearsal import Rehearsal


def execute(
    plan: Plan,
    out: Path,
    open_session: Callable[[Path], Session],
    progress: Progress | None = None,
    replay_of: str | None = None,
    *,
    quiet: bool = False,
    cluster: Cluster | None = None,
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
                    _restart(session, earlier, [] if cluster else list(plan.backends.values()))
                    manifest |= {name: earlier.manifest.get(name, empty) for name, empty in contents.items()}
                    write_json(out / MANIFEST, manifest)
                    for name in SUMMARY, REPORT:
                        (out / name).unlink(missing_ok=True)
                attempt = Attempt(plan, out, session, manifest, progress)
                with attempt.under_way():
                    (cluster.run if cluster else _run_here)(attempt)
        except InputError:
            if holds_nothing(RunFolder(out)):
                discard(out)
            raise
    return RunFolder(out)


def rehearse(plan: Plan) -> Rehearsal:
    """Run the plan against placeholders, to count what it would ask."""
    with Rehearsal() as session, warnings.catch_warnings():
        warnings.simplefilter("ignore", LLMWarning)  # They would be about the placeholders.
        for cell, seed in plan:
            for _ in Harvest(plan.build(cell, seed, session)).steps():
                pass
    return session


def _restart(session: Session, earlier: RunFolder, llms: list[Backend]) -> None:
    unanswered = MissingAnswer.__name__
    failed = [each["run"] for each in earlier.manifest.get("failed", []) if each["error"] == unanswered]
    session.restart(llms, ask_again=earlier.manifest.get("stopped_by") == unanswered, failed_runs=failed)


def _run_here(attempt: Attempt) -> None:
    plan, session = attempt.plan, attempt.session
    for session.run, (cell, seed) in enumerate(plan):
        model = plan.build(cell, seed, session)
        harvest = Harvest(model, session.run if plan.is_sweep else None)
        for rows in harvest.steps():
            attempt.recorder.write(rows)
            if model.finished:
                attempt.recorder.add_result(harvest.result(cell))
            share = 1 if model.finished else (model.current_step + 1) / ((model.total_steps or 1e9) + 1)
            attempt.advanced(session.run + share)
