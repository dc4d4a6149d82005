"""``llmabm robustness``: does a contrast keep its sign under changes that should not matter?"""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from llmabm import BudgetExceeded, InputError, LLMABMError, LLMModel
from llmabm.batch.api import plan_of
from llmabm.batch.experiments import paraphrases, variants
from llmabm.batch.experiments.continuing import Continue, backends_of, check_belongs, finished
from llmabm.batch.experiments.variants import Variant
from llmabm.batch.folders.folder import CALLS, MANIFEST, REPORT, SUMMARY, RunFolder, read_json
from llmabm.batch.folders.tables import plain
from llmabm.batch.plans.forks import PROMPT
from llmabm.batch.running.runner import execute, run_without_folder
from llmabm.errors import counted
from llmabm.files import held
from llmabm.llm import Backend, Budget, Session
from llmabm.llm.budget import Ledger, Spend
from llmabm.llm.dry_run import AnswerWithPlaceholders
from llmabm.llm.replay import RecordedBackend, replay_session
from llmabm.llm.store import CallStore

ROBUSTNESS, RUNS, PARAPHRASES = "robustness", "runs", "paraphrases.toml"


def robustness(
    folder: str | os.PathLike[str],
    outcome: str,
    factor: str | None = None,
    control: Any = None,
    level: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    also: Iterable[str | Backend] = (),
    paraphrases: int = 2,
    writer: str | Backend | None = None,
    model: str | type[LLMModel] | None = None,
    llms: Iterable[str | Backend] = (),
    runs_at_once: int | None = None,
    budget: Budget | None = None,
) -> dict[str, Any]:
    """Run one contrast again with other orders, labels, persona formats, wordings and LLMs.

    Args:
        folder: A finished sweep of two or more runs a setting, or a run with arms, such as a questionnaire's.
        outcome: A column of its results.
        factor: By default, its conditions, its one varied setting, or else its arms.
        control: By default, the first level.
        level: What is set against the control. By default, the last.
        out: For the report, the paraphrases and each variant's runs. By default, ``robustness`` in the folder.
        also: Other LLMs to run it on.
        paraphrases: Sets of prompts for ``writer`` to write, unless ``out`` has its ``paraphrases.toml`` already.
        writer: By default, the sweep's own LLM.
        model: Your own class or "file.py:Class", as for ``replay``.
        llms: As for ``fork``.
        runs_at_once: As for ``sweep``.
        budget: Caps on what all of it may spend.

    Returns:
        Its summary. Under "values" are the "verdict" ("holds", "fails" or "cannot tell") and the "variants".

    Raises:
        InputError: The sweep has no such contrast, the code no longer gives its rows, or a paraphrase has other slots
            than its prompt.
        LLMABMError: A variant could not run. The report of the others has been written.
        BudgetExceeded: The next call could pass a cap. The same call resumes.
    """
    check = Check(folder, outcome, factor, control, level, model, llms, also, writer, {}, runs_at_once)
    report = check.run(Path(out or Path(folder, ROBUSTNESS)), paraphrases, budget or Budget())
    report.raise_failures()
    return report.summary


class Report(NamedTuple):
    folder: Path
    summary: dict[str, Any]

    def raise_failures(self) -> None:
        if failed := self.summary["values"]["failed"]:
            name, why = next(iter(failed.items()))
            raise LLMABMError(
                f"{counted(len(failed), 'variant')} could not run, so {self.folder / REPORT} has the others alone. "
                f"The first was {name}: {why}"
            )


def reports_in(out: Path) -> list[Path]:
    """The folders of a check's reports. One goes in the next of these if it would leave out what an earlier one has."""
    return list(itertools.takewhile(lambda folder: (folder / SUMMARY).is_file(), _places(out)))


def runs_behind(report: Path, out: Path) -> list[RunFolder]:
    """The finished variants that a report lists, or with no list, all of the check's."""
    listed = read_json(report / SUMMARY).get("values", {}).get("folders")
    paths = [each.parent for each in sorted(out.glob(f"{RUNS}/*/{MANIFEST}"))]
    folders = [RunFolder(path) for path in paths if listed is None or path.name in listed]
    return [folder for folder in folders if folder.finished]


