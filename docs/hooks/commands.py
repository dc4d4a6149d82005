"""Makes the reference of the command line from each command's own help."""

from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from llmabm.cli import app


def on_files(files: Files, config: MkDocsConfig) -> Files:
    parts = ["# Commands", "This is what `llmabm COMMAND --help` prints. [Running](running.md) has the exit statuses."]
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"llmabm {name}", terminal_width=88)
        parts += [f"## llmabm {name}", f"```text\n{command.get_help(context)}\n```"]
    files.append(File.generated(config, "commands.md", content="\n\n".join(parts)))
    return files
