"""A finished folder's figures, ``report.html`` and ``summary.json``."""

import base64
import dataclasses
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
from llmabm.analysis import TestedClaim, overview
from llmabm.batch.folders.folder import PROBES, REPORT, SUMMARY, RunFolder, read_json, write_json
from llmabm.batch.folders.rows import numbers_of
from llmabm.batch.folders.tables import cell_text, plain
from llmabm.batch.plans.forks import PARENT, ignored_changes
from llmabm.batch.plans.plan import Plan
from llmabm.batch.reports.claims import tested_claims
from llmabm.batch.reports.effects import sweep_effects
from llmabm.batch.reports.figures import STYLE, as_svg
from llmabm.batch.reports.forks import fork_findings
from llmabm.batch.reports.methods import cautions, methods_paragraph
from llmabm.batch.reports.reference import reference_findings
from llmabm.files import write_whole
from llmabm.global_random import GlobalRandom
from llmabm.llm import records
from llmabm.llm.inputs import reading_name
from llmabm.networks.files import in_words, read_network

MOST_EXAMPLES = 12


def write_report(plan: Plan, folder: RunFolder, rows: list[dict[str, Any]], had: list[str] | None = None) -> None:
    """Everything here follows from the tables and the replies used, so a rerun writes the same bytes.

    If ``plan`` has not just been run, give the cautions that the report ``had``, since some are found by running.
    """
    with folder.store() as store:
        inputs = {name: json.loads(record.data) for name, record in store.inputs().items()}
        examples = list(records.calls(store, examples=True))[:MOST_EXAMPLES]
    if plan.is_sweep:
        tables = folder.results, folder.model, folder.agents
    else:
        tables = pd.DataFrame(rows), folder.model.assign(run=0), folder.agents.assign(run=0)
    own = {name: folder.table(name) for name in folder.own_tables}
    own = {name: table if plan.is_sweep else table.assign(run=0) for name, table in own.items()}
    results = Results(plan.settings, tuple(plan.values), *tables, inputs, plan.values, own, plan.study.model)
    with matplotlib.rc_context(STYLE), GlobalRandom("report").in_use():
        results = _as_if_fresh(results, plan) if plan.earlier else results
        findings, claims = _findings(plan, results), tested_claims(folder.manifest.get("claims", []), results)

    manifest = folder.manifest
    defaults = {name: plain(field.default) for name, field in plan.study.model.Params.model_fields.items()}
    summary = {
        "study": plan.study.name,
        "runs": len(rows),
        "numbers": {} if plan.is_sweep else numbers_of(rows[0]),
        "statements": [*findings.statements, *_networks_read(inputs)],
        "table": [] if findings.table is None else plain(findings.table.to_dict("records")),
        "values": findings.values,
        "cautions": [*cautions(manifest), *ignored_changes(plan.forks)] if had is None else had,
        "methods": methods_paragraph(manifest, findings.methods, defaults),
        **claims,
    }
    if (folder.path / PROBES).exists():
        summary["probes"] = read_json(folder.path / PROBES)["answers"]
    _write_page(folder.path, summary, findings, plan.study.description, manifest, examples)


def _findings(plan: Plan, results: Results) -> Findings:
    if plan.forks:
        return fork_findings(results, results.inputs[PARENT, plan.forks[-1].parent], plan.forks[-1], plan.vary)
    own = plan.study.model.analyse(results) or overview.analyse(results)
    own += reference_findings(results)
    effects = sweep_effects(results.runs, plan.vary, results.varied)
    return dataclasses.replace(
        own,
        statements=[*own.statements, *effects.statements],
        plots=[*own.plots, *effects.plots],
        values=effects.values | own.values,
        more_tables=own.more_tables | {f"{title}, paired by seed": each for title, each in effects.more_tables.items()},
    )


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
    table = [] if findings.table is None else plain(findings.table.to_dict("records"))
    summary = {"study": title, "statements": findings.statements, "table": table, "values": findings.values}
    _write_page(directory, summary | {"cautions": list(cautions), "methods": findings.methods}, findings, description)
    return findings


def _networks_read(inputs: dict[tuple[str, str], Any]) -> list[str]:
    names = {reading_name(read_network, [directed]) for directed in (False, True)}
    return [in_words(path, data) for (path, reading), data in sorted(inputs.items()) if reading in names]


def _write_page(
    directory: Path,
    summary: dict[str, Any],
    findings: Findings,
    description: str,
    manifest: dict[str, Any] | None = None,
    calls: Sequence[dict[str, Any]] = (),
) -> None:
    with matplotlib.rc_context(STYLE):
        figures = _save(findings.plots, directory / "figures")
    if findings.more_tables:
        summary["more_tables"] = {name: plain(each.to_dict("records")) for name, each in findings.more_tables.items()}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"cell": cell_text, "tested": TestedClaim.from_dict}
    template = environment.from_string((Path(__file__).parent / "templates" / REPORT).read_text(encoding="utf-8"))
    page = template.render(
        summary=summary,
        manifest=manifest,
        figures=figures,
        description=description,
        calls=calls,
        transcripts=findings.transcripts,
    )
    write_whole(directory / REPORT, page.encode(errors="replace"))
    write_json(directory / SUMMARY, summary)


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
