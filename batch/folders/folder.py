"""Reading a run folder."""

import contextlib
import json
import math
import os
import re
import shlex
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm import InputError
from llmabm.batch.folders.tables import plain, read_table
from llmabm.errors import unknown
from llmabm.files import write_whole
from llmabm.llm import records
from llmabm.llm.store import CallStore
from llmabm.results import Results, setting_values

FORMAT = 1
MANIFEST, CALLS, SUMMARY, REPORT = "manifest.json", "calls.sqlite", "summary.json", "report.html"
PROBES = "probes.json"
TABLE_NAME = "[a-z0-9_]{1,60}"
REPORTERS_TABLES = "model", "agents", "results"
_MANIFEST_FIELDS = {
    **dict.fromkeys(["study", "parameters", "vary", "prompts", "versions", "text_columns"], dict),
    **{"format": int, "seed": int, "seeds": list, "kind": str, "status": str},
}


class RunFolder:
    """A run or sweep on disk, as ``open_run`` gives it. Each table is read when it is first used.

    ``manifest`` says what was run, on what, and what it cost.

    Args:
        path: The folder.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / MANIFEST).is_file():
            raise InputError(f"{path} is not a run folder: it has no {MANIFEST}.")
        self.manifest = read_json(path / MANIFEST)
        version = self.manifest.get("format")
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer llmabm. Upgrade to open it.")
        for name, kind in _MANIFEST_FIELDS.items():
            if not isinstance(self.manifest.get(name), kind):
                raise InputError(f"{path / MANIFEST} is damaged: it has no valid {name!r}.")
        self.own_tables: dict[str, list[str]] = self.manifest.get("tables", {})
        """The columns of each table that the model keeps itself."""
        if not (isinstance(self.own_tables, dict) and all(re.fullmatch(TABLE_NAME, name) for name in self.own_tables)):
            raise InputError(f"{path / MANIFEST} is damaged: it has no valid 'tables'.")
        sizes = self.manifest.get("sizes", {})
        if not (isinstance(sizes, dict) and all(isinstance(size, int) for size in sizes.values())):
            raise InputError(f"{path / MANIFEST} is damaged: it has no valid 'sizes'.")

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def finished(self) -> bool:
        """Whether every run has ended, and every table and the report are there and whole."""
        present = all((self.path / name).exists() for name in [CALLS, SUMMARY, REPORT, *self.table_files()])
        return present and self.manifest["status"] == "finished" and not self._damage()

    @cached_property
    def model(self) -> pd.DataFrame:
        """A row a step."""
        return self._table("model")

    @cached_property
    def agents(self) -> pd.DataFrame:
        """A row an agent and step."""
        return self._table("agents")

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row a run: the varied parameters, the seed and the summary's numbers."""
        if self.manifest["kind"] == "sweep":
            return self._table("results")
        return pd.DataFrame([{"run": 0, "seed": self.manifest["seed"]} | self.summary["numbers"]])

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The report's numbers, table, statements, cautions and methods."""
        if not (self.path / SUMMARY).exists():
            raise InputError(f"{self.path} has no summary, because its run has not finished.")
        return read_json(self.path / SUMMARY)

    @cached_property
    def calls(self) -> pd.DataFrame:
        """A row a question, with its messages and reply."""
        return pd.DataFrame(self.iter_calls(), columns=records.FIELDS)

    def table(self, name: str) -> pd.DataFrame:
        """One of its tables, by name.

        Args:
            name: One of ``own_tables``, such as the town's "memories"; one that the report saved, such as a
                questionnaire's "responses"; or "model", "agents" or "results".

        Returns:
            Its rows. In a sweep they begin with ``run``.

        Raises:
            InputError: There is no such table, or its file is damaged.
        """
        if name not in self.own_tables:
            return self._saved_table(name)
        path = self._whole(f"{name}.jsonl")
        try:
            with path.open("rb") as lines:
                return pd.DataFrame([json.loads(line) for line in lines], columns=self.own_tables[name])
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"Cannot read {path}: {error}. `llmabm replay` rebuilds it.") from None

    def as_results(self, model_class: Any = None) -> Results:
        """Its tables as ``analyse`` is given them.

        Args:
            model_class: The ``LLMModel`` that was run, for an analysis that needs it.

        Returns:
            All of its runs.
        """
        manifest = self.manifest
        values = setting_values(manifest["vary"], manifest.get("conditions", {}))
        shared = manifest["parameters"] | ({"llm": manifest["llm"]} if manifest.get("llm") else {})
        shared |= {f"prompts.{name}": text for name, text in manifest["prompts"].items()}
        with self.store() as store:
            inputs = {name: json.loads(record.data) for name, record in store.inputs().items()}

        def with_run(table: pd.DataFrame) -> pd.DataFrame:
            return table if manifest["kind"] == "sweep" else table.assign(run=0)

        own = {name: with_run(self.table(name)) for name in self.own_tables}
        tables = self.results, with_run(self.model), with_run(self.agents)
        return Results(shared, tuple(values), *tables, inputs, values, own, model_class, self.path / CALLS)

    def table_files(self) -> list[str]:
        """The names of its tables' files. A single run's results are in its summary, which is not among them."""
        results = ["results.csv"] if self.manifest["kind"] == "sweep" else []
        return ["model.csv", "agents.csv", *results, *(f"{name}.jsonl" for name in self.own_tables)]

    def saved_files(self) -> list[str]:
        """The names of the files of the tables that the report saved."""
        return [f"{name}.csv" for name in self._saved]

    def iter_calls(self) -> Iterator[dict[str, Any]]:
        with self.store() as store:
            yield from records.calls(store)

    def store(self) -> contextlib.closing[CallStore]:
        if not (self.path / CALLS).is_file():
            raise InputError(f"{self.path} has no {CALLS}.")
        return contextlib.closing(CallStore(self.path / CALLS, read_only=True))

    def _table(self, name: str) -> pd.DataFrame:
        path = self._whole(f"{name}.csv")
        if not path.exists() and self.manifest["status"] != "finished":
            return pd.DataFrame()
        table = read_table(path, self.manifest["text_columns"].get(name, []))
        if name == "results" and self.manifest["status"] == "finished":
            runs = len(self.manifest["seeds"]) * math.prod(map(len, self.manifest["vary"].values()))
            if len(table) < runs:
                raise InputError(f"{path} has {len(table):,} of its {runs:,} runs. {self._remedy()}")
        return table

    @property
    def _saved(self) -> dict[str, Any]:
        """What the summary says of each table that the report saved."""
        saved = self.summary.get("data", {}) if (self.path / SUMMARY).exists() else {}
        return {name: about for name, about in saved.items() if re.fullmatch(TABLE_NAME, name)}

    def _saved_table(self, name: str) -> pd.DataFrame:
        if name in REPORTERS_TABLES:
            return pd.DataFrame(getattr(self, name))
        if not (about := self._saved.get(name)):
            raise unknown("table", name, [*self.own_tables, *self._saved, *REPORTERS_TABLES])
        table = read_table(path := self.path / f"{name}.csv", about["text_columns"], about["columns"])
        if len(table) < about["rows"]:
            raise InputError(f"{path} has {len(table):,} of its {about['rows']:,} rows. {self._remedy()}")
        table.attrs |= {"labels": about["labels"], "titles": about["titles"], "off_scale": about.get("off_scale", {})}
        return table

    def _whole(self, file: str) -> Path:
        if damage := self._damage(file):
            raise InputError(damage)
        return self.path / file

    def _damage(self, *files: str) -> str | None:
        """Which of a finished folder's tables is cut short. With no size on record, only a cut within a line shows."""
        for file in (files or self.table_files()) if self.manifest["status"] == "finished" else ():
            if (path := self.path / file).is_file():
                size, written = path.stat().st_size, self.manifest.get("sizes", {}).get(file)
                if written is not None and size < written:
                    return f"{path} is cut short: it has {size:,} of the {written:,} bytes written. {self._remedy()}"
                if written is None and size and _last_byte(path) != b"\n":
                    return f"{path} is cut short: it ends within a line. {self._remedy()}"
        return None

    def _remedy(self) -> str:
        return f"A replay restores it, with no LLM: llmabm replay {shlex.quote(str(self.path))} --out DIR2 --rebuild"


