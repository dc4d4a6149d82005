"""From run folders to the tables that the library's statistics take."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from llmabm import InputError
from llmabm.batch.folders.folder import open_run
from llmabm.errors import unknown
from llmabm.tables import column_name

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
