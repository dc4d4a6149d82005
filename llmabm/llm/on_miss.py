"""What a session does about a back end, a reply or an input file that no store holds."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from llmabm.llm import inputs
from llmabm.llm.protocol import Backend
from llmabm.llm.source import Call, Source
from llmabm.llm.spec import from_spec
from llmabm.llm.store import CallStore, InputRecord

Send = Callable[[Mapping[str, Call]], None]
"""Puts calls, by their keys, to their back end, and stores the replies."""


class Ask:
    """Ask the real LLM, and read the real file. Every other policy overrides some of this."""

    def from_spec(self, spec: str, options: Mapping[str, Any]) -> Backend:
        return from_spec(spec, options)

    def stand_in(self, backend: Backend) -> Backend:
        """What is asked in the back end's place."""
        return backend

    def prepare_to_ask(self, call: Call, run: int) -> None:
        """It is shown the first call that a run lacks a reply for, and raises if that should have been on record."""

    def supply(self, source: Source, missing: Mapping[str, Call], send: Send) -> None:
        """See to it that the store gets a reply for each key of ``missing``, or raise. They may be of many runs."""
        send(missing)

    def read_file(self, store: CallStore, path: str, reading: str, read: Callable[[Path], Any]) -> InputRecord:
        return inputs.read_file(store, path, reading, read)