def open_run(path: str | os.PathLike[str]) -> RunFolder:
    """Open a run or sweep folder. This needs no model, and runs no code that the folder names.

    Args:
        path: The folder, finished or not.

    Returns:
        Its tables, manifest and summary. A table that is cut short draws a warning, and an error when it is used.

    Raises:
        InputError: It is not a run folder, is damaged, or is from a newer llmabm.

    Example::

        demo = open_run("runs/demo")
        demo.results.groupby("temperature")["abs_m"].mean()
    """
    folder = RunFolder(Path(path))
    if damage := folder._damage():
        warnings.warn(damage, stacklevel=2)
    return folder


def table_sizes(folder: RunFolder) -> dict[str, int]:
    """The manifest's ``sizes``."""
    paths = (folder.path / file for file in folder.table_files())
    return {path.name: path.stat().st_size for path in paths if path.exists()}


def remove_tables(path: Path, own: Iterable[str]) -> None:
    for name in "model.csv", "agents.csv", "results.csv", *(f"{name}.jsonl" for name in own):
        (path / name).unlink(missing_ok=True)


def read_json(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} is damaged: it does not hold a JSON object.")
    return data


def write_json(path: Path, data: dict[str, Any]) -> None:
    write_whole(path, (json.dumps(plain(data), indent=2) + "\n").encode())


def _last_byte(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read()
