"""Carrying out a plan in a folder. Resuming is running it again, against the replies already stored."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mesa

from llmabm import InputError, LLMABMError, LLMModel, LLMWarning, MissingAnswer
from llmabm.batch.claim import claim, discard, holds_nothing
from llmabm.batch.folder import CALLS, FORMAT, MANIFEST, REPORT, SUMMARY, RunFolder, write_json
from llmabm.batch.plan import Plan
from llmabm.batch.recorder import Recorder
from llmabm.batch.versions import versions
from llmabm.llm import Session, records
from llmabm.llm.budget import Spend
from llmabm.llm.rehearsal import Rehearsal

Progress = Callable[[float, Spend], None]
"""Called after each step with the number of runs done, in fractions, and what has been spent."""


def execute(
    plan: Plan,
    out: Path,
    open_session: Callable[[Path], Session],
    progress: Progress | None = None,
    replay_of: str | None = None,
    *,
    quiet: bool = False,
) -> RunFolder:
    with claim(out, plan, replay_of) as earlier:
        if earlier and earlier.finished:
            if not quiet:
                warnings.warn(f"{out} had already finished, so nothing was run. These are its results.", stacklevel=2)
            return earlier
        manifest = {"format": FORMAT, "status": "running", **plan.record()}
        manifest |= {"replay_of": replay_of, "versions": versions(), "text_columns": {}, "tables": {}}
        if not earlier:
            write_json(out / MANIFEST, manifest)
        try:
            with open_session(out / CALLS) as session:
                if earlier:
                    ask_again = earlier.manifest.get("stopped_by") == MissingAnswer.__name__
                    session.restart(plan.backends.values(), ask_again=ask_again)
                    write_json(out / MANIFEST, manifest)
                    for name in SUMMARY, REPORT:
                        (out / name).unlink(missing_ok=True)
                _fill(plan, out, session, manifest, progress)
        except InputError:
            if holds_nothing(RunFolder(out)):
                discard(out)
            raise
    return RunFolder(out)


def rehearse(plan: Plan, progress: Progress | None = None) -> Rehearsal:
    """Run the plan against placeholders, to count what it would ask."""
    with Rehearsal() as session, warnings.catch_warnings():
        warnings.simplefilter("ignore", LLMWarning)  # They would be about the placeholders.
        for _ in _steps(plan, session, progress):
            pass
    return session


def _fill(plan: Plan, out: Path, session: Session, manifest: dict[str, Any], progress: Progress | None) -> None:
    from llmabm.batch.report import write_report  # matplotlib is slow to import.

    recorder = Recorder(out, plan.is_sweep)

    def save(**changes: Any) -> None:
        manifest.update(changes, text_columns=recorder.text_columns, tables=dict(recorder.own_tables))
        manifest.update(models=records.provenance(session.store), usage=dataclasses.asdict(session.ledger.spent))
        manifest.update(inputs=dict(session.store.query("SELECT path, sha256 FROM inputs ORDER BY path")))
        write_json(out / MANIFEST, manifest)

    try:
        try:
            for model, cell in _steps(plan, session, progress):
                recorder.record_step(model)
                if model.finished:
                    recorder.record_run(model, cell)
                if (recorder.text_columns, recorder.own_tables) != (manifest["text_columns"], manifest["tables"]):
                    save()
            save()
            for used in manifest["models"]:
                if used["missing"] and not used["answered"]:
                    recorder.results.clear()
                    (out / "results.csv").unlink(missing_ok=True)
                    raise MissingAnswer(f"No reply from {used['name']} held a usable answer.")
        finally:
            recorder.write_results()
        save()
        write_report(plan, RunFolder(out), recorder.results)
        save(status="finished")
    except BaseException as error:
        with contextlib.suppress(OSError, LLMABMError):  # A full disk must not hide the first error.
            save(status="stopped", stopped_by=type(error).__name__)
        raise


def _steps(plan: Plan, session: Session, progress: Progress | None) -> Iterator[tuple[LLMModel, dict[str, Any]]]:
    """Each model, once it is built and after each of its steps."""
    for session.run, (cell, seed) in enumerate(plan):
        model = plan.build(cell, seed, session)
        while True:
            yield model, cell
            if progress:
                share = 1 if model.finished else (model.current_step + 1) / ((model.total_steps or 1e9) + 1)
                progress(session.run + share, session.ledger.spent)
            if model.finished:
                break
            model.step()
        getattr(mesa.Agent, "_ids", {}).pop(model, None)  # Mesa 3.3 would keep every model alive here.
