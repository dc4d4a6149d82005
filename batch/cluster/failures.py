"""The runs of a sweep that failed, and whether it is worth going on."""

from collections import Counter
from typing import Any

from llmabm import BudgetExceeded, LLMABMError
from llmabm.batch.cluster.worker import Failure
from llmabm.batch.plan import Plan
from llmabm.results import describe

RUNS_BEFORE_SKIPPING, CELLS_BEFORE_STOPPING = 3, 10


class Failures:
    """A cell is one combination of settings. Only general failures make the sweep give anything up."""

    def __init__(self, plan: Plan) -> None:
        self.stop: LLMABMError | None = None
        """Why no more runs should begin: a cap, or an LLM that seems to be out of order."""
        self._runs, self._runs_a_cell = len(plan), len(plan.seeds)
        self._failed: dict[int, tuple[dict[str, Any], Failure]] = {}
        self._in_a_row: Counter[int] = Counter()
        self._failing_cells: set[int] = set()
        self._skipped = 0

    def add(self, run: int, settings: dict[str, Any], failure: Failure | None) -> None:
        """Every run is reported here, with None if it finished."""
        cell = run // self._runs_a_cell
        if failure is None:
            del self._in_a_row[cell]
            self._failing_cells.clear()
        elif failure.kind is BudgetExceeded:
            self.stop = self.stop or BudgetExceeded(failure.message)
        else:
            self._failed[run] = settings, failure
            if failure.general:
                self._in_a_row[cell] += 1
                self._failing_cells.add(cell)
            if len(self._failing_cells) >= CELLS_BEFORE_STOPPING and not self.stop:
                self.stop = self._error(f"{CELLS_BEFORE_STOPPING} settings in a row failed, so no more were begun", run)

    def skips(self, run: int) -> bool:
        hopeless = self._in_a_row[run // self._runs_a_cell] >= RUNS_BEFORE_SKIPPING
        self._skipped += hopeless
        return hopeless

    def record(self) -> list[dict[str, Any]]:
        """The manifest's ``failed``."""
        return [
            {"run": run, "settings": settings, "error": failure.kind.__name__, "message": failure.message}
            for run, (settings, failure) in sorted(self._failed.items())
        ]

    def check(self) -> None:
        if self.stop:
            raise self.stop
        if self._failed:
            skipped = f", and {self._skipped:,} more like them were not begun" if self._skipped else ""
            raise self._error(f"{len(self._failed):,} of {self._runs:,} runs failed{skipped}", min(self._failed))

    def _error(self, headline: str, run: int) -> LLMABMError:
        settings, failure = self._failed[run]
        error = failure.kind(f"{headline}. Run {run} ({describe(settings)}): {failure.message.rstrip('.')}.")
        error.add_note(failure.trace)
        return error
