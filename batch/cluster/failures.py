"""The runs of a sweep that failed, and whether it is worth going on."""

from typing import Any

from llmabm import BudgetExceeded, LLMABMError
from llmabm.batch.cluster.worker import Failure
from llmabm.results import describe

LLM_FAILURES_IN_A_ROW = 10


class Failures:
    def __init__(self, runs: int) -> None:
        self.stop: LLMABMError | None = None
        """Why no more runs should begin: a cap, or an LLM that seems to be out of order."""
        self._runs, self._in_a_row = runs, 0
        self._failed: dict[int, tuple[dict[str, Any], Failure]] = {}

    def add(self, run: int, settings: dict[str, Any], failure: Failure | None) -> None:
        """Every run is reported here, with None if it finished."""
        self._in_a_row = self._in_a_row + 1 if failure and failure.in_llm else 0
        if failure and failure.kind is BudgetExceeded:
            self.stop = self.stop or BudgetExceeded(failure.message)
        elif failure:
            self._failed[run] = settings, failure
            if self._in_a_row >= LLM_FAILURES_IN_A_ROW and not self.stop:
                self.stop = self._error(f"{self._in_a_row} runs in a row failed, so no more were begun", run)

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
            raise self._error(f"{len(self._failed):,} of {self._runs:,} runs failed", min(self._failed))

    def _error(self, headline: str, run: int) -> LLMABMError:
        settings, failure = self._failed[run]
        example = f"Run {run} ({describe(settings)}): {failure.message.rstrip('.')}."
        error = failure.kind(f"{headline}. {example} manifest.json lists each, and finished runs are in the tables.")
        error.add_note(failure.trace)
        return error
