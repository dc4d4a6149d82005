"""What runs on a worker: some runs of a sweep, side by side. A loaded LLM and its scores stay there between tasks."""

import functools
import importlib.util
import random
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import get_worker

from llmabm.batch.cluster.queues import WorkerEnd
from llmabm.batch.running.one_run import Job, RunError, RunOutput
from llmabm.batch.running.side_by_side import SideBySide
from llmabm.llm.remote.client import SessionClient

_installing, _thread = threading.Lock(), threading.local()


class _Sweep:
    """This process's part in one sweep. It takes one task at a time, since a task's runs already go side by side."""

    def __init__(self, name: str) -> None:
        self.client, self.turn = SessionClient(WorkerEnd(name)), threading.Lock()
        self._scratch = tempfile.TemporaryDirectory(prefix="llmabm-")

    def outputs(self, task: int) -> list[RunOutput]:
        """Of a first run, and of others if that one has to wait for the LLM."""
        if not (first := self.client.call("first run", task)):
            return []
        outputs: list[RunOutput] = []
        company: list[Job] = []

        def jobs() -> Iterator[Job]:
            yield first
            if not outputs:
                company.extend(self.client.call("more runs", task))
                yield from company

        def hands_back(run: int) -> bool:
            """Once the LLM has failed a run, it is for the coordinator to say whether the others are worth making."""
            return any(each.error and (each.error.likely_again or each.error.unusable) for each in outputs)

        try:
            runs, modules = self._prepared
            for output in runs.outputs(jobs(), hands_back):
                imported = [name for name in list(sys.modules) if name.partition(".")[0] in modules]
                outputs.append(replace(output, modules=imported, exception=None))
            self.client.flush()
        except (Exception, SystemExit) as error:  # With company it may be any run's, so those left are handed back.
            return outputs if company else [RunOutput(first, error=RunError.of(error, likely_again=True))]
        return outputs

    @functools.cached_property
    def _prepared(self) -> tuple[SideBySide, frozenset[str]]:
        """With the names of the model's own modules."""
        packed = self.client.call("plan")
        with _installing:
            packed.install(Path(self._scratch.name))
            _pass_warnings_on()
            _give_dask_its_own_random()
            return SideBySide(packed.unpack(Path(self._scratch.name)), self.client.session), packed.modules


@functools.lru_cache(maxsize=4)
def _sweep_named(name: str, worker: str) -> _Sweep:
    return _Sweep(name)


@functools.cache
def _pass_warnings_on() -> None:
    """Nobody reads a worker's own output, so a model's warnings go to the sweep's process, which shows each once."""
    show = warnings.showwarning

    def pass_on(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, UserWarning) and hasattr(_thread, "sweep"):
            _thread.sweep.client.session.shared.warn_once(str(message), str(message))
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


def run_on_worker(name: str, task: int) -> list[RunOutput]:
    """The coordinator says which runs a task has once it begins, so that a queued task holds none back."""
    with _installing:
        sweep = _thread.sweep = _sweep_named(name, get_worker().id)
    with sweep.turn:
        return sweep.outputs(task)
