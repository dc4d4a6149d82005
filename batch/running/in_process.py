"""A plan's runs in this process."""

import contextlib

from llmabm import LLMABMError
from llmabm.batch.folders.rows import RowReader
from llmabm.batch.running.attempt import Attempt
from llmabm.batch.running.one_run import share_done
from llmabm.batch.running.side_by_side import SideBySide


def run_in_process(attempt: Attempt) -> None:
    (_sweep if attempt.plan.is_sweep else _single_run)(attempt)


def _single_run(attempt: Attempt) -> None:
    """Its rows are written after every step."""
    ((cell, seed),) = attempt.plan
    with attempt.plan.running(cell, seed, attempt.session) as model:
        reader = RowReader(model)
        for rows in reader.steps():
            attempt.writer.write(rows)
            if model.finished:
                attempt.writer.add_result(reader.result(cell))
            attempt.advanced(share_done(model))


def _sweep(attempt: Attempt) -> None:
    """Where the first run to fail raised an exception that is not llmabm's, the caller gets that one."""
    failed, first, done = attempt.failed, None, len(attempt.writer.results)
    runs = SideBySide(
        attempt.plan, attempt.session, lambda more: attempt.show_progress(done + more), attempt.affordable
    )
    with contextlib.closing(runs.outputs(attempt.jobs(), failed.gives_up)) as outputs:
        for output in outputs:
            first = first or output.exception
            failed.add(output)
            attempt.write(output)
            done = done if failed.stop or output.is_dropped else output.run + 1
            attempt.advanced(done)
    if (error := failed.error()) and first and not isinstance(first, LLMABMError) and not failed.stop:
        first.add_note(str(error))
        raise first
    if error:
        raise error
