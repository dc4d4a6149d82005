"""How far coders agree, beyond what chance would give."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from llmabm.coding.categories import keys_in
from llmabm.errors import InputError, unknown
from llmabm.tables import column_name, from_frame, numbers

LEVELS = "nominal", "ordinal", "interval"
MOST_CODES = 2000


@dataclass(frozen=True)
class Agreement:
    """Agreement between coders. A measure is NaN where all used one code alone, so that chance explains it all.

    Attributes:
        n: The rows that two or more coders have coded.
        agree: The share of rows on which two coders gave the same code.
        kappa: Cohen's kappa. With more than two coders, it and ``agree`` are means over the pairs of coders.
        kappa_ci: Its large-sample 95% interval, for two coders who do not always agree.
        alpha: Krippendorff's alpha, over all coders.
    """

    n: int
    agree: float
    kappa: float
    kappa_ci: tuple[float, float]
    alpha: float


def agreement(table: pd.DataFrame, coders: Sequence[str], level: str = "nominal") -> Agreement:
    """Measure how far the columns of a table agree. Case and spacing do not matter, and a blank cell is not coded.

    Args:
        table: A row a text. Cells with several codes, parted by semicolons, agree if they have the same ones.
        coders: The columns, one for each coder.
        level: For alpha: "nominal", or for codes that are numbers, "ordinal" or "interval".

    Returns:
        Cohen's kappa and Krippendorff's alpha.

    Raises:
        InputError: There are not two different coders, or no row that two have coded, or they share no code at all.

    >>> agreement(pd.DataFrame({"ann": ["a", "a", "b", "b"], "bo": ["a", "B", "b", "b"]}), ["ann", "bo"]).kappa
    0.5
    """
    columns = [column_name(name) for name in coders]
    if len(set(columns)) != len(columns) or len(columns) < 2:
        raise InputError("Agreement needs two or more different coders.")
    if level not in LEVELS:
        raise unknown("level", level, LEVELS)
    table = from_frame(table, columns)
    cells = {
        name: table[name].map(lambda cell: "; ".join(sorted(keys_in(cell))) or None)
        if level == "nominal"
        else numbers(table, name, allow_missing=True)
        for name in columns
    }
    codes = pd.DataFrame(cells).dropna(thresh=2)
    pairs = [both for pair in itertools.combinations(columns, 2) if len(both := codes[list(pair)].dropna())]
    if not pairs:
        raise InputError(f"{table.attrs['path']} has no row that two of {', '.join(columns)} have coded.")
    if len(used := sorted({code for name in columns for code in codes[name].dropna()})) > MOST_CODES:
        raise InputError(f"These columns hold {len(used):,} different codes, and the limit is {MOST_CODES:,}.")
    for first, second in (both.to_numpy().T for both in pairs):
        if not set(first) & set(second) and min(len(set(first)), len(set(second))) > 1 and level == "nominal":
            raise InputError(f"One coder writes {first[0]!r} and another {second[0]!r}, and they share no code at all.")
    kappas = [_kappa(both, used) for both in pairs]
    interval = kappas[0][1:] if len(columns) == 2 else (math.nan, math.nan)
    agree = fmean((both.iloc[:, 0] == both.iloc[:, 1]).mean() for both in pairs)
    return Agreement(len(codes), agree, fmean(each[0] for each in kappas), interval, _alpha(codes, used, level))


@np.errstate(invalid="ignore", divide="ignore")
def _kappa(both: pd.DataFrame, used: list[Any]) -> tuple[float, float, float]:
    from statsmodels.stats.inter_rater import cohens_kappa

    counts = pd.crosstab(both.iloc[:, 0], both.iloc[:, 1]).reindex(index=used, columns=used, fill_value=0)
    found = cohens_kappa(counts.to_numpy())
    if not found.std_kappa > 1e-6:
        return float(found.kappa), math.nan, math.nan
    return float(found.kappa), max(-1, float(found.kappa_low)), min(1, float(found.kappa_upp))


def _alpha(codes: pd.DataFrame, used: Sequence[Any], level: str) -> float:
    """As in Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability"."""
    counts = np.stack([(codes == code).sum(axis=1) for code in used], axis=1)
    totals = counts.sum(axis=0)
    if level == "nominal":
        distances = 1 - np.eye(len(used))
    else:
        places = np.array(used) if level == "interval" else totals.cumsum() - totals / 2
        distances = np.subtract.outer(places, places) ** 2
    observed = (((counts @ distances) * counts).sum(axis=1) / (counts.sum(axis=1) - 1)).sum()
    expected = totals @ distances @ totals / (totals.sum() - 1)
    return float(1 - observed / expected) if expected else math.nan
