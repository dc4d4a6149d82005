"""The rule for what code a folder belongs to: any that gives its stored rows from its stored replies.

Whatever builds on a folder checks that first. It asks no LLM, and leaves the folder as it was.
"""

import itertools
import shlex
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from llmabm import LLMModel, LLMWarning, NotRecorded
from llmabm.batch.folders.comparison import Difference, differences, runs_with_rows, table_files
from llmabm.batch.folders.folder import CALLS, SUMMARY, RunFolder, write_json
from llmabm.batch.folders.rows import RowReader, numbers_of
from llmabm.batch.folders.writer import FolderWriter
from llmabm.batch.plans.plan import Plan
from llmabm.llm import Backend, Session
from llmabm.llm.replay import Refuse, replay_session
from llmabm.llm.session import RunContext
from llmabm.llm.stale_replies import NotReproduced, refuse_outdated_scores
from llmabm.llm.store import InputRecord
from llmabm.models import STUDIES
from llmabm.versions import written_by_another


class Reproduced(NamedTuple):
    """``has_more`` says that the model now gives columns or tables beside the stored ones."""

    has_more: bool
    backends: list[Backend]
    """Those that the model would have asked."""
    inputs: dict[tuple[str, str], InputRecord]
    """What its readers gave."""


def reproduce(folder: RunFolder, plan: Plan, count: int | None = None) -> Reproduced:
    """Raise unless the plan's first ``count`` runs, or all, give the rows that the folder has of them."""
    runs = set(range(len(plan) if count is None else count))
    if not folder.finished:
        runs &= runs_with_rows(folder)
    if not runs or not (folder.path / CALLS).is_file():
        return Reproduced(False, [], {})
    with tempfile.TemporaryDirectory(prefix="llmabm-") as scratch, replay_session(folder.path / CALLS) as session:
        writer, failure = FolderWriter(Path(scratch), plan.is_sweep), None
        try:
            with warnings.catch_warnings(action="ignore", category=LLMWarning):  # The run itself gave them.
                for run, (cell, seed) in itertools.islice(enumerate(plan), max(runs) + 1):
                    if run in runs:
                        _replay_run(plan, run, cell, seed, session, writer).release()
        except Exception as error:  # An unfinished run ends with one, after its stored rows.
            failure = error
        found = differences(folder.path, Path(scratch), table_files(folder, writer.own_tables), runs)
        assert isinstance(session.shared.on_miss, Refuse)
        backends, inputs = session.shared.on_miss.stood_in_for, session.store.inputs()
    faults = faults_among(found, folder, is_whole=folder.finished)
    if changed := [each for each in faults if each.kind == "changed" or not failure]:
        raise not_reproduced(folder, changed[0])
    if failure and (faults or folder.finished):
        if isinstance(failure, NotRecorded):
            raise not_reproduced(folder, *faults[:1], str(failure).partition(" The recorded run")[0]) from failure
        raise failure
    return Reproduced(bool(found) or writer.own_tables.keys() != folder.own_tables.keys(), backends, inputs)


def restored(folder: RunFolder, plan: Plan, run: int, last_step: int | None, session: Session) -> LLMModel:
    """One run's model at some step, once its rows so far have proved to be the folder's."""
    with tempfile.TemporaryDirectory(prefix="llmabm-") as scratch:
        writer = FolderWriter(Path(scratch), plan.is_sweep)
        cell, seed = next(itertools.islice(plan, run, None))
        model = _replay_run(plan, run, cell, seed, session, writer, last_step, stays_live=True)
        for each in differences(folder.path, Path(scratch), table_files(folder), [run]):
            if each.kind == "changed":
                raise not_reproduced(folder, each)
    return model


def check_scores(folder: RunFolder) -> None:
    if (folder.path / CALLS).is_file():
        with folder.store() as store:
            refuse_outdated_scores(store, written_by_another(folder.manifest))


def faults_among(found: Iterable[Difference], folder: RunFolder, *, is_whole: bool) -> list[Difference]:
    """A model may come to record more than it did. And a folder that is not whole has only some of its rows."""
    stored = [each for each in found if each.table in table_files(folder)]
    if not is_whole:
        return [each for each in stored if each.kind in ("changed", "lacking")]
    return [each for each in stored if each.kind != "added" or not folder.finished]


def not_reproduced(folder: RunFolder, *causes: object, remedy: str | None = None) -> NotReproduced:
    path, manifest = shlex.quote(str(folder.path)), folder.manifest
    if remedy is None and manifest["status"] == "finished":
        own = "" if manifest["study"].get("name") in STUDIES else " --model file.py:Class"
        command = f"llmabm replay {path}{own} --rebuild --out DIR2"
        remedy = f"Undo the edit, or start another folder. If the prompts are the same, `{command}` reuses the replies."
    elif remedy is None:
        remedy = "Undo the edit, or add --rebuild to make every row again with this code, from the stored replies."
    return NotReproduced(
        f"{folder.path} is not what this model gives. {'. '.join(str(each).rstrip('.') for each in causes)}. "
        "Either the model's code has changed, or a table was altered, or the model depends on something "
        f"that no seed fixes, such as the time. {remedy}{written_by_another(manifest)}"
    )


def _replay_run(
    plan: Plan,
    run: int,
    cell: dict[str, Any],
    seed: int,
    session: Session,
    writer: FolderWriter,
    last_step: int | None = None,
    stays_live: bool = False,
) -> LLMModel:
    """The summary of a model that ``stays_live`` is not taken, since that could change it."""
    with plan.running(cell, seed, session, RunContext(run, held_log=None if stays_live else [])) as model:
        reader = RowReader(model, run if plan.is_sweep else None)
        writer.write(reader.new_rows())
        while not model.finished and (last_step is None or model.current_step < last_step):
            model.step()
            writer.write(reader.new_rows())
        if not stays_live:
            writer.add_result(result := reader.result(cell))
            if not plan.is_sweep:
                write_json(writer.out / SUMMARY, {"numbers": numbers_of(result)})
    return model
