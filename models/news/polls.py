"""What real people said: the series that a run is scored against, and other published figures."""

from pathlib import Path
from typing import Any

import pandas as pd

from llmabm import InputError, LLMModel
from llmabm.models.news.params import china
from llmabm.models.news.population import group_key
from llmabm.tables import numbers, read_table, row_error

SHARES = ("favorable", "unfavorable")
EVERYONE = "all"
COLUMNS = ["is_truth", "pollster", "year", "group", *SHARES]
_ALIASES = {"favourable": "favorable", "unfavourable": "unfavorable"}


def polls(model: LLMModel) -> list[dict[str, Any]]:
    """Rows for the model's table. No agent is shown any of it."""
    params, rows = model.params, []
    for name in "truth", "polls":
        if path := getattr(params, name):
            own = model.load(path, read_polls, name == "truth")
        else:
            own = china()[name] if params.is_built_in_case else []
        usual = dict.fromkeys(COLUMNS) | {"pollster": "Pew", "group": EVERYONE}
        rows += [usual | row | {"is_truth": name == "truth" and row.get("group", EVERYONE) == EVERYONE} for row in own]
    return rows


def read_polls(path: Path, one_series: bool) -> list[dict[str, Any]]:
    """A table with ``year``, and one or both shares in percent. ``group`` and ``pollster`` are optional."""
    optional = [*SHARES, "group", "pollster"]
    table = read_table(path, ["year", "unfavorable"], _ALIASES, or_else=["year", "favorable"], only=optional)
    for column in optional:
        cells = table.get(column, pd.Series("", table.index))
        table[column] = cells.str.removesuffix("%").str.strip() if column in SHARES else cells
    shares = pd.DataFrame({share: numbers(table, share, allow_missing=True) for share in SHARES})
    year = numbers(table, "year")
    everyone = table["group"].map(group_key).isin(["", EVERYONE, "total", "everyone"])
    everyone |= one_series and table["group"].nunique() == 1
    problems = {
        "the year is not a whole number of four digits.": (year % 1 != 0) | ~year.between(1000, 9999),
        "shares are percentages, and add up to 100 at most.": (shares < 0).any(axis=1) | (shares.sum(axis=1) > 101),
        "this year has a figure already. Keep one series, or pass the file as polls.": (
            year.where(everyone).duplicated() & everyone & one_series
        ),
    }
    for problem, wrong in problems.items():
        if wrong.any():
            raise row_error(table, wrong.idxmax(), problem)
    if not (shares > 1).any(axis=None):
        raise InputError(f"{path} has no share above 1. Give percentages, such as 43 and not 0.43.")
    rows = shares.astype(object).where(shares.notna(), None)
    rows = rows.assign(year=year.astype(int), group=table["group"].mask(everyone, EVERYONE))
    rows = rows.assign(pollster=table["pollster"].replace("", "the poll"))
    return [{str(name): value for name, value in row.items()} for row in rows.to_dict("records")]
