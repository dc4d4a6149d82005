"""A finished folder's figures, ``report.html`` and ``summary.json``."""

import base64
import io
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd

from llmabm import Plot, Results
from llmabm.batch.folder import REPORT, SUMMARY, RunFolder, write_json, write_whole
from llmabm.batch.methods import cautions, methods_paragraph
from llmabm.batch.overview import overview
from llmabm.batch.plan import Plan
from llmabm.batch.tables import cell_text, plain
from llmabm.llm import records

MOST_EXAMPLES = 12


def write_report(plan: Plan, folder: RunFolder, rows: list[dict[str, Any]]) -> None:
    """Everything here follows from the tables and the replies used, so a rerun writes the same bytes."""
    with folder.store() as store:
        read = store.query("SELECT path, reading, data FROM inputs")
        inputs = {(path, reading): json.loads(data) for path, reading, data in read}
        examples = list(records.calls(store, examples=True))[:MOST_EXAMPLES]
    if plan.is_sweep:
        tables = folder.results, folder.model, folder.agents
    else:
        tables = pd.DataFrame(rows), folder.model.assign(run=0), folder.agents.assign(run=0)
    own = {name: folder.table(name) for name in folder.own_tables}
    own = {name: table if plan.is_sweep else table.assign(run=0) for name, table in own.items()}
    results = Results(plan.settings, tuple(plan.vary), *tables, inputs, plan.vary, own)
    # A fixed salt makes the SVG repeatable, and without math parsing a "$" in a label stays text.
    with matplotlib.rc_context({"svg.hashsalt": "llmabm", "text.parse_math": False}):
        findings = plan.study.model.analyse(results) or overview(results)
        figures = _save(findings.plots, folder.path / "figures")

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
    if findings.more_tables:
        summary["more_tables"] = {name: plain(each.to_dict("records")) for name, each in findings.more_tables.items()}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["cell"] = cell_text
    template = environment.from_string((Path(__file__).parent / "templates" / REPORT).read_text(encoding="utf-8"))
    page = template.render(
        summary=summary,
        manifest=manifest,
        figures=figures,
        description=plan.study.description,
        calls=examples,
        transcripts=findings.transcripts,
    )
    write_whole(folder.path / REPORT, page.encode(errors="replace"))
    write_json(folder.path / SUMMARY, summary)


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
