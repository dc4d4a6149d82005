"""What runs on a worker: one run of a sweep at a time. A loaded LLM and its scores stay there between runs."""

import functools
import importlib.util
import random
import sys
import tempfile
import threading
import warnings
from pathlib import Path
from typing import Any

from llmabm.batch.cluster.queues import WorkerEnd
from llmabm.batch.running.one_run import RunError, RunOutput, run_one
from llmabm.llm.remote.client import SessionClient

_installing, _thread = threading.Lock(), threading.local()
_installed: dict[str, tempfile.TemporaryDirectory[str]] = {}


class _ThreadState:
    """One thread's plan and session, for as long as it works on one sweep."""

    def __init__(self, sweep: str) -> None:
        self.sweep, self.client = sweep, SessionClient(WorkerEnd(sweep))
        packed = self.client.call("plan")
        self.modules = packed.modules
        with _installing:
            if sweep not in _installed:
                scratch = tempfile.TemporaryDirectory(prefix="llmabm-")
                packed.install(Path(scratch.name))
                _installed[sweep] = scratch
                _pass_warnings_on()
                _give_dask_its_own_random()
            self.plan = packed.unpack(Path(_installed[sweep].name))


@functools.cache
def _pass_warnings_on() -> None:
    """Nobody reads a worker's own output, so a model's warnings go to the sweep's process, which shows each once."""
    show = warnings.showwarning

    def pass_on(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, UserWarning) and hasattr(_thread, "state"):
            _thread.state.client.session.shared.warn_once(str(message), str(message))
        else:
            show(message, category, *args, **kwargs)

    warnings.showwarning = pass_on
    warnings.simplefilter("always", UserWarning, append=True)


@functools.cache
def _give_dask_its_own_random() -> None:
    """Its threads draw from the global generator for each message that they size, which would move a run's stream."""
    assert random.__spec__
    assert random.__spec__.loader
    random.__spec__.loader.exec_module(copy := importlib.util.module_from_spec(random.__spec__))
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("dask", "distributed", "tornado") and vars(module).get("random") is random:
            vars(module)["random"] = copy


def run_on_worker(sweep: str, run: int, cell: dict[str, Any], seed: int) -> RunOutput:
    try:
        if not hasattr(_thread, "state") or _thread.state.sweep != sweep:
            _thread.state = _ThreadState(sweep)
        client = _thread.state.client
        output, _ = run_one(_thread.state.plan, client.session, run, cell, seed)
        client.flush()
        output.modules = [name for name in list(sys.modules) if name.partition(".")[0] in _thread.state.modules]
    except (Exception, SystemExit) as error:
        return RunOutput(run, error=RunError.of(error, likely_again=True))
    return output
