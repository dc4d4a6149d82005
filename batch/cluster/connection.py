"""A Dask client: of workers started here, or of a scheduler that is already running."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from llmabm import InputError, LLMABMError

SECONDS_TO_CONNECT = 10
# Ctrl-C reaches every process of a terminal, but it is for this one to end the workers.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


@contextlib.contextmanager
def connected(workers: int, scheduler: str | None) -> Iterator[Client]:
    log = logging.getLogger("distributed")
    with contextlib.ExitStack() as stack:
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)  # Whatever matters comes back as an error of one line.
        if scheduler is None:
            client = Client(stack.enter_context(_local(workers)), set_as_default=False)
        else:
            client = _remote(scheduler)
        yield stack.enter_context(client)


@contextlib.contextmanager
def _local(workers: int) -> Iterator[LocalCluster]:
    """It listens on loopback, under a key made for it: a Dask port runs the code of whoever reaches it."""
    threads = max(1, CPU_COUNT // workers)
    # Dask would give each worker one core, and make it hand back its memory after every pass of a model.
    environment = {f"{library}_NUM_THREADS": threads for library in ("OMP", "MKL", "OPENBLAS")}
    settings = {
        "distributed.nanny.pre-spawn-environ": environment | {"MALLOC_TRIM_THRESHOLD_": None},
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.allowed-failures": 1,
    }
    options = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "security": True,
        "memory_limit": 0,
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": logging.CRITICAL,
        "preload": [_IGNORE_CTRL_C],
    }
    added = environment.keys() - os.environ.keys()  # Dask leaves them in this process's environment.
    try:
        with dask.config.set(settings):
            try:
                cluster = LocalCluster(**options)
            except RuntimeError as error:
                advice = 'A script that starts workers needs `if __name__ == "__main__":`'
                raise LLMABMError(f"The workers did not start: {str(error).rstrip('.')}. {advice}.") from error
            with cluster:
                yield cluster
    finally:
        for name in added:
            os.environ.pop(name, None)


def _remote(scheduler: str) -> Client:
    is_file = scheduler.endswith(".json")
    if is_file and not Path(scheduler).is_file():
        raise InputError(f"There is no scheduler file {scheduler}.")
    try:
        where = {"scheduler_file" if is_file else "address": scheduler}
        return Client(**where, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except OSError:
        raise LLMABMError(f"No Dask scheduler answers at {scheduler}.") from None
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{scheduler} is not a scheduler's address, such as tcp://HOST:8786: {error}") from None
