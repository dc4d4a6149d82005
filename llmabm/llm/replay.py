"""A session that answers from an earlier run's store alone."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmabm.errors import NotRecorded
from llmabm.llm import inputs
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

    def __init__(self, path: Path, record: Path) -> None:
        self._record = CallStore(record, read_only=True)
        super().__init__(path)

    def close(self) -> None:
        super().close()
        self._record.close()

    def source(self, llm: str | Backend) -> Source:
        if isinstance(llm, str) and list(self._record.query("SELECT 1 FROM backends WHERE name = ?", llm)):
            llm = Recorded(llm, self._record)
        return super().source(llm)

    def _input(self, path: str, reading: str, read: Callable[[Path], Any]) -> tuple[str, str]:
        if found := inputs.recorded(self._record, path, reading):
            return found
        raise NotRecorded(f"{self._record.path} does not hold what the model reads from {path}.")

    def _stand_in(self, backend: Backend) -> Backend:
        return Recorded(str(backend), self._record)

    def _recall(self, source: Source, keys: dict[Request, str]) -> dict[Request, Reply]:
        return {request: stored[1] for request, key in keys.items() if (stored := self._record.get(key))}

    def _before_sending(self, question: Question) -> None:
        ending = prompt_text(question.request).strip()[-80:]
        raise NotRecorded(
            f"{self._record.path} has no reply for run {self.run}, step {question.step}, agent {question.agent} "
            f"({question.purpose}), whose prompt ends {ending!r}. The recorded run stopped before this call, "
            "or the model's code or parameters have changed."
        )
