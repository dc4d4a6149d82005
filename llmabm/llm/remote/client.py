"""A worker's end. It asks the LLM itself, but its store, ledger and input files are those of a ``SessionServer``."""

import functools
import json
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from llmabm.errors import InputError
from llmabm.llm.budget import Ledger, Spend
from llmabm.llm.on_miss import Ask, Send
from llmabm.llm.protocol import Backend, ScoreRequest
from llmabm.llm.remote.server import Invocation, NotYet
from llmabm.llm.session import Session
from llmabm.llm.source import Call, Source
from llmabm.llm.store import CallStore, Entry, InputRecord


class SessionClient:
    """Calls the server's methods through ``transport``, which returns or raises what ``SessionServer.serve`` does.

    A round trip costs more than a call to a fast LLM. So what needs no answer travels with the next that does.
    """

    def __init__(self, transport: Callable[[list[Invocation]], Any]) -> None:
        self._transport = transport
        self._waiting: list[Invocation] = []
        store, ledger = cast(CallStore, _Store(self)), cast(Ledger, _Ledger(self))
        self.session = Session(store=store, ledger=ledger, on_miss=AskInTurn(self))
        self.session.shared.on_warning = functools.partial(self.call, "warn_once")

    def call(self, method: str, *args: Any) -> Any:
        while True:
            earlier, self._waiting = self._waiting, []
            try:
                return self._transport([*earlier, (method, args)])
            except NotYet as later:
                time.sleep(later.args[0])

    def call_later(self, method: str, *args: Any) -> None:
        self._waiting.append((method, args))

    def flush(self) -> None:
        if self._waiting:
            method, args = self._waiting.pop()
            self.call(method, *args)


class AskInTurn(Ask):
    """Ask only for what no other worker is asking for, so that nothing is paid for twice."""

    def __init__(self, client: SessionClient) -> None:
        self._client = client
        self._agreed: set[Source] = set()

    def from_spec(self, spec: str, options: Mapping[str, Any]) -> Backend:
        """A spec is read where the sweep was started, since its server may be named in that environment."""
        return cast(Backend, self._client.call("backend", spec, options))

    def supply(self, source: Source, missing: Mapping[str, Call], send: Send) -> None:
        request, later = next(iter(missing.values())).request, list(missing)
        try:
            while later and source.can_answer(request):
                mine, later = self._client.call("claim", later)
                if mine and isinstance(request, ScoreRequest) and not self._agree_on_mode(source):
                    first = mine.pop(0)
                    send({first: missing[first]})
                    self._agree_on_mode(source)
                if mine:
                    send({key: missing[key] for key in mine})
        finally:
            self._client.call_later("release")

    def read_file(self, store: CallStore, path: str, reading: str, read: Callable[[Path], Any]) -> InputRecord:
        digest, content = self._client.call("file", path, reading)
        if isinstance(content, str):
            return InputRecord(digest, content)
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, Path(path).name)
            copy.write_bytes(content)
            try:
                return InputRecord(digest, json.dumps(read(copy)))
            except InputError as error:
                raise InputError(str(error).replace(str(copy), path)) from None

    def _agree_on_mode(self, source: Source) -> bool:
        """The sweep's first reply decides, as in one process. False if it falls to this worker to get that."""
        if source not in self._agreed and not source.backend.fixed:
            found = False if source.is_sampled else source.gives_scores
            source.gives_scores = self._client.call("mode", source.name, found)
            if source.gives_scores is None:
                return False
            self._agreed.add(source)
        return True


class _Store:
    """The methods of the server's ``CallStore``."""

    def __init__(self, client: SessionClient) -> None:
        self._client = client

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._client.call, f"store.{method}")

    def get(self, keys: Sequence[str]) -> Any:
        return self._client.call("store.get", list(keys))

    def put(self, entries: Sequence[Entry]) -> None:
        self._client.call_later("store.put", entries)


class _Ledger:
    """The methods of the server's ``Ledger``."""

    def __init__(self, client: SessionClient) -> None:
        self._client, self.flush = client, client.flush
        self.book, self.settle = functools.partial(client.call, "book"), functools.partial(client.call_later, "settle")

    @property
    def spent(self) -> Spend:
        return cast(Spend, self._client.call("spent"))
