"""The command that sets a folder beside observed paths."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from llmabm.batch.experiments.validating import validate
from llmabm.batch.folders.tables import plain
from llmabm.cli import display
from llmabm.cli.options import JSON, Folder

app = typer.Typer()


@app.command("validate")
def _validate(
    folder: Folder,
    against: Annotated[Path, Option(metavar="TABLE", help="With step, the outcome, and perhaps run and settings.")],
    outcome: Annotated[str, Option(metavar="COLUMN", help="A reporter, which is also a column of the table.")],
    hold_last: Annotated[bool, Option("--hold-last", help="A run that has ended keeps its last value.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR2", help="Write a report with the figure here.")] = None,
    as_json: JSON = False,
) -> None:
    """Set each setting's mean path beside observed paths, and beside a flat line."""
    from llmabm.batch.reports.reference import notes_of, rows_of, validation_findings  # matplotlib is slow to import.
    from llmabm.batch.reports.report import write_findings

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
