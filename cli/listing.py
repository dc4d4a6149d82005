"""``llmabm list``, which describes the studies from their code."""

import itertools
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from llmabm.batch.plans.studies import Study, load_study
from llmabm.cli import display
from llmabm.models import STUDIES
from llmabm.prompts import LIBRARY_FILE

app = typer.Typer()


@app.command("list")
def _list(
    study: Annotated[str | None, Argument(help="A study to describe, or your own file.py:Class.")] = None,
) -> None:
    """List the studies, or describe one of them."""
    if study:
        _describe(load_study(study))
        return
    display.show_table([{"study": name, "": load_study(name).description} for name in STUDIES], align="<")
    print("\n`llmabm list STUDY` describes a study's parameters, presets and tables.")


def _describe(study: Study) -> None:
    print(f"{study.name}: {study.description}".removesuffix(": "), end="\n\n")
    for row in parameters_of(study):
        print(f"{row['parameter']} = {row['default']}")
        if row["meaning"]:
            print(textwrap.indent(textwrap.fill(row["meaning"], 116), "    "))
    if presets := presets_of(study):
        print()
        display.show_table(presets, align="<")
    print(f"\nDefault LLM: {study.model.default_llm}")
    print(f"Skills that it needs: {', '.join(study.model.needed_skills) or 'none named'}")
    print(f"Prompts, which --set prompts.NAME replaces: {', '.join(study.model.load_prompts().templates) or 'none'}")
    print(f"The lines that llmabm adds are prompts too, and are in {LIBRARY_FILE}")
    if package := sys.modules.get(f"llmabm.models.{study.name}"):
        print(f"\n{package.__doc__}".replace("``", "").rstrip())


def parameters_of(study: Study) -> list[dict[str, str]]:
    return [
        {
            "parameter": name,
            "default": "(required)" if field.is_required() else str(field.default),
            "meaning": field.description or "",
        }
        for name, field in study.model.Params.model_fields.items()
        if name != "seed"
    ]


def presets_of(study: Study) -> list[dict[str, str]]:
    return [{"preset": name, "meaning": _opening_comment(path)} for name, path in study.presets().items()]


def _opening_comment(path: Path) -> str:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    return " ".join(line.lstrip("# ") for line in itertools.takewhile(lambda line: line.startswith("#"), lines))
