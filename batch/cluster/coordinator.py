"""Handing a sweep's runs to workers, serving their requests, and filing each run as it comes back."""

import contextlib
import functools
import itertools
import pickle
import queue
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from distributed import Client, Future, KilledWorker
from distributed.comm.core import CommClosedError

from llmabm import BudgetExceeded, InputError, LLMABMError
from llmabm.batch.cluster.packing import PackedPlan
from llmabm.batch.cluster.queues import CoordinatorEnd, WorkerMessage
from llmabm.batch.cluster.tasks import Tasks
from llmabm.batch.cluster.worker import run_on_worker
from llmabm.batch.folders.writer import FolderWriter
from llmabm.batch.running.attempt import Attempt
from llmabm.batch.running.one_run import RunError, RunOutput
from llmabm.llm.remote.server import NotYet, SessionServer

_TASKS_A_WORKER = 3
_SECONDS_TO_FETCH = 20
_SECONDS_BETWEEN_COUNTS = 1
_SECONDS_TO_RESTART = 30
_NOT_INSTALLED = "The scheduler and every worker need llmabm[cluster] installed"


class Done(NamedTuple):
    task: int
    result: list[RunOutput] | BaseException


class Coordinator:
    def __init__(self, client: Client, attempt: Attempt) -> None:
        self._client, self._attempt = client, attempt
        self._packed = PackedPlan.pack(attempt.plan)
        self._server = SessionServer(attempt.session, attempt.plan.backends)
        self._failures = attempt.failed
        self._events: queue.SimpleQueue[WorkerMessage | Done | Exception] = queue.SimpleQueue()
        self._tasks, self._task_numbers = Tasks(attempt), itertools.count()
        self._had_workers_at = time.monotonic()
        self._running: dict[int, Future[list[RunOutput]]] = {}
        self._done = 0
        self._workers, self._next_count = 0, 0.0

    def run(self) -> None:
        """Rows are written as they arrive, and once more at the end in the order that one process gives."""
        attempt, places = self._attempt, dict[int, int]()
        with tempfile.TemporaryFile(dir=attempt.out) as spool:
            for output in self._outputs():
                places[output.run] = spool.tell()
                pickle.dump(output, spool)
                attempt.write(output)
                if output.has_succeeded or not self._failures.stop:  # A run that a cap cut short is not done.
                    self._done += 1
                attempt.advanced(self._done)
            if list(places) != sorted(places):
                attempt.writer = FolderWriter(attempt.out, is_sweep=True)
                attempt.session.shared.clear_log()
                for run in sorted(places):
                    spool.seek(places[run])
                    attempt.write(pickle.load(spool))
        if error := self._failures.error():
            raise error

    def _outputs(self) -> Iterator[RunOutput]:
        try:
            with contextlib.closing(CoordinatorEnd(self._client, self._events.put)) as queues:
                while event := self._next_event():
                    if isinstance(event, Exception):
                        raise event
                    if isinstance(event, WorkerMessage):
                        queues.reply(event, self._serve(event))
                    else:
                        yield from self._receive(*event)
        except (ConnectionError, CommClosedError, CancelledError) as error:
            raise LLMABMError(f"The Dask scheduler was lost: {error}") from error
        except ImportError as error:
            raise InputError(f"{_NOT_INSTALLED}: {error}.") from error

    def _next_event(self) -> WorkerMessage | Done | Exception | None:
        """None once no run is under way or to come."""
        while True:
            if time.monotonic() >= self._next_count:
                self._count_workers()
            while len(self._running) < _TASKS_A_WORKER * max(1, self._workers) and self._tasks.has_more():
                task = next(self._task_numbers)
                future = self._client.submit(run_on_worker, self._client.id, task, pure=False, priority=-task)
                future.add_done_callback(functools.partial(self._fetch, task))
                self._running[task] = future
            if not self._running:
                return None
            with contextlib.suppress(queue.Empty):
                return self._events.get(timeout=_SECONDS_BETWEEN_COUNTS)

    def _fetch(self, task: int, future: "Future[list[RunOutput]]") -> None:
        """On a thread of Dask's. If the result is lost with its worker, the run is made again, and needs serving."""
        try:
            self._events.put(Done(task, _result_of(future)))
        except BaseException as error:
            self._events.put(Done(task, error))

    def _count_workers(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("it closed the connection")
        workers = self._client.run_on_scheduler(_ids_of_workers)
        if not workers and (self._workers or not self._next_count):
            warnings.warn("The scheduler has no workers. The sweep waits for one.", stacklevel=2)
        if workers:
            self._had_workers_at = time.monotonic()
        elif self._client.cluster and time.monotonic() > self._had_workers_at + _SECONDS_TO_RESTART:
            self._had_workers_at = time.monotonic()
            self._client.cluster.scale(len(self._client.cluster.worker_spec) + 1)  # Dask can fail to restart its own.
        self._server.keep_only(workers)
        self._workers, self._next_count = len(workers), time.monotonic() + _SECONDS_BETWEEN_COUNTS
        self._attempt.advanced(self._done)

    def _serve(self, request: WorkerMessage) -> object:
        *earlier, (method, arguments) = request.invocations
        own: dict[str, Callable[..., object]] = {
            "plan": lambda: self._packed,
            "first run": self._tasks.first_run,
            "more runs": lambda task: self._tasks.more_runs(task, max(1, self._workers)),
        }
        try:
            if method not in own:
                return self._server.serve(request.caller, request.invocations)
            if earlier:
                self._server.serve(request.caller, earlier)
            return own[method](*arguments)
        except (NotYet, BudgetExceeded, InputError) as refusal:
            return refusal

    def _receive(self, task: int, result: list[RunOutput] | BaseException) -> Iterator[RunOutput]:
        del self._running[task]
        jobs = {job.run: job for job in self._tasks.end(task)}
        if isinstance(result, KilledWorker):
            if len(jobs) != 1:  # Any of them may be the cause.
                self._tasks.put_back(jobs.values(), alone=True)
                return
            died = RunError(LLMABMError, "Each worker that took it died. Is memory short?", likely_again=True)
            result = [RunOutput(job, error=died) for job in jobs.values()]
        if isinstance(result, OSError | CancelledError):
            raise ConnectionError(result)
        if isinstance(result, BaseException):
            raise InputError(f"{_NOT_INSTALLED}: {result!r}.") from result
        dropped = []
        for output in result:
            del jobs[output.run]
            if output.is_dropped and not self._failures.gives_up(output.run):
                dropped.append(output.job)
                continue
            self._failures.add(output)
            self._server.closing = self._failures.stop is not None
            yield output
        self._tasks.put_back(jobs.values(), alone=True)
        self._tasks.put_back(dropped)


def _result_of(future: "Future[list[RunOutput]]") -> list[RunOutput]:
    """Dask can stall for good while it fetches a result. So it is asked again, with more time for one that is large."""
    seconds = _SECONDS_TO_FETCH
    while True:
        try:
            return future.result(timeout=seconds)
        except TimeoutError:
            if future.status == "error":  # It is the task's own.
                raise
            seconds *= 2


def _ids_of_workers(dask_scheduler: Any) -> set[str]:
    return {worker.server_id for worker in dask_scheduler.workers.values()}
