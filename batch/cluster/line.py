"""Workers' requests to the process that holds the folder. They go through the scheduler, which all can reach."""

import pickle
import threading
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle
from distributed import Client, Queue, get_client, get_worker

from llmabm.llm.desk import Closing

_SECONDS_BETWEEN_CHECKS = 2


class Request(NamedTuple):
    caller: tuple[str, int]
    service: str
    args: tuple[Any, ...]


class Caller:
    """One worker thread's end. ``sweep`` is the id of the coordinator's client."""

    def __init__(self, sweep: str) -> None:
        self._sweep, self._client = sweep, get_client()
        self._me = get_worker().id, uuid.uuid4().int
        self._requests, self._replies = Queue(sweep, self._client), Queue(f"{sweep} {self._me}", self._client)

    def __call__(self, service: str, *args: Any) -> Any:
        self._requests.put(cloudpickle.dumps(Request(self._me, service, args)))
        while True:
            try:
                reply = pickle.loads(self._replies.get(timeout=_SECONDS_BETWEEN_CHECKS))
            except TimeoutError:
                if not self._client.run_on_scheduler(_is_connected, self._sweep):
                    raise Closing from None
            else:
                if isinstance(reply, Exception):
                    raise reply
                return reply


class Switchboard:
    """The coordinator's end. ``deliver`` gets each request, on another thread."""

    def __init__(self, client: Client, deliver: Callable[[Request], None]) -> None:
        self._client, self._deliver = client, deliver
        self._requests = Queue(client.id, client)
        self._replies: dict[tuple[str, int], Queue] = {}
        threading.Thread(target=self._listen, daemon=True).start()

    def reply(self, caller: tuple[str, int], value: object) -> None:
        if caller not in self._replies:
            self._replies[caller] = Queue(f"{self._client.id} {caller}", self._client)
        self._replies[caller].put(cloudpickle.dumps(value))

    def _listen(self) -> None:
        while self._client.status == "running":
            try:
                message = self._requests.get(timeout=_SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                continue
            except Exception:  # The client has closed or lost its scheduler, which the coordinator sees for itself.
                return
            self._deliver(pickle.loads(message))


def _is_connected(client: str, dask_scheduler: Any) -> bool:
    return client in dask_scheduler.clients
