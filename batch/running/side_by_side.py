"""Advancing several runs at once. Each goes on until it lacks a reply, and those that wait then share a batch.

The order is fixed, and runs come out in the order in which they went in. A run whose replies are all stored never
waits, and so ends before the next begins.
"""

import math
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator

from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.independence import Independence
from llmabm.batch.running.memory import MemoryOfRuns
from llmabm.batch.running.one_run import Job, RunOutput
from llmabm.batch.running.paused_runs import PausingRun
from llmabm.llm import Session, pooling
from llmabm.model.thinking import seldom_collected

USUAL_MOST_AT_ONCE = 256
MEMORY_TO_ADD_RUNS, MEMORY_TO_DROP_RUNS = 0.2, 0.5
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # So that a small run is over before its objects count as old.
_SHARES_STATE = (
    "Runs change {}, which they all share, so they go one at a time. The results are not affected, but a sweep is "
    "faster if each run keeps its state in its own model."
)
_DIFFERS_ALONE = (
    "Run {} came out differently when it was made again alone, so the runs now go one at a time, which is slower. "
    "Either they share something, such as a file or another package's random generator, or the model depends on "
    "something that no seed fixes, such as the time. If state carries over from one run to the next, this folder will "
    "not replay: start another with --runs-at-once 1."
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
        self._independence, self._memory = Independence(plan, session), MemoryOfRuns()
        self._line: deque[PausingRun] = deque()
        """The runs that have begun and have not come out, from the oldest."""
        self._paused: list[PausingRun] = []
        self._to_begin_again: deque[Job] = deque()
        self._turns_alone = 0
        """How many runs must come out before another gets company."""
        self._last_to_change: PausingRun | None = None
        self._last_out: PausingRun | None = None
        self._shares_done, self._has_warned = 0.0, False

    def outputs(
        self, jobs: Iterable[Job], gives_up: Callable[[int], bool] = lambda run: False
    ) -> Generator[RunOutput, None, None]:
        """One for each job. ``gives_up`` is asked about the oldest run, unless that has succeeded."""
        with seldom_collected(_OBJECTS_BETWEEN_COLLECTIONS):
            yield from self._outputs(iter(jobs), gives_up)

    def _outputs(self, jobs: Iterator[Job], gives_up: Callable[[int], bool]) -> Iterator[RunOutput]:
        try:
            while True:
                while self._line and (output := self._take_oldest(gives_up)):
                    yield output
                if self._has_room() and (job := self._next_job(jobs)):
                    self._begin(job)
                elif self._paused:
                    self._share_a_batch()
                elif not self._line:
                    return
        except KeyboardInterrupt:
            finished = [run for run in self._line if run.output.has_succeeded]
            self._drop_from(0)
            yield from (run.output for run in finished if self._independence.is_same_alone(run))
            raise
        finally:
            self._drop_from(0)
            self._to_begin_again.clear()

    def _next_job(self, jobs: Iterator[Job]) -> Job | None:
        return self._to_begin_again.popleft() if self._to_begin_again else next(jobs, None)

    def _has_room(self) -> bool:
        if not self._paused:
            return not self._line
        is_full = len(self._paused) >= self._most or len(self._line) >= 2 * max(self._most, USUAL_MOST_AT_ONCE)
        if is_full or self._turns_alone:
            return False
        if self._plan.runs_at_once:
            return True
        return (
            len(self._paused) + 1 <= self._affordable()
            and self._memory.share_taken() < MEMORY_TO_ADD_RUNS
            and not pooling.is_enough(self._session.shared, [run.wanted for run in self._paused if run.wanted])
        )

    def _begin(self, job: Job) -> None:
        self._independence.watch()
        self._line.append(run := PausingRun(self._plan, self._session, job, self._show_progress))
        self._go_on([run])

    def _share_a_batch(self) -> None:
        is_ours_to_choose = not self._plan.runs_at_once
        if is_ours_to_choose and len(self._paused) > 1 and self._memory.share_taken() > MEMORY_TO_DROP_RUNS:
            self._most = len(self._paused) // 2
            self._drop_from(0)
            self._memory = MemoryOfRuns()
            return
        with self._memory.not_counting():
            wanted = [run.wanted for run in self._paused if run.wanted]
            pooling.serve(self._session.shared, wanted, sparingly=is_ours_to_choose)
        self._independence.overlook_changes()
        self._go_on([run for run in self._paused if run.wanted and run.wanted.is_settled])

    def _go_on(self, runs: list[PausingRun]) -> None:
        if len(self._line) > 1:
            for run in self._paused:
                run.had_company = True
        under_way = dict.fromkeys([*self._paused, *runs])
        for run in runs:
            run.go_on()
            if shared := self._independence.changed():
                self._give_no_company(run, shared)
                break
        self._paused = [run for run in under_way if not run.has_ended]

    def _give_no_company(self, run: PausingRun, shared: str) -> None:
        """A run has changed something ``shared``. Earlier runs must not see that, and later ones should have."""
        if len(self._line) > 1 or run.had_company:
            self._turns_alone = self._line.index(run) + 1
            self._drop_from(self._turns_alone - 1)
            self._independence.undo_changes()
            return
        self._independence.accept_changes()
        is_second_in_a_row = self._last_out and self._last_out is self._last_to_change
        if is_second_in_a_row and run.output.has_waited and not self._has_warned:
            warnings.warn(_SHARES_STATE.format(shared), stacklevel=1)
            self._has_warned = True
        self._turns_alone, self._last_to_change = 2, run  # The next is likely to do the same.

    def _take_oldest(self, gives_up: Callable[[int], bool]) -> RunOutput | None:
        run = self._line[0]
        if not run.output.has_succeeded and gives_up(run.job.run):
            run.drop()
            self._paused = [each for each in self._paused if each is not run]
            return self._oldest_leaves().dropped()
        if not run.has_ended:
            return None
        if self._independence.is_same_alone(run):
            return self._oldest_leaves()
        warnings.warn(_DIFFERS_ALONE.format(run.job.run), stacklevel=1)
        self._most, self._has_warned = 1, True
        self._drop_from(0)
        return None

    def _oldest_leaves(self) -> RunOutput:
        run = self._last_out = self._line.popleft()
        self._turns_alone = max(0, self._turns_alone - 1)
        self._shares_done = self._shares_done - run.share_done if self._line else 0
        return run.output

    def _drop_from(self, place: int) -> None:
        """The runs from this place in the line are to begin again. Their replies stay stored."""
        while len(self._line) > place:
            (run := self._line.pop()).drop()
            self._to_begin_again.appendleft(run.job)
        self._paused = [run for run in self._paused if not run.has_ended]
        self._shares_done = sum(run.share_done for run in self._line)

    def _show_progress(self, step: float) -> None:
        self._shares_done += step
        self._on_progress(self._shares_done)
