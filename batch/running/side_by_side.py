"""Advancing several runs at once. Each goes on until it lacks a reply, and those that wait then share a batch.

The order is fixed, and runs come out in the order in which they went in. A run whose replies are all stored never
waits, and so ends before the next begins.
"""

import contextlib
import math
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator

import psutil

from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.independence import Independence
from llmabm.batch.running.one_run import Job, RunOutput
from llmabm.batch.running.paused_runs import PausingRun
from llmabm.llm import Session, pooling
from llmabm.llm.local.memory import available_bytes

USUAL_MOST_AT_ONCE = 256
_NEGLIGIBLE_BYTES = 100e6
NOT_INDEPENDENT = (
    "A run came out differently when it was made again alone, so the runs now go one at a time, which is slower. "
    "Either they share something, such as a counter on a class or a global variable, or the model depends on "
    "something that no seed fixes. Keep all of a run's state in its model."
)


class SideBySide:
    """``on_progress`` gets the sum of the shares done of the runs that have not yet come out.

    ``affordable`` gives how many runs the caps leave room for.
    """

    def __init__(
        self,
        plan: Plan,
        session: Session,
        on_progress: Callable[[float], None] = lambda runs: None,
        affordable: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._plan, self._session, self._on_progress, self._affordable = plan, session, on_progress, affordable
        self._most = plan.runs_at_once or USUAL_MOST_AT_ONCE
        self._independence, self._memory = Independence(plan, session), _MemoryOfRuns()
        self._line: deque[PausingRun] = deque()
        """The runs that have begun and have not come out, from the oldest."""
        self._paused: list[PausingRun] = []
        self._to_begin_again: deque[Job] = deque()
        self._came_out: list[Job] = []
        self._batches, self._shares_done = 0, 0.0

    def outputs(
        self, jobs: Iterable[Job], gives_up: Callable[[int], bool] = lambda run: False
    ) -> Generator[RunOutput, None, None]:
        """One for each job. ``gives_up`` is asked about the oldest run, unless that has succeeded."""
        jobs = iter(jobs)
        try:
            while True:
                while self._line and (output := self._take_oldest(gives_up)):
                    yield output
                if self._has_room() and (job := self._next_job(jobs)):
                    self._line.append(run := PausingRun(self._plan, self._session, job, self._show_progress))
                    self._go_on([run])
                elif self._paused:
                    self._share_a_batch()
                elif not self._line:
                    return
        except KeyboardInterrupt:
            finished = [run for run in self._line if run.output.has_succeeded]
            self._drop_all()
            yield from (run.output for run in finished if self._independence.holds_for(run))
            raise
        finally:
            self._drop_all()
            self._to_begin_again.clear()

    def _next_job(self, jobs: Iterator[Job]) -> Job | None:
        return self._to_begin_again.popleft() if self._to_begin_again else next(jobs, None)

    def _take_oldest(self, gives_up: Callable[[int], bool]) -> RunOutput | None:
        run = self._line[0]
        if not run.output.has_succeeded and gives_up(run.job.run):
            run.drop()
            self._paused = [each for each in self._paused if each is not run]
            return self._oldest_leaves().dropped()
        if not (run.has_ended and self._is_independent(run)):
            return None
        self._came_out.append(run.job)
        return self._oldest_leaves()

    def _oldest_leaves(self) -> RunOutput:
        run = self._line.popleft()
        self._shares_done = self._shares_done - run.share_done if self._line else 0
        return run.output

    def _has_room(self) -> bool:
        if not self._paused:
            return not self._line
        if len(self._paused) >= self._most or len(self._line) >= 2 * max(self._most, USUAL_MOST_AT_ONCE):
            return False
        if self._plan.runs_at_once:
            return True
        is_enough = pooling.is_enough(self._session.shared, [run.wanted for run in self._paused if run.wanted])
        return not is_enough and len(self._paused) + 1 <= self._affordable() and self._memory.share_taken() < 0.2

    def _share_a_batch(self) -> None:
        self._batches += 1
        is_due = self._batches.bit_count() == 1  # Ever more seldom, so that mixed-up prompts are not paid for long.
        if is_due and not self._is_independent(self._paused[0]):
            return
        is_ours_to_choose = not self._plan.runs_at_once
        if is_ours_to_choose and len(self._paused) > 1 and self._memory.share_taken() > 0.5:
            self._begin_again(len(self._paused) // 2)
            return
        with self._memory.not_counting():
            wanted = [run.wanted for run in self._paused if run.wanted]
            pooling.serve(self._session.shared, wanted, spare_the_cache=is_ours_to_choose)
        self._go_on([run for run in self._paused if run.wanted and run.wanted.is_settled])

    def _go_on(self, runs: list[PausingRun]) -> None:
        if len(under_way := dict.fromkeys([*self._paused, *runs])) > 1:
            for run in self._paused:
                run.had_company = True
        for run in runs:
            run.go_on()
        self._paused = [run for run in under_way if not run.has_ended]

    def _is_independent(self, run: PausingRun) -> bool:
        """If it is not, every run that has not come out is dropped, and begins again alone."""
        if self._independence.holds_for(run):
            return True
        warnings.warn(NOT_INDEPENDENT, stacklevel=1)
        self._begin_again(1)
        return False

    def _begin_again(self, most: int) -> None:
        """Their replies are stored, so no call is paid for twice."""
        self._to_begin_again.extendleft(run.job for run in reversed(self._line))
        self._drop_all()
        self._independence.keep_only(self._came_out)
        self._most, self._memory = most, _MemoryOfRuns()

    def _drop_all(self) -> None:
        self._paused, self._shares_done = [], 0
        while self._line:
            self._line.pop().drop()

    def _show_progress(self, step: float) -> None:
        self._shares_done += step
        self._on_progress(self._shares_done)


class _MemoryOfRuns:
    """What the process has grown by, apart from an LLM's weights and cache."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._not_theirs, self._could_have = self._in_use(), available_bytes()

    def share_taken(self) -> float:
        """Of the memory that the runs could have."""
        taken = self._in_use() - self._not_theirs
        return taken / max(1, self._could_have) if taken > _NEGLIGIBLE_BYTES else 0

    @contextlib.contextmanager
    def not_counting(self) -> Iterator[None]:
        taken = self._in_use() - self._not_theirs
        yield
        self._not_theirs, self._could_have = self._in_use() - taken, available_bytes() + taken

    def _in_use(self) -> int:
        return self._process.memory_info().rss
