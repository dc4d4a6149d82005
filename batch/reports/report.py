"""A finished folder's figures, ``report.html`` and ``summary.json``."""

import base64
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd

from llmabm import Findings, InputError, Plot, Results
from llmabm.batch.folders.folder import REPORT, SUMMARY, RunFolder, write_json
from llmabm.batch.folders.tables import cell_text, plain
from llmabm.batch.plans.plan import Plan
from llmabm.batch.reports.methods import cautions, methods_paragraph
from llmabm.batch.reports.overview import overview
from llmabm.files import write_whole
from llmabm.llm import records

MOST_EXAMPLES = 12
# A fixed salt makes the SVG repeatable, and without math parsing a "$" in a label stays text.
STYLE: Any = {"svg.hashsalt": "llmabm", "text.parse_math": False}


def write_report(plan: Plan, folder: RunFolder, rows: list[dict[str, Any]]) -> None:
    """Everything here follows from the tables and the replies used, so a rerun writes the same bytes."""
    with folder.store() as store:
        inputs = {name: json.loads(record.data) for name, record in store.inputs().items()}
        examples = list(records.calls(store, examples=True))[:MOST_EXAMPLES]
    if plan.is_sweep:
        tables = folder.results, folder.model, folder.agents
    else:
        tables = pd.DataFrame(rows), folder.model.assign(run=0), folder.agents.assign(run=0)
    own = {name: folder.table(name) for name in folder.own_tables}
    own = {name: table if plan.is_sweep else table.assign(run=0) for name, table in own.items()}
    results = Results(plan.settings, tuple(plan.vary), *tables, inputs, plan.vary, own)
    with matplotlib.rc_context(STYLE):
        findings = plan.study.model.analyse(results) or overview(results)

    manifest = folder.manifest
    defaults = {name: plain(field.default) for name, field in plan.study.model.Params.model_fields.items()}
    summary = {
        "study": plan.study.name,
        "runs": len(rows),
        "numbers": {}
        if plan.is_sweep
        else {name: value for name, value in rows[0].items() if name not in ("run", "seed")},
        "statements": findings.statements,
        "table": [] if findings.table is None else plain(findings.table.to_dict("records")),
        "values": findings.values,
        "cautions": cautions(manifest),
        "methods": methods_paragraph(manifest, findings.methods, defaults),
    }
    _write_page(folder.path, summary, findings, plan.study.description, manifest, examples)


def write_findings(directory: Path, title: str, description: str, find: Callable[[], Findings]) -> Findings:
    """A report with no run behind it. It replaces nothing but an earlier one of its kind."""
    names = {path.name for path in directory.glob("[!.]*")}
    if directory.is_file() or not names <= {REPORT, SUMMARY, "figures"}:
        raise InputError(f"{directory} holds other files. Choose another --out.")
    with matplotlib.rc_context(STYLE):
        findings = find()
    directory.mkdir(parents=True, exist_ok=True)
    table = [] if findings.table is None else plain(findings.table.to_dict("records"))
    summary = {"study": title, "statements": findings.statements, "table": table, "values": findings.values}
    _write_page(directory, summary | {"cautions": [], "methods": findings.methods}, findings, description)
    return findings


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
    environment.filters["cell"] = cell_text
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
        buffer = io.BytesIO()
        plot.figure.savefig(buffer, format="svg", metadata={"Date": None})
        directory.mkdir(exist_ok=True)
        write_whole(directory / f"{name}{f'-{uses[name]}' if uses[name] > 1 else ''}.svg", buffer.getvalue())
        figures.append(
            {"name": plot.name, "caption": plot.caption, "svg": base64.b64encode(buffer.getvalue()).decode()}
        )
    return figures
