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
from llmabm.batch.attempt import Attempt
from llmabm.batch.cluster.failures import Failures
from llmabm.batch.cluster.line import Request, Switchboard
from llmabm.batch.cluster.parcel import Parcel
from llmabm.batch.cluster.worker import Failure, Outcome, run_one
from llmabm.batch.recorder import Recorder
from llmabm.llm.desk import Desk, NotYet

_RUNS_A_THREAD = 3
_SECONDS_BETWEEN_ROLL_CALLS = 1
_NOT_INSTALLED = "The scheduler and every worker need llmabm[cluster] installed"


class Job(NamedTuple):
    run: int
    cell: dict[str, Any]
    seed: int
    is_retry: bool = False


class Done(NamedTuple):
    job: Job
    result: Outcome | BaseException


class Coordinator:
    def __init__(self, client: Client, attempt: Attempt) -> None:
        self._client, self._attempt = client, attempt
        self._parcel = Parcel.pack(attempt.plan)
        self._desk = Desk(attempt.session, attempt.plan.backends)
        self._failures = Failures(attempt.plan)
        self._events: queue.SimpleQueue[Request | Done | Exception] = queue.SimpleQueue()
        self._waiting = (Job(run, *each) for run, each in enumerate(attempt.plan) if not self._failures.skips(run))
        self._retries: list[Job] = []
        self._running: dict[int, Future[Outcome]] = {}
        self._places: dict[int, int] = {}
        self._threads, self._runs_a_thread, self._next_roll_call = 0, _RUNS_A_THREAD, 0.0

    def run(self) -> None:
        """Rows are written as they arrive, and once more at the end in the order that one process gives."""
        attempt, places = self._attempt, self._places
        with tempfile.TemporaryFile(dir=attempt.out) as spool:
            for outcome in self._outcomes():
                places[outcome.run] = spool.tell()
                pickle.dump(outcome, spool)
                self._file(outcome)
                attempt.advanced(len(places))
            if list(places) != sorted(places):
                attempt.recorder = Recorder(attempt.out, is_sweep=True)
                attempt.session.clear_log()
                for run in sorted(places):
                    spool.seek(places[run])
                    self._file(pickle.load(spool))
        attempt.failed = self._failures.record()
        self._failures.check()

    def _outcomes(self) -> Iterator[Outcome]:
        try:
            with contextlib.closing(Switchboard(self._client, self._events.put)) as switchboard:
                while event := self._next_event():
                    if isinstance(event, Exception):
                        raise event
                    if isinstance(event, Request):
                        switchboard.reply(event, self._serve(event))
                    elif outcome := self._receive(*event):
                        yield outcome
        except (ConnectionError, CommClosedError, CancelledError) as error:
            raise LLMABMError(f"The Dask scheduler was lost: {error}") from error
        except ImportError as error:
            raise InputError(f"{_NOT_INSTALLED}: {error}.") from error

    def _next_event(self) -> Request | Done | Exception | None:
        """None once no run is under way or to come."""
        while True:
            if time.monotonic() >= self._next_roll_call:
                self._call_the_roll()
            while not self._failures.stop and len(self._running) < self._runs_a_thread * max(1, self._threads):
                if not (job := self._retries.pop(0) if self._retries else next(self._waiting, None)):
                    break
                future = self._client.submit(run_one, self._client.id, *job[:3], pure=False, priority=-job.run)
                future.add_done_callback(functools.partial(self._fetch, job))
                self._running[job.run] = future
            if not self._running:
                return None
            with contextlib.suppress(queue.Empty):
                return self._events.get(timeout=_SECONDS_BETWEEN_ROLL_CALLS)

    def _fetch(self, job: Job, future: "Future[Outcome]") -> None:
        """On a thread of Dask's. If the result is lost with its worker, the run is made again, and needs serving."""
        try:
            self._events.put(Done(job, future.result()))
        except BaseException as error:
            self._events.put(Done(job, error))

    def _call_the_roll(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("it closed the connection")
        threads = self._client.run_on_scheduler(_threads_by_worker)
        if not threads and (self._threads or not self._next_roll_call):
            warnings.warn("The scheduler has no workers. The sweep waits for one.", stacklevel=2)
        self._desk.keep_only(threads)
        self._threads, self._next_roll_call = sum(threads.values()), time.monotonic() + _SECONDS_BETWEEN_ROLL_CALLS
        self._attempt.failed = self._failures.record()
        self._attempt.advanced(len(self._places))

    def _serve(self, request: Request) -> object:
        if request.service == "parcel":
            return self._parcel
        try:
            return self._desk.serve(request.caller, request.service, *request.args)
        except (NotYet, BudgetExceeded, InputError) as refusal:
            return refusal

    def _receive(self, job: Job, result: Outcome | BaseException) -> Outcome | None:
        del self._running[job.run]
        if isinstance(result, KilledWorker):
            if not job.is_retry:  # Dask also blames the runs that were queued behind the guilty one.
                self._runs_a_thread = 1
                self._retries.append(job._replace(is_retry=True))
                return None
            died = Failure(LLMABMError, "Each worker that took it died. Is memory short?", general=True)
            result = Outcome(job.run, failure=died)
        if isinstance(result, OSError | CancelledError):
            raise ConnectionError(result)
        if isinstance(result, BaseException):
            raise InputError(f"{_NOT_INSTALLED}: {result!r}.") from result
        self._failures.add(job.run, job.cell | {"seed": job.seed}, result.failure)
        self._desk.closing = self._failures.stop is not None
        return result

    def _file(self, outcome: Outcome) -> None:
        self._attempt.session.add_to_log(outcome.log)
        self._attempt.recorder.write(outcome.rows)
        if not outcome.failure:
            self._attempt.recorder.add_result(outcome.result)


def _threads_by_worker(dask_scheduler: Any) -> dict[str, int]:
    return {worker.server_id: worker.nthreads for worker in dask_scheduler.workers.values()}
