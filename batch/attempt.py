"""One attempt at a plan in its folder: the manifest is kept up to date while the tables fill."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from llmabm import LLMABMError, MissingAnswer
from llmabm.batch.folder import MANIFEST, RunFolder, write_json
from llmabm.batch.methods import lacked_skills
from llmabm.batch.plan import Plan
from llmabm.batch.recorder import Recorder
from llmabm.llm import Session, records
from llmabm.llm.budget import Spend

Progress = Callable[[float, Spend], None]
"""Called now and then with the number of runs done, in fractions, and what has been spent."""


class Attempt:
    def __init__(
        self, plan: Plan, out: Path, session: Session, manifest: dict[str, Any], progress: Progress | None
    ) -> None:
        self.plan, self.out, self.session, self.manifest = plan, out, session, manifest
        self.recorder = Recorder(out, plan.is_sweep, manifest["tables"])
        self.failed: list[dict[str, Any]] = []
        self._progress = progress

    @contextlib.contextmanager
    def under_way(self) -> Iterator[None]:
        """Ends with the report, or with a manifest that says what stopped it."""
        try:
            yield
            self._finish()
        except BaseException as error:
            with contextlib.suppress(OSError, LLMABMError):  # A full disk must not hide the first error.
                self.save(status="stopped", stopped_by=type(error).__name__)
            raise

    def advanced(self, runs_done: float) -> None:
        """Call it after writing rows. The manifest must describe them, for the folder to open after a crash."""
        if any(self.manifest[name] != value for name, value in self._contents().items()):
            self.save()
        if self._progress:
            self._progress(runs_done, self.session.ledger.spent)

    def save(self, **changes: Any) -> None:
        manifest, store = self.manifest, self.session.store
        manifest.update(changes | self._contents())
        manifest.update(models=records.provenance(store), usage=dataclasses.asdict(self.session.ledger.spent))
        manifest.update(inputs=dict(store.query("SELECT path, sha256 FROM inputs ORDER BY path")))
        write_json(self.out / MANIFEST, manifest)

    def _contents(self) -> dict[str, Any]:
        """Nothing, while the folder's tables are still the last attempt's."""
        recorder = self.recorder
        contents = {"text_columns": recorder.text_columns, "tables": dict(recorder.own_tables), "failed": self.failed}
        return contents if recorder.begun else {}

    def _finish(self) -> None:
        from llmabm.batch.report import write_report  # matplotlib is slow to import.

        self.save()
        for used in self.manifest["models"]:
            if used["missing"] and not used["answered"]:
                (self.out / "results.csv").unlink(missing_ok=True)
                raise MissingAnswer(f"No reply from {used['name']} held a usable answer.")
        if "lacked_skills" not in self.manifest:
            self.save(lacked_skills=lacked_skills(self.manifest["models"], self.plan.study.model.needed_skills))
        write_report(self.plan, RunFolder(self.out), self.recorder.results)
        write_json(self.out / MANIFEST, self.manifest | {"status": "finished"})
