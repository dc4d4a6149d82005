"""Reading the cast and the facts that some of them start with. Each error names its line."""

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.cognition.wording import WEEKDAYS
from llmabm.errors import unknown
from llmabm.tables import numbers, read_table, row_error

_CAST = "name", "age", "job", "traits", "home", "wakes", "sleeps"
_FACTS = "fact", "holder", "memory", "topic"
_EVENT = "place", "day", "start", "end"
Row = dict[str, Any]
Refuse = Callable[[str], Exception]


def read_cast(path: Path, places: Sequence[str]) -> list[Row]:
    """A resident a row. ``knows`` becomes a list of places, and ``ties`` maps names to what they are to this one."""
    rows = _rows(
        path, _CAST, ("work", "shift", "knows", "ties"), {"age": (1, 120), "wakes": (0, 23), "sleeps": (0, 24)}
    )
    names = [row["name"] for row, _ in rows]
    for index, (row, refuse) in enumerate(rows):
        if first_name(row["name"]).lower() in [first_name(name).lower() for name in names[:index]]:
            raise refuse(f"residents go by their first names, and {first_name(row['name'])!r} is already taken.")
        if row["wakes"] == row["sleeps"] % 24:
            raise refuse("wakes and sleeps are the same hour.")
        row["home"] = _one_of("place", row["home"], places, refuse)
        row["work"] = row["work"] and _one_of("place", row["work"], places, refuse)
        row["shift"] = row["shift"] or "from 9 am to 5 pm"
        row["knows"] = [_one_of("place", place, places, refuse) for place in _listed(row["knows"])]
        ties: dict[str, str] = {}
        for tie in _listed(row["ties"]):
            name, _, relation = (part.strip() for part in tie.partition(":"))
            if not relation or (name := _one_of("resident", name, names, refuse)) in (row["name"], *ties):
                raise refuse(f"write ties like 'Ann Lee: sister; Ben Roy: friend', each person once, not {tie!r}.")
            ties[name] = relation
        row["ties"] = ties
    return [row for row, _ in rows]


def read_facts(path: Path, names: Sequence[str], places: Sequence[str]) -> list[Row]:
    """A fact a row. One with a place, day, start and end is an event, at which attendance is counted."""
    rows = _rows(path, _FACTS, _EVENT, {"start": (0, 23), "end": (1, 24)})
    for index, (row, refuse) in enumerate(rows):
        if not re.fullmatch(r"\w+", row["fact"]) or row["fact"] in [other["fact"] for other, _ in rows[:index]]:
            raise refuse(f"a fact's name is one word that no other fact has, not {row['fact']!r}.")
        row["holder"] = _one_of("resident", row["holder"], names, refuse)
        given = [row[name] != "" for name in _EVENT]
        if any(given):
            if not all(given) or row["start"] >= row["end"]:
                raise refuse("an event needs a place, a day, a start and a later end.")
            row["place"] = _one_of("place", row["place"], places, refuse)
            row["day"] = _one_of("day", row["day"], WEEKDAYS, refuse)
    return [row for row, _ in rows]


def private_homes(cast: Sequence[Row]) -> set[str]:
    """The places where someone lives and nobody works."""
    return {role["home"] for role in cast} - {role["work"] for role in cast}


def first_name(name: str) -> str:
    return name.split()[0]


def first_names(names: str) -> str:
    """Those in a cell such as "Ann Lee; Ben Roy"."""
    return ", ".join(map(first_name, _listed(names)))


def is_named(name: str, text: str) -> bool:
    """Whether the text has this person's first name. Letter case counts, so that "will" does not name Will."""
    return bool(re.search(rf"\b{re.escape(first_name(name))}\b", text))


def with_name_hidden(name: str, text: str) -> str:
    return re.sub(rf"\b({re.escape(name)}|{re.escape(first_name(name))})\b", "___", text)


def mentions(text: str, words: str) -> bool:
    """Whether the text has these whole words, in any case and with or without accents."""
    return bool(re.search(rf"(?<!\w){re.escape(_fold(words))}(?!\w)", _fold(text)))


def _fold(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))


def _rows(
    path: Path, needed: Sequence[str], optional: Sequence[str], ranges: dict[str, tuple[int, int]]
) -> list[tuple[Row, Refuse]]:
    """Each row, with whole numbers in the columns of ``ranges``, and the way to make an error that names its line."""
    table = read_table(path, needed)
    for column in sorted(set(table.columns) - {*needed, *optional}):
        if "Did you mean" in (hint := str(unknown("column", column, set(optional) - set(table.columns)))):
            raise InputError(f"{path}: {hint}")
    table = table.reindex(columns=[*needed, *optional], fill_value="")
    for column in ranges:
        table[column] = table[column].str.replace(r"^(\d\d?):00(:00)?$", r"\1", regex=True)  # 7:00, from a spreadsheet.
    values = {column: numbers(table, column, allow_missing=True) for column in ranges}
    rows: list[tuple[Row, Refuse]] = []
    for line in table.index:
        row: Row = {column: " ".join(str(table.loc[line, column]).split()) for column in table.columns}
        refuse = functools.partial(row_error, table, line)
        if blank := [column for column in needed if not row[column]]:
            raise refuse(f"{blank[0]} is blank.")
        for column, (low, high) in ranges.items():
            if row[column]:
                if values[column][line] not in range(low, high + 1):
                    raise refuse(f"{column} must be a whole number from {low} to {high}, not {row[column]!r}.")
                row[column] = int(values[column][line])
        rows.append((row, refuse))
    return rows


def _listed(cell: str) -> list[str]:
    return [part.strip() for part in cell.split(";") if part.strip()]


def _one_of(kind: str, name: str, known: Sequence[str], refuse: Refuse) -> str:
    for candidate in known:
        if candidate.casefold() == name.casefold():
            return candidate
    raise refuse(str(unknown(kind, name, known)))
