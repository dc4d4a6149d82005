"""A plan's runs in this process."""

import itertools

from llmabm import LLMABMError, LLMModel
from llmabm.batch.folders.rows import RowReader
from llmabm.batch.running.attempt import Attempt
from llmabm.batch.running.one_run import run_one


def run_serially(attempt: Attempt) -> None:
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
            attempt.advanced(_share_done(model))


def _sweep(attempt: Attempt) -> None:
    """Where the first run to fail raised an exception that is not llmabm's, the caller gets that one."""
    failed, first = attempt.failed, None

    def on_step(model: LLMModel) -> None:
        if not model.finished:
            attempt.show_progress(model.session.run.number + _share_done(model))

    for run, (cell, seed) in itertools.islice(enumerate(attempt.plan), len(attempt.writer.results), None):
        if failed.stop:
            break
        if not failed.skips(run):
            output, exception = run_one(attempt.plan, attempt.session, run, cell, seed, on_step)
            first = first or exception
            failed.add(output, cell | {"seed": seed})
            attempt.write(output)
            attempt.advanced(run + 1 if not failed.stop else run)
    if (error := failed.error()) and first and not isinstance(first, LLMABMError) and not failed.stop:
        first.add_note(str(error))
        raise first
    if error:
        raise error


def _share_done(model: LLMModel) -> float:
    return 1 if model.finished else (model.current_step + 1) / ((model.total_steps or 1e9) + 1)
