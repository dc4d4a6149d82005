"""Sessions that start from a finished folder's replies, and put new questions to its models."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.batch.folders.folder import CALLS, RunFolder, open_run
from llmabm.batch.plans.forks import PARENT
from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.reproduce import check_scores, reproduce
from llmabm.llm import Backend, Budget, Session, inputs
from llmabm.llm.fallbacks import EarlierStore, SharedCache
from llmabm.llm.replay import AskAsRecorded, Refuse
from llmabm.llm.roster import Roster
from llmabm.llm.source import Call
from llmabm.llm.store import CallStore, InputRecord


def finished(folder: str | os.PathLike[str]) -> RunFolder:
    source = open_run(folder)
    if not source.finished:
        is_extended = source.manifest.get("extended_from")
        or_else = " To drop the runs that were being added, run the original command again." if is_extended else ""
        raise InputError(f"{folder} has not finished. To finish it, repeat the command that began it.{or_else}")
    return source


def check_belongs(source: RunFolder, plan: Plan) -> None:
    """Before new runs are set beside a finished folder's, the code as it is now must give all of those."""
    check_scores(source)
    reproduce(source, plan)


def backends_of(llms: Iterable[str | Backend], options: Mapping[str, Any]) -> list[Backend]:
    return Roster.of(llms, {}, options).main


class Continue(AskAsRecorded):
    """Nothing is asked for a step up to ``past``, which must be on record. ``parent`` is for a fork's report."""

    def __init__(
        self,
        source: RunFolder,
        llms: Iterable[Backend],
        options: Mapping[str, Any],
        past: int = -1,
        parent: Callable[[], Any] = dict,
    ) -> None:
        super().__init__(EarlierStore(source.path / CALLS), llms, options)
        self._past, self._parent = past, parent

    def session(self, path: Path | None, budget: Budget | None) -> Session:
        session = Session(path, budget, fallbacks=[self.earlier, SharedCache()], on_miss=self)
        try:
            for llm in self._llms.values():
                session.shared.check_code(llm, self.earlier.store)
        except BaseException:
            session.close()
            raise
        return session

    def prepare_to_ask(self, call: Call, run: int) -> None:
        if call.step <= self._past:
            Refuse.prepare_to_ask(self, call, run)
        super().prepare_to_ask(call, run)

    def read_file(self, store: CallStore, path: str, reading: str, read: Callable[[Path], Any]) -> InputRecord:
        if path == PARENT:
            return InputRecord(reading, json.dumps(self._parent()))
        is_known = path in self.earlier.store.input_hashes()
        found = inputs.read_as_recorded(self.earlier.store, path, reading, read) if is_known else None
        return found or inputs.read_file(store, path, reading, read)
