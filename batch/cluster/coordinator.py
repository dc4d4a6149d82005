"""Handing a sweep's runs to workers, serving their requests, and filing each run as it comes back."""

import contextlib
import itertools
import pickle
import queue
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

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


class Coordinator:
    def __init__(self, client: Client, attempt: Attempt) -> None:
        self._client, self._attempt = client, attempt
        self._parcel = Parcel.pack(attempt.plan)
        self._desk = Desk(attempt.session, attempt.plan.backends)
        self._events: queue.SimpleQueue[Request | Future[Outcome]] = queue.SimpleQueue()
        self._waiting = enumerate(attempt.plan)
        self._running: dict[Future[Outcome], tuple[int, dict[str, Any]]] = {}
        self._failures = Failures(len(attempt.plan))
        self._places: dict[int, int] = {}
        self._threads = 0
        self._unsaved = False
        self._next_roll_call = 0.0

    def run(self) -> None:
        """Rows are written as they arrive, and once more at the end in the order that one process gives."""
        attempt, places = self._attempt, self._places
        with tempfile.TemporaryFile(dir=attempt.out) as spool:
            for outcome in self._outcomes():
                places[outcome.run] = spool.tell()
                pickle.dump(outcome, spool)
                self._file(outcome)
                self._unsaved |= outcome.failure is not None
                attempt.advanced(len(places))
            if list(places) != sorted(places):
                attempt.recorder = Recorder(attempt.out, is_sweep=True)
                attempt.session.clear_log()
                for run in sorted(places):
                    spool.seek(places[run])
                    self._file(pickle.load(spool))
        self._save_failures()
        self._failures.check()

    def _outcomes(self) -> Iterator[Outcome]:
        switchboard = Switchboard(self._client, self._events.put)
        while True:
            try:
                event = self._next_event()
                if isinstance(event, Request):
                    switchboard.reply(event.caller, self._serve(event))
                    continue
                outcome = event and self._receive(event)
            except (ConnectionError, CommClosedError, CancelledError) as error:
                raise LLMABMError(f"The Dask scheduler was lost: {error}") from error
            if not outcome:
                return
            yield outcome

    def _next_event(self) -> "Request | Future[Outcome] | None":
        """None once no run is under way or to come."""
        while True:
            if time.monotonic() >= self._next_roll_call:
                self._call_the_roll()
            room = 0 if self._failures.stop else _RUNS_A_THREAD * max(1, self._threads) - len(self._running)
            for run, (cell, seed) in itertools.islice(self._waiting, max(0, room)):
                future = self._client.submit(run_one, self._client.id, run, cell, seed, pure=False, priority=-run)
                self._running[future] = run, cell | {"seed": seed}
                future.add_done_callback(self._events.put)
            if not self._running:
                return None
            with contextlib.suppress(queue.Empty):
                return self._events.get(timeout=_SECONDS_BETWEEN_ROLL_CALLS)

    def _call_the_roll(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("it closed the connection")
        threads = self._client.run_on_scheduler(_threads_by_worker)
        if not threads and (self._threads or not self._next_roll_call):
            warnings.warn("The scheduler has no workers. The sweep waits for one.", stacklevel=2)
        self._desk.keep_only(threads)
        self._threads, self._next_roll_call = sum(threads.values()), time.monotonic() + _SECONDS_BETWEEN_ROLL_CALLS
        self._save_failures()
        self._attempt.advanced(len(self._places))

    def _save_failures(self) -> None:
        if self._unsaved:
            self._attempt.save(failed=self._failures.record())
            self._unsaved = False

    def _serve(self, request: Request) -> object:
        if request.service == "parcel":
            return self._parcel
        try:
            return self._desk.serve(request.caller, request.service, *request.args)
        except (NotYet, BudgetExceeded, InputError) as refusal:
            return refusal

    def _receive(self, future: "Future[Outcome]") -> Outcome:
        run, settings = self._running.pop(future)
        try:
            outcome: Outcome = future.result()
        except KilledWorker:
            outcome = Outcome(run, failure=Failure(LLMABMError, "Each worker that took it died. Is memory short?"))
        except (OSError, CancelledError):
            raise
        except Exception as error:
            raise InputError(f"The scheduler and every worker need llmabm[cluster] installed: {error!r}") from error
        self._failures.add(run, settings, outcome.failure)
        self._desk.closing = self._failures.stop is not None
        return outcome

    def _file(self, outcome: Outcome) -> None:
        self._attempt.session.add_to_log(outcome.log)
        if not outcome.failure:
            self._attempt.recorder.write(outcome.rows)
            self._attempt.recorder.add_result(outcome.result)


def _threads_by_worker(dask_scheduler: Any) -> dict[str, int]:
    return {worker.server_id: worker.nthreads for worker in dask_scheduler.workers.values()}