class Check:
    def __init__(
        self,
        folder: str | os.PathLike[str],
        outcome: str,
        factor: str | None,
        control: Any,
        level: Any,
        model: str | type[LLMModel] | None,
        llms: Iterable[str | Backend],
        also: Iterable[str | Backend],
        writer: str | Backend | None,
        options: Mapping[str, Any],
        runs_at_once: int | None = None,
    ) -> None:
        from llmabm.batch.experiments import contrasts  # matplotlib is slow to import.

        self.source = finished(folder)
        self.contrast = contrasts.contrast_in(self.source, outcome, factor, control, level)
        self._table = functools.partial(contrasts.table_for, self.contrast)
        self.contrast.effect(self._table(self.source))  # A wrong outcome is named before anything is spent.
        check_belongs(self.source, whole := plan_of(self.source, model))
        self.plan = replace(contrasts.plan_for(self.contrast, whole), runs_at_once=runs_at_once)
        llms, also, writers = list(llms), list(also), [writer] if writer else []
        self._llms = backends_of([*llms, *also, *writers], options)  # Together, so that a key goes to one host alone.
        self._also, self._options = self._llms[len(llms) : len(llms) + len(also)], options
        self._named_writer = self._llms[-1] if writer else None
        with contextlib.closing((asking := self._asking()).earlier):  # One that must be named is missed at once.
            for used in self.source.manifest["models"]:
                if used["questions"] and used["name"] in self.plan.backends:
                    asking.found(used["name"])

    def estimate(self, out: Path, count: int) -> tuple[int, Session]:
        """How many runs, and their calls on placeholders. A paraphrase not yet written costs what the original does."""
        asking = self._asking()
        session = Session(fallbacks=[], on_miss=_Priced(asking))
        sets = self._saved(out)
        if sets is None and (templates := self._templates()) and count:
            paraphrases.written(templates, count, self._writer(asking), session, self.plan.prompts)
            sets = {
                f"{number}": {name: text + " " * number for name, text in templates.items()}
                for number in range(1, count + 1)
            }
        wanted, _ = self._variants(sets or {})
        for variant in wanted:
            run_without_folder(variant.plan, session)
        return len(wanted) * len(self.plan), session

    def run(
        self,
        out: Path,
        count: int,
        budget: Budget,
        progress: Callable[[float, str], None] = lambda share, words: None,
    ) -> Report:
        own = {REPORT, SUMMARY, "figures", RUNS, PARAPHRASES, *(each.name for each in reports_in(out)[1:])}
        if {path.name for path in out.glob("[!.]*")} - own or out.is_file():
            raise InputError(f"{out} holds other files. Choose another --out.")
        with self._holding_the_source(), held(out, "checking robustness"):
            wanted, skipped = self._variants(self._paraphrases(out, count, budget, progress))
            done, failed = self._run_variants(wanted, out, budget, progress)
            place = self._write_report(out, own, done, skipped, failed)
        return Report(place, read_json(place / SUMMARY))

    def _write_report(
        self, out: Path, beside: set[str], done: dict[str, RunFolder], skipped: dict[str, str], failed: dict[str, str]
    ) -> Path:
        import matplotlib  # It is slow to import.

        from llmabm.analysis.robustness_report import robustness_findings
        from llmabm.batch.reports.figures import STYLE
        from llmabm.batch.reports.report import write_findings

        runs = {name: self._table(folder) for name, folder in done.items()}
        with matplotlib.rc_context(STYLE):
            found = robustness_findings(self.contrast, self._table(self.source), runs, skipped, failed)
        found.values["folders"] = [folder.path.name for folder in done.values()]
        known = self.source.summary["cautions"]
        new = [f"{name}: {line}" for name in done for line in done[name].summary["cautions"] if line not in known]
        place = next(each for each in _places(out) if not _has_more(each, found.values))
        write_findings(place, "Robustness", f"Of {self.source.manifest['study']['name']}.", lambda: found, beside, new)
        return place

    @contextlib.contextmanager
    def _holding_the_source(self) -> Iterator[None]:
        """So that it is not extended meanwhile. Nobody can do that to one that is read-only."""
        with held(self.source.path, "running") if os.access(self.source.path, os.W_OK) else contextlib.nullcontext():
            if RunFolder(self.source.path).manifest != self.source.manifest:
                raise InputError(f"Another process has just changed {self.source.path}. Give the command again.")
            yield

    def _paraphrases(
        self,
        out: Path,
        count: int,
        budget: Budget,
        progress: Callable[[float, str], None],
    ) -> dict[str, dict[str, str]]:
        if (sets := self._saved(out)) is None and (templates := self._templates()) and count:
            progress(0, "writing paraphrases")
            asking, store = self._asking(), out / RUNS / "paraphrases" / CALLS
            with asking.session(store, _left(budget, out, store)) as session:
                author = self._writer(asking)
                sets = paraphrases.written(templates, count, author, session, self.plan.prompts)
            paraphrases.save(out / PARAPHRASES, sets, author)
        return sets or {}

    def _run_variants(
        self, wanted: list[Variant], out: Path, budget: Budget, progress: Callable[[float, str], None]
    ) -> tuple[dict[str, RunFolder], dict[str, str]]:
        """The folders of those that finished, and why each other did not."""
        done, failed = dict[str, RunFolder](), dict[str, str]()

        def open_session(path: Path) -> Session:
            return self._asking().session(path, _left(budget, out, path))

        def show(number: int, runs: float, spent: Spend) -> None:
            progress((number + runs / len(self.plan)) / len(wanted), wanted[number].name)

        for number, each in enumerate(wanted):
            try:
                place, shown = out / RUNS / each.folder_name, functools.partial(show, number)
                done[each.name] = execute(each.plan, place, open_session, shown, quiet=True, rebuild=True)
            except LLMABMError as error:
                if isinstance(error, BudgetExceeded) or (error._unusable and not done):
                    raise
                failed[each.name] = str(error)
        return done, failed

    def _asking(self) -> Continue:
        return Continue(self.source, self._llms, self._options)

    def _saved(self, out: Path) -> dict[str, dict[str, str]] | None:
        if not (out / PARAPHRASES).exists():
            return None
        return paraphrases.read(out / PARAPHRASES, self.plan.study.model.load_prompts().templates)

    @functools.cached_property
    def _as_run(self) -> tuple[set[str], set[str]]:
        """The prompts that one seed of the contrast fills in, and the rewordings that would change what it sends."""
        with replay_session(self.source.path / CALLS) as session:
            rendered = run_without_folder(replace(self.plan, seeds=self.plan.seeds[:1]), session)
            return rendered, variants.changing_prompts(session.store, self.plan.prompts, len(self.plan) == 1)

    def _templates(self) -> dict[str, str]:
        used = {name: self.plan.settings.get(PROMPT + name, "") for name in sorted(self._as_run[0])}
        return paraphrases.worth_rewording(used)

    def _writer(self, asking: Continue) -> Backend:
        return self._named_writer or asking.real(str(self.plan.roster.main[0]))

    def _variants(self, sets: Mapping[str, Mapping[str, str]]) -> tuple[list[Variant], dict[str, str]]:
        """Those to run, and why any other is not. One that changes no prompt would hold, and prove nothing."""
        everything = variants.reworded(self.plan) + variants.paraphrased(self.plan, sets)
        everything += variants.on_other_models(self.plan, self._also)
        skipped = {} if sets else {"paraphrases": "None was asked for, or the model keeps no prompts in a file."}
        for each in everything:
            if each.name not in self._as_run[1] if each.plan.rewording else each.plan.settings == self.plan.settings:
                skipped[each.name] = "It would change nothing that is sent."
        skipped |= {label: f"It is empty. Write one in {PARAPHRASES}." for label, own in sets.items() if not own}
        return [each for each in everything if each.name not in skipped], skipped


