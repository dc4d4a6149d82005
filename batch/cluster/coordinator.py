"""Handing a sweep's runs to workers, serving their requests, and filing each run as it comes back."""

import contextlib
import functools
import pickle
import queue
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from distributed import Client, Future, KilledWorker
from distributed.comm.core import CommClosedError

from llmabm import BudgetExceeded, InputError, LLMABMError
from llmabm.batch.cluster.packing import PackedPlan
from llmabm.batch.cluster.queues import CoordinatorEnd, WorkerMessage
from llmabm.batch.cluster.worker import run_on_worker
from llmabm.batch.folders.writer import FolderWriter
from llmabm.batch.running.attempt import Attempt
from llmabm.batch.running.one_run import RunError, RunOutput
from llmabm.llm.remote.server import NotYet, SessionServer

_RUNS_A_THREAD = 3
_SECONDS_TO_FETCH = 20
_SECONDS_BETWEEN_COUNTS = 1
_SECONDS_TO_RESTART = 30
_NOT_INSTALLED = "The scheduler and every worker need llmabm[cluster] installed"


class Job(NamedTuple):
    run: int
    cell: dict[str, Any]
    seed: int
    is_retry: bool = False


class Done(NamedTuple):
    job: Job
    result: RunOutput | BaseException


class Coordinator:
    def __init__(self, client: Client, attempt: Attempt) -> None:
        self._client, self._attempt = client, attempt
        self._packed = PackedPlan.pack(attempt.plan)
        self._server = SessionServer(attempt.session, attempt.plan.backends)
        self._failures = attempt.failed
        self._events: queue.SimpleQueue[WorkerMessage | Done | Exception] = queue.SimpleQueue()
        self._waiting = (Job(run, *each) for run, each in enumerate(attempt.plan) if not self._failures.skips(run))
        self._retries: list[Job] = []
        self._had_workers_at = time.monotonic()
        self._running: dict[int, Future[RunOutput]] = {}
        self._done = 0
        self._threads, self._runs_a_thread, self._next_count = 0, _RUNS_A_THREAD, 0.0

    def run(self) -> None:
        """Rows are written as they arrive, and once more at the end in the order that one process gives."""
        attempt, places = self._attempt, dict[int, int]()
        with tempfile.TemporaryFile(dir=attempt.out) as spool:
            for output in self._outputs():
                places[output.run] = spool.tell()
                pickle.dump(output, spool)
                attempt.write(output)
                if not (output.error and self._failures.stop):  # A run that a cap cut short is not done.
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
                    elif output := self._receive(*event):
                        yield output
        except (ConnectionError, CommClosedError, CancelledError) as error:
            raise LLMABMError(f"The Dask scheduler was lost: {error}") from error
        except ImportError as error:
            raise InputError(f"{_NOT_INSTALLED}: {error}.") from error

    def _next_event(self) -> WorkerMessage | Done | Exception | None:
        """None once no run is under way or to come."""
        while True:
            if time.monotonic() >= self._next_count:
                self._count_workers()
            while not self._failures.stop and len(self._running) < self._runs_a_thread * max(1, self._threads):
                if not (job := self._retries.pop(0) if self._retries else next(self._waiting, None)):
                    break
                future = self._client.submit(run_on_worker, self._client.id, *job[:3], pure=False, priority=-job.run)
                future.add_done_callback(functools.partial(self._fetch, job))
                self._running[job.run] = future
            if not self._running:
                return None
            with contextlib.suppress(queue.Empty):
                return self._events.get(timeout=_SECONDS_BETWEEN_COUNTS)

    def _fetch(self, job: Job, future: "Future[RunOutput]") -> None:
        """On a thread of Dask's. If the result is lost with its worker, the run is made again, and needs serving."""
        try:
            self._events.put(Done(job, _result_of(future)))
        except BaseException as error:
            self._events.put(Done(job, error))

    def _count_workers(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("it closed the connection")
        threads = self._client.run_on_scheduler(_threads_by_worker)
        if not threads and (self._threads or not self._next_count):
            warnings.warn("The scheduler has no workers. The sweep waits for one.", stacklevel=2)
        if threads:
            self._had_workers_at = time.monotonic()
        elif self._client.cluster and time.monotonic() > self._had_workers_at + _SECONDS_TO_RESTART:
            self._had_workers_at = time.monotonic()
            self._client.cluster.scale(len(self._client.cluster.worker_spec) + 1)  # Dask can fail to restart its own.
        self._server.keep_only(threads)
        self._threads, self._next_count = sum(threads.values()), time.monotonic() + _SECONDS_BETWEEN_COUNTS
        self._attempt.advanced(self._done)

    def _serve(self, request: WorkerMessage) -> object:
        if request.invocations == [("plan", ())]:
            return self._packed
        try:
            return self._server.serve(request.caller, request.invocations)
        except (NotYet, BudgetExceeded, InputError) as refusal:
            return refusal

    def _receive(self, job: Job, result: RunOutput | BaseException) -> RunOutput | None:
        del self._running[job.run]
        if isinstance(result, KilledWorker):
            if not job.is_retry:  # Dask also blames the runs that were queued behind the guilty one.
                self._runs_a_thread = 1
                self._retries.append(job._replace(is_retry=True))
                return None
            died = RunError(LLMABMError, "Each worker that took it died. Is memory short?", likely_again=True)
            result = RunOutput(job.run, error=died)
        if isinstance(result, OSError | CancelledError):
            raise ConnectionError(result)
        if isinstance(result, BaseException):
            raise InputError(f"{_NOT_INSTALLED}: {result!r}.") from result
        self._failures.add(result, job.cell | {"seed": job.seed})
        self._server.closing = self._failures.stop is not None
        return result


def _result_of(future: "Future[RunOutput]") -> RunOutput:
    """Dask can stall for good while it fetches a result. So it is asked again, with more time for one that is large."""
    seconds = _SECONDS_TO_FETCH
    while True:
        try:
            return future.result(timeout=seconds)
        except TimeoutError:
            if future.status == "error":  # It is the task's own.
                raise
            seconds *= 2


def _threads_by_worker(dask_scheduler: Any) -> dict[str, int]:
    return {worker.server_id: worker.nthreads for worker in dask_scheduler.workers.values()}
