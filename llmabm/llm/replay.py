"""A session that answers from an earlier run's store alone."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from llmabm.errors import InputError, NotRecorded
from llmabm.llm import inputs
from llmabm.llm.dispatch import Dispatcher
from llmabm.llm.local.backend import LocalLLM
from llmabm.llm.protocol import Backend, Reply, Request, prompt_text
from llmabm.llm.session import Question, Session, Source
from llmabm.llm.store import CallStore


class Recorded(Backend):
    """The name and identity of a back end, with no model behind them."""

    def __init__(self, name: str, record: CallStore) -> None:
        self.name, self._identity = name, {}
        for identity, scores in record.query("SELECT identity, scores FROM backends WHERE name = ?", name):
            self._identity, self.scores = json.loads(identity), bool(scores)

    def identity(self) -> dict[str, Any]:
        return self._identity


class Replay(Session):
    """Copies the replies that it uses from ``record`` to ``path``, and never loads or contacts a model."""

    def __init__(self, path: Path | None, record: Path, name: str | None = None) -> None:
        self._record, self._name = CallStore(record, read_only=True), name or str(record)
        super().__init__(path)

    def close(self) -> None:
        super().close()
        self._record.close()

    def source(self, llm: str | Backend) -> Source:
        if isinstance(llm, str) and self._was_used(llm):
            llm = Recorded(llm, self._record)
        return super().source(llm)

    def _was_used(self, name: str) -> bool:
        return bool(list(self._record.query("SELECT 1 FROM backends WHERE name = ?", name)))

    def _input(self, path: str, reading: str, read: Callable[[Path], Any]) -> tuple[str, str]:
        if found := inputs.recorded(self._record, path, reading):
            return found
        raise NotRecorded(f"{self._name} does not hold what the model reads from {path}.")

    def _stand_in(self, backend: Backend) -> Backend:
        return Recorded(str(backend), self._record)

    def _recall(self, source: Source, keys: dict[Request, str]) -> dict[Request, Reply]:
        return {request: stored[1] for request, key in keys.items() if (stored := self._record.get(key))}

    def _before_sending(self, question: Question) -> None:
        ending = prompt_text(question.request).strip()[-80:]
        raise NotRecorded(
            f"{self._name} has no reply for run {self.run}, step {question.step}, agent {question.agent} "
            f"({question.purpose}), whose prompt ends {ending!r}. The recorded run stopped before this call, "
            "or the model's code or parameters have changed."
        )


class Sequel(Replay):
    """A replay in memory that can go on: after ``go_live``, what the record lacks is put to the real LLMs."""

    def __init__(self, record: Path) -> None:
        super().__init__(None, record)
        self._live: dict[str, Backend] | None = None

    def go_live(self, llms: Iterable[Backend]) -> None:
        """A local model is found by its name. A server must be in ``llms``: a folder cannot say where a key goes."""
        self._live = {str(llm): llm for llm in llms}

    def _stand_in(self, backend: Backend) -> Backend:
        return super()._stand_in(backend) if self._live is None or self._was_used(str(backend)) else backend

    def _before_sending(self, question: Question) -> None:
        source = question.source
        if self._live is None:
            super()._before_sending(question)
        elif isinstance(source.backend, Recorded):
            name, identity = str(source.backend), source.backend.identity()
            real = (self._live.get(name) or _local(name))._as_recorded(identity)
            if identity and json.loads(json.dumps(real.identity())) != identity:
                raise InputError(f"{name} is not the model that the run was made with, which was {identity}.")
            real.scores &= source.backend.scores
            source.backend, source.dispatcher = real, Dispatcher(real, self.ledger)
            # A back end that the run never asked has no identity on record, so its replies must not be shared.
            real.fixed &= bool(identity)


def _local(name: str) -> Backend:
    if not (match := re.fullmatch(r"hf:(.+?)(?: \((\w+=.*)\))?", name)):
        raise InputError(
            f"A new question needs {name}. A folder's server is not contacted unless you name it as --llm."
        )
    options = dict(re.findall(r"(\w+)=([^,]+)", match[2] or ""))
    return LocalLLM(match[1], **options)
