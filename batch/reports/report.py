"""A finished folder's figures, ``report.html`` and ``summary.json``."""

import base64
import dataclasses
import functools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd

from llmabm import Findings, InputError, Plot, Results
from llmabm.analysis import TestedClaim, default_report
from llmabm.analysis.effects_report import sweep_effects
from llmabm.analysis.fork_report import fork_findings
from llmabm.analysis.reference_report import reference_findings
from llmabm.batch.folders.folder import (
    PROBES,
    REPORT,
    REPORTERS_TABLES,
    SUMMARY,
    TABLE_NAME,
    RunFolder,
    read_json,
    write_json,
)
from llmabm.batch.folders.rows import numbers_of
from llmabm.batch.folders.tables import cell_text, plain
from llmabm.batch.plans.forks import PARENT, ignored_changes, what_changed
from llmabm.batch.plans.plan import Plan
from llmabm.batch.reports.figures import STYLE, as_svg
from llmabm.batch.reports.methods import cautions, methods_paragraph
from llmabm.batch.reports.tested_claims import tested_claims
from llmabm.files import write_whole
from llmabm.global_random import GlobalRandom
from llmabm.llm import records
from llmabm.llm.inputs import reading_name
from llmabm.networks.files import in_words, read_network
from llmabm.tables.writing import csv_text

MOST_EXAMPLES = 12


def write_report(plan: Plan, folder: RunFolder, rows: list[dict[str, Any]], had: list[str] | None = None) -> None:
    """Everything here follows from the tables and the replies used, so a rerun writes the same bytes.

    If ``plan`` has not just been run, give the cautions that the report ``had``, since some are found by running.
    """
    with folder.store() as store:
        examples = list(records.calls(store, examples=True))[:MOST_EXAMPLES]
    if not plan.is_sweep:  # It would be read from the summary, which is written here.
        folder.results = pd.DataFrame(rows)
    # An older folder's manifest lacks the parameters that the model has gained.
    results = dataclasses.replace(folder.as_results(plan.study.model), parameters=plan.settings)
    with matplotlib.rc_context(STYLE), GlobalRandom("report").in_use():
        results = _as_if_fresh(results, plan) if plan.earlier else results
        sections, claims = _sections(plan, results), tested_claims(folder.manifest.get("claims", []), results)
    sections[0] += Findings(_networks_read(results.inputs))

    findings, manifest = sum(sections, Findings()), folder.manifest
    defaults = {name: plain(field.default) for name, field in plan.study.model.Params.model_fields.items()}
    summary = {
        "study": plan.study.name,
        "runs": len(rows),
        "numbers": {} if plan.is_sweep else numbers_of(rows[0]),
        **_for_the_summary(findings),
        "cautions": [*cautions(manifest), *ignored_changes(plan.forks)] if had is None else had,
        "methods": methods_paragraph(manifest, findings.methods, defaults),
        **claims,
    }
    if findings.data:
        summary["data"] = {name: _save_data(folder, name, table) for name, table in findings.data.items()}
    if (folder.path / PROBES).exists():
        summary["probes"] = read_json(folder.path / PROBES)["answers"]
    _write_page(folder.path, summary, sections, plan.study.description, manifest, examples)


def _save_data(folder: RunFolder, name: str, table: pd.DataFrame) -> dict[str, Any]:
    """Returns what CSV cannot hold, for the summary."""
    if not re.fullmatch(TABLE_NAME, name) or name in (*REPORTERS_TABLES, *folder.own_tables):
        raise InputError(f"Findings.data needs names of a-z, 0-9 and _ that no other table has, not {name!r}.")
    write_whole(folder.path / f"{name}.csv", csv_text(table).encode(errors="replace"))
    texts = [column for column, cells in table.items() if any(isinstance(cell, str) for cell in cells)]
    about = {key: table.attrs.get(key, {}) for key in ("labels", "titles", "off_scale")}
    return {"rows": len(table), "columns": list(table.columns), "text_columns": texts, **about}