class _Priced(AnswerWithPlaceholders):
    """Placeholders at the prices of the folder's models, with its input files."""

    def __init__(self, asking: Continue) -> None:
        self._asking = asking
        self.from_spec, self.read_file = asking.from_spec, asking.read_file  # type: ignore[method-assign]

    def stand_in(self, backend: Backend) -> Backend:
        return super().stand_in(self._asking.found(str(backend)) if isinstance(backend, RecordedBackend) else backend)


def _places(out: Path) -> Iterator[Path]:
    yield out
    yield from (out / f"report-{number}" for number in itertools.count(2))


def _has_more(report: Path, new: Mapping[str, Any]) -> bool:
    """Whether a report is there which is of another contrast, or has a variant that the ``new`` values lack."""
    if not (report / SUMMARY).is_file():
        return False
    old = read_json(report / SUMMARY).get("values", {})
    had, has = ({each["variant"] for each in values.get("variants", [])} for values in (old, new))
    return old.get("contrast") != plain(new["contrast"]) or not had <= has


def _left(budget: Budget, out: Path, own: Path) -> Budget:
    """The caps, less what the check's other stores have spent."""
    spent = Spend()
    for path in set(out.glob(f"{RUNS}/*/{CALLS}")) - {own}:
        with contextlib.closing(CallStore(path, read_only=True)) as store:
            spent += Ledger(store, budget).spent
    caps = zip(vars(budget).values(), (spent.calls, spent.tokens, spent.cost or 0), strict=True)
    left: list[Any] = [None if cap is None else max(0, cap - used) for cap, used in caps]
    return Budget(*left)
