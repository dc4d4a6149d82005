"""Where the tables that a model gives now part from those that a folder holds."""

import contextlib
import csv
import filecmp
import io
import itertools
import json
import math
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from llmabm.batch.folders.folder import SUMMARY, RunFolder, read_json

Row = dict[str, Any]
Kind = Literal["changed", "lacking", "extra", "dropped", "added"]
"""A value is changed. The new tables lack a row, or have an extra one. They have dropped, or added, a column."""
_RESULTS = "results.csv", SUMMARY
_LAST_DIGITS = 1e-9
"""Another machine's arithmetic can change a number by about this share."""


class Difference(NamedTuple):
    """One that has no step, such as a run's result, has an infinite one."""

    run: int
    step: float
    kind: Kind
    table: str
    words: str

    def __str__(self) -> str:
        step = "" if self.step == math.inf else f", step {self.step:.0f}"
        place = "" if self.kind in ("dropped", "added") else f" at run {self.run}{step}"
        return f"{self.table} differs{place}: {self.words}"


def table_files(folder: RunFolder, more_tables: Iterable[str] = ()) -> list[str]:
    """A single run's results are the numbers in its summary."""
    own = dict.fromkeys([*folder.own_tables, *more_tables])
    results = "results.csv" if folder.manifest["kind"] == "sweep" else SUMMARY
    return ["model.csv", "agents.csv", *(f"{name}.jsonl" for name in own), results]


def runs_with_rows(folder: RunFolder) -> set[int]:
    return {run for file in table_files(folder) for run, _ in _rows(folder.path / file)}


def differences(stored: Path, made: Path, files: Iterable[str], runs: Collection[int] | None) -> list[Difference]:
    """The first difference in each table of each of ``runs``, or of every run, with the earliest first."""
    found: list[Difference] = []
    for file in files:
        if (stored / file).is_file() and (made / file).is_file() and filecmp.cmp(stored / file, made / file, False):
            continue
        before, after = _by_run(stored / file, runs), _by_run(made / file, runs)
        if (made / file).is_file() and not (stored / file).is_file() and not after:
            found.append(Difference(0, math.inf, "extra", file, "the folder lacks this table"))
        had, has = _columns(before), _columns(after)
        if had and has:
            dropped, added = [name for name in had if name not in has], [name for name in has if name not in had]
            found += [Difference(0, math.inf, "dropped", file, f"it now lacks {name}") for name in dropped]
            found += [Difference(0, math.inf, "added", file, f"it now has {name} too") for name in added]
        shared = [name for name in had if name in has]
        for run in before.keys() | after.keys():
            found += itertools.islice(_in_one_run(file, run, before[run], after[run], shared), 1)
    filecmp.clear_cache()
    return sorted(found, key=lambda each: (each.run, each.step, each.table in _RESULTS))


def _in_one_run(file: str, run: int, before: list[Row], after: list[Row], columns: list[str]) -> Iterator[Difference]:
    for old, new in itertools.zip_longest(before, after):
        step = None if file in _RESULTS else _whole_number((new if old is None else old).get("step"))
        when = math.inf if step is None else step
        if old is None:
            yield Difference(run, when, "extra", file, "the folder lacks a row that the model gives")
        elif new is None:
            yield Difference(run, when, "lacking", file, "the folder has a row that the model does not give")
        elif old != new:
            whose = f" of agent {old['agent']}" if old.get("agent") and old["agent"] == new.get("agent") else ""
            for name in columns:
                if not _same(old.get(name), new.get(name)):
                    words = f"{name}{whose} was {_shown(old.get(name))}, and is now {_shown(new.get(name))}"
                    yield Difference(run, when, "changed", file, words)


def _columns(rows_by_run: dict[int, list[Row]]) -> list[str]:
    return list(dict.fromkeys(name for rows in rows_by_run.values() for row in rows for name in row))


def _by_run(path: Path, runs: Collection[int] | None) -> defaultdict[int, list[Row]]:
    rows = defaultdict(list)
    for run, row in _rows(path):
        if runs is None or run in runs:
            rows[run].append(row)
    return rows


def _rows(path: Path) -> Iterator[tuple[int, Row]]:
    """Each whole row, with its run. A crash may have cut the last one short."""
    if not path.is_file():
        return
    if path.name == SUMMARY:
        yield 0, read_json(path).get("numbers", {})
        return
    text = path.read_bytes().decode("utf-8-sig", errors="replace")
    lines = io.StringIO(text[: text.rfind("\n") + 1], newline="")
    csv.field_size_limit(2**31 - 1)
    with contextlib.suppress(csv.Error, ValueError):  # The rest then counts as lacking.
        for row in csv.DictReader(lines, strict=True) if path.suffix == ".csv" else map(json.loads, lines):
            yield _whole_number(row.get("run")) or 0, row


def _whole_number(cell: Any) -> int | None:
    return int(cell) if str(cell).isdecimal() else None


def _same(old: Any, new: Any) -> bool:
    """
    >>> _same("[0.30000000000000004, 1]", "[0.3, 1.0]"), _same("007", "7"), _same("10000000001", "10000000002")
    (True, False, False)
    """
    if old == new:
        return True
    if isinstance(old, str) and isinstance(new, str):
        try:
            old, new = json.loads(old), json.loads(new)
        except (ValueError, RecursionError):
            return False
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in old)
    if {type(old), type(new)} in ({float}, {float, int}):
        return math.isclose(old, new, rel_tol=_LAST_DIGITS, abs_tol=1e-14)
    return False


def _shown(cell: Any) -> str:
    return "blank" if cell in (None, "") else textwrap.shorten(str(cell)[:200], 60, placeholder="...")
