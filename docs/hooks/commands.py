"""Makes the reference of the commands from their own help, and that of the studies' parameters from their code."""

from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from llmabm.batch.plans.studies import load_study
from llmabm.cli import app
from llmabm.cli.listing import parameters_of, presets_of
from llmabm.models import STUDIES


def on_files(files: Files, config: MkDocsConfig) -> Files:
    files.append(File.generated(config, "commands.md", content=_commands()))
    files.append(File.generated(config, "parameters.md", content=_parameters()))
    return files


def _commands() -> str:
    parts = ["# Commands", "This is what `llmabm COMMAND --help` prints."]
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"llmabm {name}", terminal_width=88)
        parts += [f"## llmabm {name}", f"```text\n{command.get_help(context)}\n```"]
    return "\n\n".join(parts)


def _parameters() -> str:
    parts = [
        "# The studies' parameters",
        "Give a parameter with `--set NAME=VALUE`, and a preset with `--preset NAME`.",
    ]
    for study in map(load_study, STUDIES):
        rows = [
            f"| `{row['parameter']}` | `{row['default'] or ' '}` | {row['meaning']} |" for row in parameters_of(study)
        ]
        parts += [f"## {study.name}", study.description]
        parts.append("\n".join(["| Parameter | Default | Meaning |", "|---|---|---|", *rows]))
        parts.append("\n".join(f"- Preset `{row['preset']}`: {row['meaning']}" for row in presets_of(study)))
    return "\n\n".join(parts)
