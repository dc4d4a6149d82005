"""Which workers a sweep is to use. Dask is imported only once they are needed."""

import os
from dataclasses import dataclass
from typing import Self

from llmabm import InputError
from llmabm.batch.running.attempt import Attempt
from llmabm.llm.local.backend import require

MOST_WORKERS_A_CORE = 8


@dataclass(frozen=True)
class Cluster:
    workers: int | None
    scheduler: str | None

    @classmethod
    def checked(cls, workers: int | None, scheduler: str | None) -> Self | None:
        """None where the sweep is to run in this process."""
        if workers is None and scheduler is None:
            return None
        if workers is not None and scheduler is not None:
            raise InputError("Give a number of workers to start here, or a scheduler that has its own, but not both.")
        most = MOST_WORKERS_A_CORE * (os.cpu_count() or 1)
        if workers is not None and not (type(workers) is int and 1 <= workers <= most):
            raise InputError(f"workers must be a whole number from 1 to {most} on this machine, not {workers!r}.")
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise InputError(f"scheduler must be an address such as tcp://HOST:8786, or its file, not {scheduler!r}.")
        require("Workers need", ["distributed", "cryptography"], "cluster")
        return cls(workers, scheduler)

    def __call__(self, attempt: Attempt) -> None:
        from llmabm.batch.cluster.connection import connected
        from llmabm.batch.cluster.coordinator import Coordinator

        with connected(min(self.workers or 0, len(attempt.plan)), self.scheduler) as client:
            Coordinator(client, attempt).run()
