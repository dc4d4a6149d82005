"""One run of a sweep, in this process or on a worker. It gives all of its rows, or none and an error."""

import contextlib
import itertools
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, NamedTuple, Self

from llmabm import LLMABMError, LLMModel, MissingAnswer, MoveNeeded, errors
from llmabm.batch.folders.rows import RowReader, Rows
from llmabm.batch.folders.tables import plain
from llmabm.batch.plans.plan import Plan
from llmabm.llm import Session
from llmabm.llm.keys import without_keys
from llmabm.llm.session import RunContext
from llmabm.llm.source import Wanted
from llmabm.llm.store import LogEntry
from llmabm.user_code.importing import user_fault

_UNCHANGING = {str, int, float, bool, NoneType}


class Job(NamedTuple):
    run: int
    cell: dict[str, Any]
    seed: int


class RunError(NamedTuple):
    """An exception as text, since another library's may not survive the journey from a worker.

    ``kind`` is one of ours. An error is ``likely_again`` if it came from the LLM or the worker, and not from the
    model. ``unusable`` names an LLM or a file with which no run can succeed.
    """

    kind: type[LLMABMError]
    message: str
    trace: str = ""
    likely_again: bool = False
    unusable: str | None = None

    @classmethod
    def of(cls, error: BaseException, likely_again: bool) -> Self:
        ours = (kind for kind in type(error).__mro__ if vars(errors).get(kind.__name__) is kind)
        ours = (kind for kind in ours if kind is not MoveNeeded)  # The others can be made again from their message.
        described = user_fault(error) or f"{type(error).__name__}: {error}"
        return cls(
            next(ours, LLMABMError),
            without_keys(str(error) if isinstance(error, LLMABMError) else described),
            without_keys("".join(traceback.format_exception(error))),
            likely_again or isinstance(error, MissingAnswer),
            error._unusable if isinstance(error, LLMABMError) else None,
        )


@dataclass
class RunOutput:
    """``rows`` is None if the model could not even be built.

    The ``log`` of its calls travels with the rows, so that a run that a second worker begins again is not logged twice.
    """

    job: Job
    rows: list[Rows] | None = None
    result: dict[str, Any] = field(default_factory=dict)
    error: RunError | None = None
    log: list[LogEntry] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    """Those of the model's own that a worker has imported."""
    exception: Exception | None = None
    """What ``error`` describes. It does not leave a worker."""
    llm_failed: bool = False
    has_waited: bool = False
    """Whether it lacked any reply."""
    is_dropped: bool = False
    """Whether it was ended from outside. It then has its ``log`` alone."""

    @property
    def run(self) -> int:
        return self.job.run

    @property
    def has_succeeded(self) -> bool:
        return bool(self.result) and not self.error

    def dropped(self) -> "RunOutput":
        return RunOutput(self.job, log=self.log, is_dropped=True)


def run_one(
    plan: Plan,
    session: Session,
    output: RunOutput,
    on_step: Callable[[LLMModel], None],
    pause: Callable[[Wanted], None],
) -> None:
    """Make the run of ``output.job``, and fill in the rest. The log grows as the run goes."""
    job = output.job
    context = RunContext(job.run, held_log=output.log, pause=pause)
    try:
        with plan.running(job.cell, job.seed, session, context) as model:
            reader = RowReader(model, job.run)
            output.rows, rows, latest = [], list[Rows](), dict[str, Rows]()
            with contextlib.closing(reader.steps()) as steps:
                for step in steps:
                    for file, columns, values in step:
                        if file not in latest or latest[file].columns != columns:
                            latest[file] = Rows(file, columns, [])
                            rows.append(latest[file])
                        is_plain = _UNCHANGING.issuperset(map(type, itertools.chain.from_iterable(values)))
                        latest[file].values.extend(values if is_plain else map(plain, values))
                    on_step(model)
            output.result, output.rows = plain(reader.result(job.cell)), rows
    except Exception as error:
        output.error, output.exception = RunError.of(error, context.llm_failed), error
        output.llm_failed = context.llm_failed


def share_done(model: LLMModel) -> float:
    return 1 if model.finished else (model.current_step + 1) / ((model.total_steps or 1e9) + 1)
