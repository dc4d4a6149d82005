"""From run folders to the tables that the library's statistics take."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm import InputError
from llmabm.batch.folders.folder import open_run
from llmabm.errors import unknown
from llmabm.tables import column_name, read_table
from llmabm.tables.writing import as_written

TRACES = "step", "agent", "choice"
ANSWERS = "item", "question", "context", "condition", "answer"


def traces_of(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The agents' rows of a run or sweep, with each run's settings, for ``llmabm.theory.fit_traces``.

    Args:
        folder: A folder whose agents report a ``choice``.

    Returns:
        ``agents.csv`` with ``run``, ``seed``, ``temperature``, ``top_p`` and the varied settings.

    Raises:
        InputError: It is not such a folder.
    """
    run = open_run(folder)
    if absent := [name for name in TRACES if name not in run.agents]:
        raise InputError(f"{folder} has no column {absent[0]!r} in agents.csv.")
    if any(fork["settings"].keys() & {"temperature", "top_p"} for fork in run.manifest.get("forks", [])):
        raise InputError(f"{folder} is a fork whose noise changes part-way, so no one temperature fits its rows.")
    varied = [*run.manifest["vary"], *next(iter(run.manifest.get("conditions", {}).values()), {})]
    table = run.agents if "run" in run.agents else run.agents.assign(run=0)
    about_runs = [name for name in ["seed", "first_option", *varied] if name in run.results]
    table = table.merge(run.results[["run", *(name for name in about_runs if name not in table)]], on="run")
    shared = {name: value for name, value in run.manifest["parameters"].items() if name in ("temperature", "top_p")}
    table = table.assign(**{name: value for name, value in shared.items() if name not in table})
    table.index += 2
    table.attrs |= {"path": str(run.path / "agents.csv"), "varied": varied}
    return table


def table_of(folder: str | os.PathLike[str], name: str) -> pd.DataFrame:
    """One of a finished folder's tables, with any list or dictionary in it as JSON text."""
    if (run := open_run(folder)).manifest["status"] != "finished":
        raise InputError(f"{folder} has not finished. Repeat its command.")
    table = run.table(name).copy()
    for column, cells in table.items():
        if any(isinstance(cell, list | dict) for cell in cells):
            table[column] = cells.map(
                lambda cell: json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell
            )
    return table


def table_with(source: Path, column: str, name: str | None) -> tuple[pd.DataFrame, str]:
    """A file's table, or the one in a folder that has the column; and that column's own name."""
    if source.is_dir():
        run = open_run(source)
        names = [name] if name else [*run.own_tables, *(Path(file).stem for file in run.saved_files()), "agents"]
        tables = {each: table_of(source, each) for each in names}
        having = [each for each, table in tables.items() if column_name(column) in map(column_name, table.columns)]
        if len(having) > 1:
            raise InputError(f"The tables {', '.join(having)} all have a column {column!r}. Name one with --table.")
        if not having:
            raise unknown("column", column, {str(each): None for table in tables.values() for each in table.columns})
        table = tables[having[0]]
    elif name:
        raise InputError(f"--table names one of a folder's tables, and {source} is not a folder.")
    else:
        table = as_written(read_table(source, [column_name(column)]))
    return table, next(str(each) for each in table.columns if column_name(each) == column_name(column))


def answers_of(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The open answers of a run or sweep, for ``llmabm.ranking``.

    Args:
        folder: A folder whose model keeps a table ``answers``, as the town does.

    Returns:
        Its ``item``, ``question``, ``context``, ``condition`` and ``answer``. In a sweep, an item names its run.

    Raises:
        InputError: There is no such table, or no answer in it.
    """
    run = open_run(folder)
    table = run.table("answers") if set(ANSWERS) <= set(run.own_tables.get("answers", ())) else None
    if table is None or table["answer"].isna().all():
        raise InputError(f"{folder} has no answers to rank: no rows in a table 'answers' of {', '.join(ANSWERS)}.")
    table = table.astype({"item": str})
    if "run" in table:
        table["item"] = "run " + table["run"].astype(str) + ", " + table["item"]
    return table[list(ANSWERS)]


def drift(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """How the same respondents' synthetic answers differ between two runs of the survey study.

    Args:
        first: A finished run's folder.
        second: Another.

    Returns:
        For each question that they share, its name with what ``llmabm.fidelity.drift`` gives.

    Raises:
        InputError: One is not a survey's run, or they share no respondent and question.
    """
    from llmabm.models.survey.analysis import drifts  # SciPy and matplotlib are slow to import.
    from llmabm.models.survey.model import TABLES

    folders = open_run(first), open_run(second)
    for folder in folders:
        if folder.manifest["kind"] != "run" or not folder.finished or not TABLES.keys() <= folder.own_tables.keys():
            raise InputError(f"{folder.path} is not one finished run of a survey. A sweep reports its own drift.")
    if not (rows := drifts(*({name: folder.table(name) for name in TABLES} for folder in folders))):
        raise InputError("These runs share no respondent and question.")
    return rows


def select(table: pd.DataFrame, where: Mapping[str, str]) -> pd.DataFrame:
    """The rows whose columns have these values, as text in any case or as numbers."""
    for given, value in where.items():
        name = given if given in table else column_name(given)
        if name not in table:
            raise unknown("column", given, table.columns)
        cells = table[name].astype(str)
        same_number = pd.to_numeric(cells, errors="coerce") == pd.to_numeric(value, errors="coerce")
        if not (matches := (cells.str.casefold() == value.casefold()) | same_number).any():
            raise unknown(f"value of {name}:", value, cells.dropna().unique()[:50])
        table = table[matches]
    return table
