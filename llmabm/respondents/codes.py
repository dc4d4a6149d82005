"""Telling a survey's answers from its codes for no answer. Tables here are read with ``codes=True``."""

import re
from collections.abc import Collection, Mapping

import pandas as pd

from llmabm.tables import MISSING, numbers, row_error

# Labels as surveys write them. Some count as the opening of a label, and others only alone or before a remark.
_NO_ANSWER = re.compile(
    r"(?i:refus(ed|al)|don.?t (know|recogni[sz]e)|do not know|inapplicable|not (applicable|asked|ascertained|imputable)"
    r"|no (answer|opinion|response|post.?(election|data))|prefer not to|(interview )?breakoff|technical error"
    r"|haven.?t thought|skipped on web)\b"
    r"|((?i:missing|skipped)|DK|NA|RF|INAP|IAP) ?($|[^\w ])"
)
_CODE_AND_LABEL = r"^\(?(-?\d+)[.)] +(\S.*)$"


def answered(
    table: pd.DataFrame, column: str, missing: Collection[float | str] = (), listed: Collection[str] = ()
) -> pd.DataFrame:
    """A ``code`` and a ``label`` for each cell that holds an answer. A cell such as "2. Female" has both.

    ``missing`` has more codes or labels for no answer, and ``listed`` those that are answers whatever they say.
    Labels that differ only in case or spacing take the first one's spelling.
    """
    labels: Mapping[str, str] = table.attrs.get("labels", {}).get(column, {})
    unwanted = {plain_code(str(code)) for code in missing}
    known = {}
    spellings: dict[str, str] = {}
    for cell in table[column].unique():
        both = re.match(_CODE_AND_LABEL, cell)
        code = plain_code(both[1] if both else cell)
        label = re.sub(_CODE_AND_LABEL, r"\2", labels.get(cell, cell))
        names = {code, label.casefold()}
        if names.isdisjoint(unwanted) and (
            not names.isdisjoint(listed) or not (code in MISSING or _NO_ANSWER.match(label))
        ):
            known[cell] = code, spellings.setdefault(" ".join(label.casefold().split()), label)
    cells = table[column][table[column].isin(list(known))]
    found = pd.DataFrame([known[cell] for cell in cells], index=cells.index, columns=["code", "label"], dtype=str)
    found.attrs["path"] = table.attrs["path"]
    return found


def in_range(
    table: pd.DataFrame, column: str, low: float, high: float, missing: Collection[float | str] = ()
) -> "pd.Series[float]":
    """A column as numbers, NaN wherever it has no answer from ``low`` to ``high``."""
    values = numbers(answered(table, column, missing).rename(columns={"code": column}), column)
    return values.where(values.between(low, high)).reindex(table.index)


def weights(table: pd.DataFrame, column: str) -> "pd.Series[float]":
    """A blank weight is 0, as surveys give to those who are not in a sample."""
    values = numbers(table, column, allow_missing=True).fillna(0)
    if (values < 0).any():
        raise row_error(table, (values < 0).idxmax(), f"the weight {column} is negative.")
    return values


def plain_code(cell: str) -> str:
    """
    >>> [plain_code(cell) for cell in ("1.0", "01", "-9,00", "Yes", "1,000")]
    ['1', '1', '-9', 'yes', '1,000']
    """
    whole = re.fullmatch(r"(-?\d{1,18})(\.0*|,00?)?", cell.replace("\u2212", "-"))
    return str(int(whole[1])) if whole else cell.casefold()
