"""Recorded runs, which all visitors share. A class that opens one page pays for one run."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable

from llmabm.visualization.simulation import Simulation

KEPT_UNWATCHED = 24


class Shelf:
    """A run goes on to its end while anyone watches. That is how a setting is known to be covered before Play."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, Simulation] = {}
        self._watchers: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    def take(self, key: Hashable, make: Callable[[], Simulation]) -> Simulation:
        with self._lock:
            run = self._runs[key] = self._runs.pop(key) if key in self._runs else make()
            self._watchers[key] += 1
            run.run_to()
            return run

    def put_back(self, key: Hashable) -> None:
        with self._lock:
            self._watchers -= Counter([key])
            if key not in self._watchers:
                self._runs[key].run_to(-1)
            unwatched = [each for each in self._runs if each not in self._watchers]
            for each in unwatched[:-KEPT_UNWATCHED]:
                self._runs.pop(each).close()
