"""``llmabm new``, which copies the model in ``starter/``."""

import keyword
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from llmabm import InputError
from llmabm.cli import display

STARTER = Path(__file__).with_name("starter")
FILES = {
    "model.py": "the agents and the model",
    "prompts.toml": "the texts that the LLM sees",
    "config.toml": "the experiment and its claims",
}
STARTER_CLASS = "Lunch"

app = typer.Typer()


@app.command("new")
def _new(
    folder: Annotated[Path, Argument(metavar="NAME", help="The folder to make. The model's class is named after it.")],
) -> None:
    """Write a small working model for you to edit.

    The folder gets the model, its prompts, and a config with an experiment and its claims.
    """
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} already exists, and was left as it is. Choose another name.")
    name = _class_name(folder.resolve().name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    for file, holds in FILES.items():
        text = (STARTER / file).read_text(encoding="utf-8").replace(STARTER_CLASS, name)
        (folder / file).write_text(text, encoding="utf-8")
        display.show_lines(f"Wrote {folder / file}, with {holds}.")
    command = ["llmabm", "sweep", f"{folder / 'model.py'}:{name}", "--config", str(folder / "config.toml")]
    display.show_lines("", f"To run the experiment: {shlex.join(command)}")


def _class_name(folder: str) -> str:
    """The folder's name as a class's, or MyModel if Python or the starter's code could not take that."""
    name = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", folder))
    in_use = set(re.findall(r"\w+", (STARTER / "model.py").read_text(encoding="utf-8"))) - {STARTER_CLASS}
    return name if name.isidentifier() and not keyword.iskeyword(name) and name not in in_use else "MyModel"
