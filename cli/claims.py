"""The command that prints a folder's claims."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from llmabm.batch.folders.folder import open_run
from llmabm.batch.verdicts import claims
from llmabm.cli import display
from llmabm.cli.options import JSON, Folder, Model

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
    """Show each claim of a run or sweep with its verdict: holds, fails or cannot tell."""
    tested = claims(folder, config, model=model)
    if as_json:
        print(json.dumps([each.as_dict() for each in tested]))
    elif config:
        display.show_claims({"claims": [each.as_dict() for each in tested]})
    elif not display.show_claims(open_run(folder).summary):
        print(f"{folder} has no claims. State some under [[claims]] in a config, and pass that as --config.")
