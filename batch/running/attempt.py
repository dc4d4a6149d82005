"""One attempt at a plan in its folder: the manifest is kept up to date while the tables fill."""

import contextlib
import dataclasses
import gc
import itertools
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from llmabm import LLMABMError, MissingAnswer
from llmabm.batch.folders.folder import MANIFEST, RunFolder, table_sizes, write_json
from llmabm.batch.folders.writer import FolderWriter
from llmabm.batch.plans.plan import Plan
from llmabm.batch.plans.stated_claims import check_outcomes, with_lacked_skills
from llmabm.batch.reports.methods import lacked_skills
from llmabm.batch.running.failures import FailedRuns
from llmabm.batch.running.first_option import first_option_leans
from llmabm.batch.running.one_run import Job, RunOutput
from llmabm.llm import Session, records
from llmabm.llm.budget import Spend
from llmabm.llm.session import RunContext

Progress = Callable[[float, Spend], None]
"""Called now and then with the number of runs done, in fractions, and what has been spent."""
_SECONDS_BETWEEN_LISTINGS = 10


class Attempt:
    def __init__(
        self, plan: Plan, out: Path, session: Session, manifest: dict[str, Any], progress: Progress | None
    ) -> None:
        self.plan, self.out, self.session, self.manifest = plan, out, session, manifest
        self.writer = FolderWriter(out, plan.is_sweep, manifest["tables"])
        self.failed = FailedRuns(plan)
        self._failed_before: list[dict[str, Any]] = manifest["failed"]
        self._next_listing = 0.0
        self._progress = progress
        self._share_spent_before, self._runs_paid_for = session.ledger.share_spent, 0

    def jobs(self) -> Iterator[Job]:
        """The runs that the tables lack, as long as they are worth beginning."""
        for run, (cell, seed) in itertools.islice(enumerate(self.plan), len(self.writer.results), None):
            if self.failed.stop:
                return
            if not self.failed.gives_up(run):
                yield Job(run, cell, seed)

    def affordable(self) -> float:
        """Half of the runs that the caps should still pay for, so that few are begun and left unfinished."""
        if self._share_spent_before is None or (share := self.session.ledger.share_spent) is None:
            return math.inf
        if not self._runs_paid_for:
            return 1
        a_run = (share - self._share_spent_before) / self._runs_paid_for
        return (1 - share) / a_run / 2 if a_run > 0 else math.inf

    @contextlib.contextmanager
    def under_way(self, check: Callable[[Path], None] | None = None) -> Iterator[None]:
        """Ends with the report, or with a manifest that says what stopped it. The tables must pass ``check`` first."""
        try:
            yield
            if check:
                check(self.out)
            self._finish()
        except BaseException as error:
            with contextlib.suppress(OSError, LLMABMError):  # A full disk must not hide the first error.
                self.save(status="stopped", stopped_by=type(error).__name__)
            raise

    def write(self, output: RunOutput) -> None:
        """A model that could not be built leaves the last attempt's tables as they were."""
        if output.has_succeeded and not self.writer.results:
            of_agents = (name for rows in output.rows or () if rows.file == "agents.csv" for name in rows.columns)
            check_outcomes(self.plan.claims, [*output.result, *of_agents])
        self.session.shared.add_to_log(output.log)
        self.plan.study.source.add_modules(output.modules)
        if output.rows is not None:
            self.writer.write(output.rows)
        if output.has_succeeded:
            self.writer.add_result(output.result)
            self._runs_paid_for += output.has_waited

    def advanced(self, runs_done: float) -> None:
        """Call it after writing rows. The manifest must describe them, for the folder to open after a crash."""
        if any(self.manifest[name] != value for name, value in self._contents().items()):
            self.save()
        elif time.monotonic() > self._next_listing:  # Saving reads the whole log, so failed runs wait their turn.
            self._next_listing = time.monotonic() + _SECONDS_BETWEEN_LISTINGS
            if self.manifest["failed"] != self._failed():
                self.save()
        self.show_progress(runs_done)

    def show_progress(self, runs_done: float) -> None:
        if self._progress:
            self._progress(runs_done, self.session.ledger.spent)

    def save(self, **changes: Any) -> None:
        self._save_without_reading_the_log(models=records.provenance(self.session.store), **changes)

    def _save_without_reading_the_log(self, **changes: Any) -> None:
        manifest, store = self.manifest, self.session.store
        manifest.update(self._contents(), failed=self._failed(), **changes)
        manifest.update(usage=dataclasses.asdict(self.session.ledger.spent))
        manifest.update(inputs=store.input_hashes(), study=self.plan.study.record())
        manifest.update(self.plan.study.source.places(self.out))
        write_json(self.out / MANIFEST, manifest)

    def _contents(self) -> dict[str, Any]:
        """Nothing, while the folder's tables are still the last attempt's."""
        writer = self.writer
        return {"text_columns": writer.text_columns, "tables": dict(writer.own_tables)} if writer.begun else {}

    def _failed(self) -> list[dict[str, Any]]:
        return self._failed_before if self._failed_before and not self.writer.begun else self.failed.record()

    def _finish(self) -> None:
        from llmabm.batch.reports.report import write_report  # matplotlib is slow to import.

        self.save()
        for used in self.manifest["models"]:
            if used["missing"] and not used["answered"]:
                if not self.plan.earlier:  # An extension leaves the results that the folder had.
                    (self.out / "results.csv").unlink(missing_ok=True)
                raise MissingAnswer(f"No reply from {used['name']} held a usable answer.")
        if "lacked_skills" not in self.manifest:
            self.manifest["lacked_skills"] = lacked_skills(self.manifest["models"], self.plan.study.model.needed_skills)
        if "claims" in self.manifest and not self.manifest["replay_of"]:
            self.manifest["claims"] = with_lacked_skills(self.manifest["claims"], self.manifest["models"])
        if "first_option_leans" in self.manifest and not (self.manifest["replay_of"] or self.plan.rewording):
            for backend in self.plan.backends.values():
                self.session.source(backend)
            session = self.session.for_run(RunContext(roster=self.plan.roster))
            self.manifest["first_option_leans"] = first_option_leans(session, self.plan.prompts)
        self._save_without_reading_the_log()
        gc.collect()  # The last model's memory is then free for the report.
        write_report(self.plan, folder := RunFolder(self.out), self.writer.results)
        write_json(self.out / MANIFEST, self.manifest | {"status": "finished", "sizes": table_sizes(folder)})
