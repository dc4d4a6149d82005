"""Workers' requests to the process that holds the folder. They go through the scheduler, which all can reach."""

import contextlib
import itertools
import pickle
import threading
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
from distributed import Client, Queue, get_client, get_worker

from llmabm.llm.remote.server import Caller, Closing, Invocation

_SECONDS_BETWEEN_CHECKS = 2
_STOP = b""


class WorkerMessage(NamedTuple):
    caller: Caller
    number: int
    invocations: list[Invocation]


class WorkerEnd:
    """One worker's end. ``sweep`` is the id of the coordinator's client."""

    def __init__(self, sweep: str) -> None:
        self._sweep, self._client = sweep, get_client()
        self._me = get_worker().id, uuid.uuid4().int
        self._requests, self._replies = Queue(sweep, self._client), Queue(f"{sweep} {self._me}", self._client)
        self._numbers = itertools.count()

    def __call__(self, invocations: list[Invocation]) -> Any:
        request = WorkerMessage(self._me, next(self._numbers), invocations)
        self._requests.put(cloudpickle.dumps(request))
        while True:
            try:
                number, reply = pickle.loads(self._replies.get(timeout=_SECONDS_BETWEEN_CHECKS))
            except TimeoutError:
                if not self._client.run_on_scheduler(_is_connected, self._sweep):
                    raise Closing from None
                continue
            if number == request.number:  # Any other is to a request that a broken connection cut short.
                if isinstance(reply, Exception):
                    raise reply
                return reply


class CoordinatorEnd:
    """The coordinator's end. ``deliver`` gets each request, or the error that ends them, on another thread."""

    def __init__(self, client: Client, deliver: Callable[[WorkerMessage | Exception], None]) -> None:
        self._client, self._deliver = client, deliver
        self._requests = Queue(client.id, client)
        self._replies: dict[Caller, Queue] = {}
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def close(self) -> None:
        """End the wait for a request, which Dask would report as an error if it outlived the client."""
        if self._listener.is_alive() and self._client.status == "running":
            with contextlib.suppress(OSError):
                self._requests.put(_STOP)
                self._listener.join(_SECONDS_BETWEEN_CHECKS)

    def reply(self, request: WorkerMessage, value: object) -> None:
        if (caller := request.caller) not in self._replies:
            self._replies[caller] = Queue(f"{self._client.id} {caller}", self._client)
        self._replies[caller].put(cloudpickle.dumps((request.number, value)))

    def _listen(self) -> None:
        try:
            while (message := self._requests.get()) != _STOP:
                self._deliver(pickle.loads(message))
        except Exception as error:
            self._deliver(ConnectionError(error))


def _is_connected(client: str, dask_scheduler: Any) -> bool:
    return client in dask_scheduler.clients
