"""What a sweep does about runs that fail, in one process or on workers: it goes on, unless that is hopeless."""

import itertools
import json
from collections import Counter
from typing import Any

from llmabm import BudgetExceeded, LLMABMError, NotRecorded, StoreError
from llmabm.batch.plans.plan import Plan
from llmabm.batch.running.one_run import RunError, RunOutput
from llmabm.llm.source import USABLE
from llmabm.results import describe

RUNS_BEFORE_SKIPPING, CELLS_BEFORE_STOPPING, MOST_LISTED = 3, 10, 20


class FailedRuns:
    """A cell is one combination of settings."""

    def __init__(self, plan: Plan) -> None:
        self.stop: LLMABMError | None = None
        """Why no more runs should begin."""
        self._runs, self._shared = len(plan), json.dumps(plan.settings)
        numbers: dict[str, int] = {}
        self._cell_of = [
            number
            for cell, runs in itertools.groupby(cell for cell, _ in plan)
            for number in [numbers.setdefault(json.dumps(cell), len(numbers))] * len(list(runs))
        ]
        self._failed: dict[int, tuple[dict[str, Any], RunError]] = {}
        self._in_a_row: Counter[int] = Counter()
        self._failing_cells: set[int] = set()
        self._skipped, self._has_answered = 0, False

    def add(self, output: RunOutput) -> None:
        """Every run is reported here, failed or not."""
        if output.is_dropped:
            return
        run, error, cell = output.run, output.error, self._cell_of[output.run]
        self._has_answered = self._has_answered or any(outcome in USABLE for *_, outcome, _ in output.log)
        if error is None:
            del self._in_a_row[cell]
            self._failing_cells.clear()
        elif error.kind in (BudgetExceeded, NotRecorded, StoreError) or self._fails_every_run(error):
            self.stop = self.stop or _exception(error, error.message)
        else:
            self._failed[run] = output.job.cell | {"seed": output.job.seed}, error
            if error.unusable:
                self._in_a_row[cell] = RUNS_BEFORE_SKIPPING
            elif error.likely_again:
                self._in_a_row[cell] += 1 if self._has_answered else RUNS_BEFORE_SKIPPING
                self._failing_cells.add(cell)
            if len(self._failing_cells) >= CELLS_BEFORE_STOPPING and not self.stop:
                self.stop = self._error(f"{CELLS_BEFORE_STOPPING} settings in a row failed, so no more were begun", run)

    def gives_up(self, run: int) -> bool:
        """Whether a run is not to begin, or not to go on. Ask no more about it once the answer is yes."""
        if self.stop:
            return True
        hopeless = self._in_a_row[self._cell_of[run]] >= RUNS_BEFORE_SKIPPING
        self._skipped += hopeless
        return hopeless

    def record(self) -> list[dict[str, Any]]:
        """The manifest's ``failed``."""
        return [
            {"run": run, "settings": settings, "error": error.kind.__name__, "message": error.message}
            for run, (settings, error) in sorted(self._failed.items())
        ]

    def error(self) -> LLMABMError | None:
        """What the sweep ends with."""
        if self.stop or not self._failed:
            return self.stop
        runs = sorted(self._failed)
        listed = ", ".join(map(str, runs[:MOST_LISTED])) + (" and others" if len(runs) > MOST_LISTED else "")
        headline = f"{len(runs):,} of {self._runs:,} runs failed" + (f" ({listed})" if len(runs) > 1 else "")
        if self._skipped:
            headline += f", and {self._skipped:,} more like them were not begun"
        return self._error(headline, runs[0])

    def _fails_every_run(self, error: RunError) -> bool:
        return error.unusable is not None and json.dumps(error.unusable) in self._shared

    def _error(self, headline: str, run: int) -> LLMABMError:
        settings, error = self._failed[run]
        return _exception(error, f"{headline}. Run {run} ({describe(settings)}): {error.message.rstrip('.')}.")


def _exception(error: RunError, message: str) -> LLMABMError:
    exception = error.kind(message)
    exception.add_note(error.trace)
    return exception
