"""From a table's text to numbers, dates and labels. What could be read in two ways is refused, with its line."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime

import dateutil.parser
import pandas as pd

from llmabm.errors import InputError

MISSING = frozenset({"", ".", "na", "n/a", "nan", "null", "#n/a", "#null!"})
_WHOLE_FLOAT = re.compile(r"(-?\d+)[.,]0+")
_EXPONENT = re.compile(r"-?\d(\.\d+)?[eE]\+\d\d")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_TIME = r"(?:$|[ T]\d\d?:\d\d.*)"
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?|(\d\d)(\d\d))" + _TIME)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})" + _TIME)


def column_name(header: str) -> str:
    """The name that ``read_table`` gives a column.

    Args:
        header: As a file or a user writes it.

    Returns:
        The header trimmed and in lower case, with an underscore for each run of spaces and hyphens.

    >>> column_name(" Party ID ")
    'party_id'
    """
    return re.sub(r"[\s\-]+", "_", header.strip().lower())


def numbers(table: pd.DataFrame, column: str, *, allow_missing: bool = False) -> "pd.Series[float]":
    """A column of text as numbers. A decimal comma is read as one, unless it could mark thousands.

    Args:
        table: From ``read_table`` or ``from_frame``.
        column: Its name in that table. Value labels are read as their codes.
        allow_missing: A cell in ``MISSING``, in any case, becomes NaN. Otherwise it is refused.

    Returns:
        Floats, with the table's index.

    Raises:
        InputError: A cell is not a plain, finite number, or its comma is in doubt. The message gives the line.
    """
    cells = table[column]
    if labels := table.attrs.get("labels", {}).get(column):
        cells = cells.replace({label: code for code, label in labels.items() if label not in labels})
    cells = cells.str.replace("\u2212", "-")
    missing = cells.str.lower().isin(MISSING)
    with_comma = cells[cells.str.contains(",", regex=False)]
    if len(with_comma) and not cells[~missing].str.contains(".", regex=False).any():
        if with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
            raise row_error(
                table,
                with_comma.index[0],
                f"is the comma in {with_comma.iloc[0]!r} a decimal mark? If so, write a point. If not, leave it out.",
            )
        cells = cells.str.replace(",", ".")
    values = pd.to_numeric(cells.mask(missing), errors="coerce").astype(float)
    wrong = ~(values.abs() < float("inf")) & ~(missing & allow_missing)
    if wrong.any():
        line = table.index[wrong][0]
        raise row_error(table, line, f"{column} is {table[column][line]!r}, which is not a plain number.")
    return values


def dates(table: pd.DataFrame, column: str) -> "pd.Series[pd.Timestamp]":
    """A column of text as days.

    A date has its year first, or a month's name and a year of four digits. 01/02/2021 is read only if another cell
    shows which part is the day.

    Args:
        table: From ``read_table`` or ``from_frame``.
        column: Its name in that table.

    Returns:
        Timestamps at midnight, with the table's index. A month with no day, such as 2021-01, gives its first.

    Raises:
        InputError: A cell is blank, or is not one clear day. The message gives the line.
    """
    cells = table[column]
    found = {text: _YEAR_LAST.fullmatch(text) for text in cells.unique()}
    too_high = {place for match in found.values() if match for place in (1, 2) if int(match[place]) > 12}
    days = {}
    for text, match in found.items():
        try:
            days[text] = _day(text, match, too_high)
        except (ValueError, OverflowError):
            problem = f"{column} is {text!r}, which is not one clear day: write the date as 2021-01-31 or 2021-01."
            raise row_error(table, (cells == text).idxmax(), problem) from None
    return pd.to_datetime(cells.map(days))


def row_error(table: pd.DataFrame, line: object, problem: str) -> InputError:
    """The error for a wrong row.

    Args:
        table: From ``read_table`` or ``from_frame``.
        line: The row's label in the table's index.
        problem: What is wrong, such as "the price is negative."

    Returns:
        An error to raise, which reads "PATH, line LINE: PROBLEM".
    """
    return InputError(f"{table.attrs['path']}, line {line}: {problem}")


def identifier(cell: str) -> str:
    """Read a label, such as an agent's. Programs write whole numbers as floats, so those are spelled plainly.

    Args:
        cell: A cell's text.

    Returns:
        The same text, unless it is a whole number with decimals or an exponent.

    >>> [identifier(cell) for cell in ("2.0", "2,00", "1e+05", "1.200000000000000000e+01", "007", "2.5", "1e5")]
    ['2', '2', '100000', '12', '007', '2.5', '1e5']
    """
    if whole := _WHOLE_FLOAT.fullmatch(cell):
        return whole[1]
    return str(int(float(cell))) if _EXPONENT.fullmatch(cell) and float(cell).is_integer() else cell


def plain_label(label: str) -> str:
    """One spelling, whatever a label's case, spacing, width of letters or last full stop.

    >>> plain_label(" High  School."), plain_label("2.0")
    ('high school', '2')
    """
    return identifier(" ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix("."))


def check_spellings(path: object, labels: Iterable[tuple[object, str]]) -> None:
    """Refuse labels, given with their lines, that differ only in case, spacing, leading zeros or a last full stop."""
    first: dict[str, tuple[object, str]] = {}
    for line, label in labels:
        plain = plain_label(label)
        plain = plain.lstrip("0") if plain.isdigit() else plain
        earlier, spelling = first.setdefault(plain, (line, label))
        if spelling != label:
            raise InputError(
                f"{path}, line {line}: is {label!r} the {spelling!r} of line {earlier}? Spell them alike if so, and "
                "otherwise make them differ more."
            )


def _day(text: str, year_last: re.Match[str] | None, too_high: set[int]) -> datetime:
    if match := _YEAR_FIRST.fullmatch(text):
        return datetime(int(match[1]), int(match[2] or match[4] or 1), int(match[3] or match[5] or 1))
    if year_last and (len(too_high) == 1 or int(year_last[1]) == int(year_last[2])):
        day, month = (1, 2) if 1 in too_high else (2, 1)
        return datetime(int(year_last[3]), int(year_last[month]), int(year_last[day]))
    if re.search(r"\b\d{4}\b", text) and re.search(f"(?i)\\b({_MONTHS})", text):
        parsed = dateutil.parser.parse(text, default=datetime(2000, 1, 1), ignoretz=True)
        return datetime(parsed.year, parsed.month, parsed.day)
    raise ValueError(text)
