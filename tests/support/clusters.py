"""A real ``dask scheduler`` and worker processes on the loopback interface."""

import json
import os
import subprocess
import sys
from pathlib import Path

from helpers import until

DASK = Path(sys.executable).with_name("dask")


class DaskCluster:
    """Each process has a folder and a cache of its own, so that no relative path of the test's means anything to it."""

    def __init__(self, folder):
        self.folder, self.processes, self.file = folder, [], folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", self.file)
        self.address = json.loads(until(lambda: self.file.exists() and self.file.read_text()))["address"]

    @property
    def workers(self):
        return [process for process in self.processes[1:] if process.poll() is None]

    def fill(self, count):
        from distributed import Client

        for _ in range(count - len(self.workers)):
            threads = 1 if self.workers else 2
            self._start("worker", self.address, "--nthreads", str(threads), "--no-nanny", "--memory-limit", "0")
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        return self

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self, *arguments):
        home = self.folder / str(len(self.processes))
        home.mkdir()
        command = [DASK, *arguments, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
        environment |= {"LLMABM_CACHE": str(home / "cache"), "TMPDIR": str(home), "OMP_NUM_THREADS": "1"}
        with (home / "log").open("w") as log:
            self.processes.append(subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log))
        return self.processes[-1]
