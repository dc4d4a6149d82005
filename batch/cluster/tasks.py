"""Which runs each Dask task makes. A task gets them when it asks, and the same again if Dask repeats it."""

import math
from collections import deque
from collections.abc import Iterable

from llmabm.batch.running.attempt import Attempt
from llmabm.batch.running.one_run import Job

_USUAL_RUNS_A_TASK = 64


class Tasks:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._untaken = attempt, attempt.jobs()
        self._next: deque[Job] = deque()
        self._jobs: dict[int, list[Job]] = {}
        self._ended: set[int] = set()
        """Dask may begin a task again after its result has come, and that one must take no run."""
        self._go_alone: set[int] = set()
        self._unfinished = len(attempt.plan)

    def has_more(self) -> bool:
        """Whether there is a run that no task has."""
        if not self._next and (job := next(self._untaken, None)):
            self._next.append(job)
        return bool(self._next) and not self._attempt.failed.stop

    def first_run(self, task: int) -> Job | None:
        if task in self._ended:
            return None
        if task not in self._jobs:
            self._jobs[task] = []
            self._fill(task, 1)
        return next(iter(self._jobs[task]), None)

    def more_runs(self, task: int, workers: int) -> list[Job]:
        """For a task whose first run waits for the LLM. It gets no more than one worker's share of what is left."""
        if len(jobs := self._jobs.get(task, [])) == 1 and jobs[0].run not in self._go_alone:
            wanted = self._attempt.plan.runs_at_once or min(_USUAL_RUNS_A_TASK, self._attempt.affordable() / workers)
            self._fill(task, min(wanted, math.ceil(self._unfinished / workers)))
        return jobs[1:]

    def end(self, task: int) -> list[Job]:
        """The runs that it had."""
        jobs = self._jobs.pop(task, [])
        self._ended.add(task)
        self._unfinished -= len(jobs)
        return jobs

    def put_back(self, jobs: Iterable[Job], *, alone: bool = False) -> None:
        for job in sorted(jobs, key=lambda job: -job.run):
            self._next.appendleft(job)
            self._unfinished += 1
            self._go_alone |= {job.run} if alone else set()

    def _fill(self, task: int, count: float) -> None:
        jobs = self._jobs[task]
        while len(jobs) + 1 <= count and self.has_more() and not (jobs and self._next[0].run in self._go_alone):
            if not self._attempt.failed.gives_up((job := self._next.popleft()).run):
                jobs.append(job)