def _sections(plan: Plan, results: Results) -> list[Findings]:
    """What the model's ``analyse`` gives, and then the default report, unless the first is whole."""
    if plan.forks:
        fork = plan.forks[-1]
        beside_parent = fork_findings(results, results.inputs[PARENT, fork.parent], fork.step, plan.vary)
        return [Findings([what_changed(fork.record())]) + beside_parent]
    own = plan.study.model.analyse(results)
    if not isinstance(own, Findings | None):
        raise InputError(f"{plan.study.model.__name__}.analyse() must return Findings, not a {type(own).__name__}.")
    sections = [own] if own else []
    if not (own and own.is_whole):
        sections.append(default_report.analyse(results).without(own or Findings()))
    effects = sweep_effects(results.runs, plan.vary, results.varied, title="Effects, paired by seed")
    sections[-1] += reference_findings(results) + effects.without(sections[0])
    return sections


def _as_if_fresh(results: Results, plan: Plan) -> Results:
    """An analysis gets an extended sweep's rows in the order of one that was run in one go."""
    fresh = {json.dumps(run): place for place, run in enumerate(dataclasses.replace(plan, earlier=[]))}
    places = {number: fresh[json.dumps(run)] for number, run in enumerate(plan)}

    def in_order(table: pd.DataFrame) -> pd.DataFrame:
        return table.sort_values("run", key=lambda runs: runs.map(places), kind="stable", ignore_index=True)

    runs, model, agents = map(in_order, (results.runs, results.model, results.agents))
    own = {name: in_order(table) for name, table in results.tables.items()}
    return dataclasses.replace(results, runs=runs, model=model, agents=agents, tables=own)


def write_findings(
    directory: Path,
    title: str,
    description: str,
    find: Callable[[], Findings],
    beside: Iterable[str] = (),
    cautions: Sequence[str] = (),
) -> Findings:
    """A report with no run behind it. It replaces only an earlier one of its kind, and may lie ``beside`` files."""
    names = {path.name for path in directory.glob("[!.]*")}
    if directory.is_file() or not names <= {REPORT, SUMMARY, "figures", *beside}:
        raise InputError(f"{directory} holds other files. Choose another --out.")
    with matplotlib.rc_context(STYLE):
        findings = find()
    directory.mkdir(parents=True, exist_ok=True)
    summary = {"study": title, **_for_the_summary(findings), "cautions": list(cautions), "methods": findings.methods}
    _write_page(directory, summary, [findings], description)
    return findings


def _for_the_summary(findings: Findings) -> dict[str, Any]:
    parts = {"statements": findings.statements, "table": _rows(findings.table), "values": findings.values}
    more = {title: _rows(table) for title, table in findings.more_tables.items()}
    return parts | ({"more_tables": more} if more else {})


def _rows(table: pd.DataFrame | None) -> Any:
    return [] if table is None else plain(table.to_dict("records"))


def _networks_read(inputs: dict[tuple[str, str], Any]) -> list[str]:
    names = {reading_name(read_network, [directed]) for directed in (False, True)}
    return [in_words(path, data) for (path, reading), data in sorted(inputs.items()) if reading in names]


def _write_page(
    directory: Path,
    summary: dict[str, Any],
    sections: list[Findings],
    description: str,
    manifest: dict[str, Any] | None = None,
    calls: Sequence[dict[str, Any]] = (),
) -> None:
    with matplotlib.rc_context(STYLE):
        figures = _save([plot for part in sections for plot in part.plots], directory / "figures")
    page = _template().render(
        summary=summary, sections=sections, figures=figures, manifest=manifest, description=description, calls=calls
    )
    write_whole(directory / REPORT, page.encode(errors="replace"))
    write_json(directory / SUMMARY, summary)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"cell": cell_text, "rows": _rows, "tested": TestedClaim.from_dict}
    return environment.from_string((Path(__file__).parent / "templates" / REPORT).read_text(encoding="utf-8"))


def _save(plots: list[Plot], directory: Path) -> list[dict[str, str]]:
    figures = []
    uses: Counter[str] = Counter()
    for plot in plots:
        name = re.sub(r"\W+", "_", plot.name).lower()[:60]
        uses[name] += 1
        svg = as_svg(plot.figure)
        directory.mkdir(exist_ok=True)
        write_whole(directory / f"{name}{f'-{uses[name]}' if uses[name] > 1 else ''}.svg", svg)
        figures.append({"name": plot.name, "caption": plot.caption, "svg": base64.b64encode(svg).decode()})
    return figures
