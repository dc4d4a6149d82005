"""The commands that say what finished runs show: claims, effects, distance from data, and one long table."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from llmabm import InputError
from llmabm.batch import claims, effects, long_table, open_run, validate
from llmabm.batch.extracts import table_of
from llmabm.batch.folders.tables import plain
from llmabm.cli import display
from llmabm.cli.options import JSON, Control, Factor, Folder, Model, Outcome, Replace
from llmabm.tables.writing import check_writable, write_table

app = typer.Typer()


@app.command("claims")
def _claims(
    folder: Folder,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Test this file's claims in place of the folder's own.")
    ] = None,
    model: Model = None,
    as_json: JSON = False,
) -> None:
    """Show whether each claim holds, fails or cannot tell."""
    tested = claims(folder, config, model=model)
    if as_json:
        print(json.dumps([each.as_dict() for each in tested]))
    elif config:
        display.show_claims({"claims": [each.as_dict() for each in tested]})
    elif not display.show_claims(open_run(folder).summary):
        print(f"{folder} has no claims. State some under [[claims]] in a config, and pass that as --config.")


@app.command("effects")
def _effects(
    source: Annotated[Path, Argument(metavar="TABLE_OR_DIR", help="A sweep, a fork, a run with arms, or a table.")],
    outcome: Outcome,
    factor: Factor = None,
    control: Control = None,
    pair: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that matches rows across conditions, such as seed.")
    ] = None,
    unit: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="The column of groups whose rows are averaged. Write row if all are independent."
        ),
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN[=CONTROL]", help="A second factor, for interactions.")] = None,
    correct: Annotated[
        str | None, Option(metavar="METHOD", help="Correct the p-values, by holm, bonferroni or fdr.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR2", help="Write a report with a figure here.")] = None,
    as_json: JSON = False,
) -> None:
    """Estimate each condition's effect, with its 95% interval.

    An effect is the outcome's mean in a condition, less its mean in the control.
    """
    from llmabm.analysis.effects_report import effect_row, level_label, table_findings
    from llmabm.batch.reports.report import write_findings  # matplotlib is slow to import.

    second, _, its_control = (by or "").partition("=")
    found = effects(
        source,
        outcome,
        factor,
        control,
        pair=pair,
        unit=unit,
        by=second or None,
        by_control=its_control or None,
        correction=correct,
    )
    if out:
        write_findings(out, "Effects", f"On {outcome}.", lambda: table_findings(outcome, found))
    if as_json:
        print(json.dumps(plain([each.as_dict() for each in found])))
        return
    display.show_table([{"level": level_label(each.level), **effect_row(each)} for each in found])
    print(f"\nEach is a mean of {display.one_line(outcome)} less the control's.")
    print("Runs needed and the detectable effect are for a power of 80%.")
    if any(math.isnan(each.ci[0]) for each in found):
        print("An effect has no interval if a condition has under two independent units, or if all of them agree.")


@app.command("validate")
def _validate(
    folder: Folder,
    against: Annotated[Path, Option(metavar="TABLE", help="The observed data, with step and the outcome.")],
    outcome: Annotated[str, Option(metavar="COLUMN", help="A reporter, which is also a column of the table.")],
    hold_last: Annotated[bool, Option("--hold-last", help="A run that has ended keeps its last value.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR2", help="Write a report with the figure here.")] = None,
    as_json: JSON = False,
) -> None:
    """Measure how far your runs are from observed data.

    The error is the mean absolute difference over the steps. A flat line's error is given beside it.
    """
    from llmabm.analysis.reference_report import notes_of, rows_of, validation_findings
    from llmabm.batch.reports.report import write_findings  # matplotlib is slow to import.

    found = validate(folder, against, outcome, hold_last=hold_last)
    if out:
        write_findings(out, "Validation", f"Of {outcome}.", lambda: validation_findings(found, against.name))
    if as_json:
        print(json.dumps(plain([each.as_dict() for each in found])))
    else:
        display.show_table(rows_of(found))
        print(
            "\nThe error is the mean absolute difference between the two mean paths, and flat is that of a flat line."
        )
    for note in notes_of(found):
        display.tell(note)


@app.command("export")
def _export(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="The table to write: .csv, .dta, .sav or .parquet.")],
    agents: Annotated[bool, Option("--agents", help="Write a row for each agent and step instead.")] = False,
    table: Annotated[str | None, Option(metavar="NAME", help="Write this table instead, such as responses.")] = None,
    replace: Replace = False,
) -> None:
    """Write a folder's data as a table for R, Stata or SPSS.

    By default, it has a row for each run, step and reporter.
    """
    if agents and table:
        raise InputError("Give --agents or --table, not both.")
    check_writable(out, replace)
    rows = table_of(folder, table) if table else long_table(folder, agents=agents)
    write_table(rows, out, replace=replace)
    print(f"Wrote {len(rows):,} rows to {out}.")
    if table != "outcomes" and "responses" in open_run(folder).summary.get("data", {}):
        print(
            "The answers that were drawn are in --table responses. The report analyses the LLM's probabilities, "
            "which are less noisy, so its effects can differ from the answers'. --table outcomes has what it "
            "analyses."
        )
