"""Reading the sample of real respondents that a population is raked from."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from llmabm.errors import InputError, counted
from llmabm.population.margins import Spellings, Table, table_from, value_key
from llmabm.tables import MISSING, column_name, numbers, row_error

WEIGHT = " weight"
"""The column of cells' weights. No attribute's name begins with a space."""
_BAND = re.compile(r"(\d+) ?(?:- ?(\d+)|to (\d+)|\+|(?:or|and) (?:more|over|older|above))(?: years)?")
_MOST_NAMED, _MOST_KEPT_NAMED = 8, 20


class Sample(NamedTuple):
    """``cells`` has each combination of values that anyone has, and its weight. ``rows`` has each respondent's."""

    cells: pd.DataFrame
    rows: pd.DataFrame
    notes: list[str]


def read_sample(source: Table, spellings: Spellings, keep: Sequence[str]) -> Sample:
    """The attributes that it shares with the margins, and those to ``keep``. Nothing else of a real person is taken."""
    table, values = table_from(source, [column_name(name) for name in keep], likely=spellings.values), spellings.values
    path, shared = table.attrs["path"], [name for name in values if column_name(name) in table]
    if not shared:
        raise InputError(f"{path} has no column for any of {', '.join(values)}. It has {list(table.columns)[:40]}.")
    rows = pd.DataFrame({name: _as_in_margins(table, name, values[name]) for name in shared})
    for name in (spellings.attribute(each) for each in keep):
        if name not in rows:
            cells = table[column_name(name)]
            known = {cell: spellings.value(name, cell) for cell in sorted(set(cells)) if cell.lower() not in MISSING}
            rows[name] = cells.map(known).fillna("")
    rows[WEIGHT] = numbers(table, "weight", allow_missing=True) if "weight" in table and "weight" not in rows else 1.0
    if (rows[WEIGHT] < 0).any():
        raise row_error(table, (rows[WEIGHT] < 0).idxmax(), "a weight cannot be negative.")

    usable = rows[rows[WEIGHT] > 0].dropna()
    if usable.empty:
        raise InputError(f"{path} has nobody with a weight above 0 and a value of each of {', '.join(shared)}.")
    how = "with their weights" if "weight" in table else "who count equally, since it has no column named weight"
    notes = [f"The sample has {counted(len(usable), 'usable respondent')}, {how}."]
    if weightless := int((~(rows[WEIGHT] > 0)).sum()):
        notes.append(f"Left out of it: {weightless:,} whose weight is blank or 0.")
    for name in usable.columns.drop([WEIGHT, *shared]):
        counts = usable[name].value_counts().head(_MOST_KEPT_NAMED).items()
        named = ", ".join(f"{value or 'blank'} ({count:,})" for value, count in counts)
        notes.append(f"Kept as it stands, {name}: {named}.")
    for name in shared:
        if len(strange := table[column_name(name)][rows[name].isna()]):
            named = ", ".join(repr(cell) if cell else "blank" for cell in strange.value_counts().index[:_MOST_NAMED])
            notes.append(f"Left out of it: {len(strange):,} whose {name} is not in the margins ({named}).")
    if others := [name for name in table if name not in [*map(column_name, rows.columns), "id"]]:
        named = ", ".join(map(str, others[:_MOST_NAMED])) + " and more" * (len(others) > _MOST_NAMED)
        notes.append(f"These of its columns were not used, since they have no margin and were not kept: {named}.")
    return Sample(usable.groupby(list(usable.columns.drop(WEIGHT)), as_index=False)[[WEIGHT]].sum(), usable, notes)


def _as_in_margins(table: pd.DataFrame, attribute: str, values: Sequence[str]) -> "pd.Series[str]":
    """Each respondent's value, or NaN. A number goes in its band, as 25 does in "18-29"."""
    column = column_name(attribute)
    labels: Mapping[str, str] = table.attrs.get("labels", {}).get(column, {})
    known = {value_key(value): value for value in values}
    bands = {value: band for value in values if (band := _BAND.fullmatch(value_key(value)))}

    def value_of(cell: str) -> str | None:
        if found := known.get(key := value_key(cell)) or known.get(value_key(labels.get(cell, ""))):
            return found
        within = (value for value, band in bands.items() if int(band[1]) <= int(key) <= int(band[2] or band[3] or key))
        return next(within, None) if key.isdecimal() else None

    found = table[column].map({cell: value_of(cell) for cell in table[column].unique()})
    if found.isna().all():
        has = ", ".join(map(repr, table[column].unique()[:_MOST_NAMED]))
        raise InputError(f"{table.attrs['path']} has {has} as {attribute}, but the margins have {', '.join(values)}.")
    return found
