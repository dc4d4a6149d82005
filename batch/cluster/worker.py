"""What runs on a worker: one run of a sweep at a time. A loaded LLM and its scores stay there between runs."""

import functools
import tempfile
import threading
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from llmabm import LLMABMError, errors
from llmabm.batch.cluster.line import Caller
from llmabm.batch.harvest import Harvest, Rows
from llmabm.batch.plan import Plan
from llmabm.batch.studies import user_fault
from llmabm.batch.tables import plain
from llmabm.llm.remote import RemoteSession
from llmabm.llm.session import LogEntry


class Failure(NamedTuple):
    """An exception as text, since another library's may not survive the journey. ``kind`` is one of ours.

    It is ``general`` if it came from the LLM or the worker, so that it may well befall the next run too.
    """

    kind: type[LLMABMError]
    message: str
    trace: str = ""
    general: bool = False

    @classmethod
    def of(cls, error: BaseException, general: bool = False) -> "Failure":
        ours = (kind for kind in type(error).__mro__ if vars(errors).get(kind.__name__) is kind)
        described = user_fault(error) or f"{type(error).__name__}: {error}"
        message = str(error) if isinstance(error, LLMABMError) else described
        return cls(next(ours, LLMABMError), message, "".join(traceback.format_exception(error)), general)


@dataclass
class Outcome:
    """A failed run brings its log, but no rows."""

    run: int
    log: list[LogEntry] = field(default_factory=list)
    rows: list[Rows] = field(default_factory=list)
    result: dict[str, Any] = field(default_factory=dict)
    failure: Failure | None = None


class _Post:
    """One thread's plan and session, for as long as it works on one sweep."""

    def __init__(self, sweep: str) -> None:
        self.sweep, line = sweep, Caller(sweep)
        parcel = line("parcel")
        with _installing:
            if sweep not in _installed:
                scratch = tempfile.TemporaryDirectory(prefix="llmabm-")
                parcel.install(Path(scratch.name))
                _installed[sweep] = scratch
                _pass_warnings_on()
            self.plan: Plan = parcel.unpack(Path(_installed[sweep].name))
        self.session = RemoteSession(line)


_installing, _thread = threading.Lock(), threading.local()
_installed: dict[str, tempfile.TemporaryDirectory[str]] = {}


@functools.cache
def _pass_warnings_on() -> None:
    """Nobody reads a worker's own output, so a model's warnings go to the sweep's process, which shows each once."""
    show = warnings.showwarning

    def pass_on(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, UserWarning) and hasattr(_thread, "post"):
            _thread.post.session.warn_once(str(message), str(message))
        else:
            show(message, category, *args, **kwargs)

    warnings.showwarning = pass_on
    warnings.simplefilter("always", UserWarning, append=True)


def run_one(sweep: str, run: int, cell: dict[str, Any], seed: int) -> Outcome:
    outcome, session = Outcome(run), None
    try:
        if not hasattr(_thread, "post") or _thread.post.sweep != sweep:
            _thread.post = _Post(sweep)
        plan, session = _thread.post.plan, _thread.post.session
        session.run, session.entries, session.llm_failed = run, outcome.log, False
        harvest, rows = Harvest(plan.build(cell, seed, session), run), list[Rows]()
        lots: dict[str, Rows] = {}
        for step in harvest.steps():
            for file, columns, values in step:
                if file not in lots or lots[file].columns != columns:
                    lots[file] = Rows(file, columns, [])
                    rows.append(lots[file])
                lots[file].values.extend(map(plain, values))
        outcome.result, outcome.rows = plain(harvest.result(cell)), rows
    except (Exception, SystemExit) as error:
        outcome.failure = Failure.of(error, general=session is None or session.llm_failed)
    return outcome
