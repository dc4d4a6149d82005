"""Writing a table for R, Stata, SPSS or a spreadsheet, with its labels."""

import csv
import io
import re
import tempfile
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm.errors import InputError
from llmabm.files import write_whole

# A spreadsheet runs a cell that starts like this as a formula. One more apostrophe stops that, reversibly.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e-\d+)?")
_RESERVED = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}  # By SPSS.
_RESERVED |= {"byte", "double", "float", "if", "in", "int", "long", "strl", "using"}  # By Stata.
_LONGEST_NAME, _STATA_TITLE, _SPSS_TITLE, _SPSS_LABEL, _SPSS_TEXT = 32, 80, 255, 120, 32767


def write_table(table: pd.DataFrame, path: str | Path, *, replace: bool = False) -> None:
    """Write a table in the format that the file's suffix names.

    Stata's and SPSS's files keep all text exactly, and R reads both with the package haven. In them, a column with
    labels holds their codes. A name that those programs would refuse is changed, and the column's title keeps it.
    In a CSV file, text that a spreadsheet would run as a formula gets an apostrophe before it.

    Args:
        table: Its ``attrs["labels"]`` may have a column's label for each code, as ``read_table`` gives them, and
            ``attrs["titles"]`` a column's description, such as its question. ``attrs["off_scale"]`` may list a
            column's answers that are no part of its scale, such as "don't know". Their codes would spoil a mean, so in
            Stata's and SPSS's files they move to a column of their own, whose name ends in __off_scale.
        path: It ends in .csv, .dta (Stata), .sav (SPSS) or .parquet.
        replace: Whether a file that is already there may be replaced.

    Raises:
        InputError: The suffix is another, the folder does not exist, or the file does and may not be replaced.

    Example::

        write_table(open_run("runs/pilot").table("responses"), "responses.sav")
    """
    check_writable(path := Path(path), replace)
    with tempfile.TemporaryDirectory() as folder:
        _WRITERS[path.suffix.lower()](table, draft := Path(folder, "table"))
        write_whole(path, draft.read_bytes())


def labels_for(values: Iterable[str]) -> dict[str, str]:
    """Give each of a column's values a code, for its entry in ``attrs["labels"]``.

    Args:
        values: In the order of their codes. Repeats and blanks are passed over.

    Returns:
        Each value by its code, from 1. Values that are all numbers need no labels, and get none.

    >>> labels_for(["low", "high", "low"]), labels_for(["2", "10"])
    ({'1': 'low', '2': 'high'}, {})
    """
    distinct = [value for value in dict.fromkeys(values) if value]
    return {} if all(map(_NUMBER.fullmatch, distinct)) else {str(code): each for code, each in enumerate(distinct, 1)}


def check_writable(path: Path, replace: bool) -> None:
    """For a command to call before it spends anything."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(_WRITERS)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    if path.exists() and not replace:
        raise InputError(f"{path} exists already. Choose another name, or add --replace.")


def protected(text: str) -> str:
    text = text.replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) else text


def restored(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def as_written(table: pd.DataFrame) -> pd.DataFrame:
    """A table from ``read_table`` under its file's own headers, and without the apostrophes of ``protected``."""
    headers = table.attrs.get("headers", {})
    written = table.map(restored).rename(columns=lambda name: restored(headers.get(name, name)))
    written.attrs["labels"] = {headers.get(name, name): own for name, own in table.attrs.get("labels", {}).items()}
    return written


def csv_text(table: pd.DataFrame) -> str:
    columns = [[str(name), *cells.astype(object).where(cells.notna(), None)] for name, cells in table.items()]
    texts = {cell for column in columns for cell in column if isinstance(cell, str)}
    safe = {text: protected(text) for text in texts if not _NUMBER.fullmatch(text)}
    # csv quotes only the characters of its own line ending.
    quoting: Any = csv.QUOTE_ALL if any("\r" in text for text in texts) else csv.QUOTE_MINIMAL
    rows = zip(*([safe.get(cell, cell) for cell in column] for column in columns), strict=True)
    csv.writer(written := io.StringIO(), lineterminator="\n", quoting=quoting).writerows(rows)
    return written.getvalue()


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    path.write_bytes(csv_text(table).encode(errors="replace"))


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    pd.DataFrame({name: _typed(column) for name, column in table.items()}).to_parquet(path, index=False)


def _write_stata(table: pd.DataFrame, path: Path) -> None:
    data, labels, titles = _coded(table, longest_label=32_000)
    value_labels: Any = labels
    shortened: Any = {name: _cut(title, _STATA_TITLE) for name, title in titles.items()}
    data.to_stata(path, write_index=False, version=118, value_labels=value_labels, variable_labels=shortened)


def _write_spss(table: pd.DataFrame, path: Path) -> None:
    import pyreadstat

    data, labels, titles = _coded(table, _SPSS_LABEL)
    for name, column in data.items():
        if any(isinstance(cell, str) and len(cell.encode()) > _SPSS_TEXT for cell in column):
            raise InputError(f"SPSS holds no text over {_SPSS_TEXT:,} bytes, as {name} has. Write a .dta file instead.")
    shortened: Any = {name: _cut(title, _SPSS_TITLE) for name, title in titles.items()}
    value_labels: Any = labels
    pyreadstat.write_sav(data, path, column_labels=shortened, variable_value_labels=value_labels)


def _coded(table: pd.DataFrame, longest_label: int) -> tuple[pd.DataFrame, dict[str, dict[int, str]], dict[str, str]]:
    """The data, the labels and the titles, under valid names. A column whose labels would not fit stays text."""
    table = _off_scale_apart(table)
    data, labels, titles = {}, {}, {}
    for given, name in _valid_names(map(str, table.columns)).items():
        own: Mapping[str, str] = table.attrs.get("labels", {}).get(given, {})
        codes = {label: int(code) for code, label in own.items() if re.fullmatch(r"-?\d{1,9}", str(code))}
        texts = _texts(table[given])
        fits = len(codes) == len(own) and all(len(label.encode()) <= longest_label for label in codes)
        if own and fits and texts.isin([*codes, ""]).all():
            data[name], labels[name] = texts.map(codes).astype(float), {code: text for text, code in codes.items()}
        else:
            data[name] = _typed(table[given])
        titles[name] = " ".join(table.attrs.get("titles", {}).get(given, given).split())
    return pd.DataFrame(data), labels, titles


def _off_scale_apart(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy(deep=False)
    for name, answers in table.attrs.get("off_scale", {}).items():
        if name in table:
            is_off, place = table[name].isin(answers), list(table.columns).index(name) + 1
            table.insert(place, f"{name}__off_scale", table[name].where(is_off))
            table[name] = table[name].mask(is_off)
            if labels := table.attrs.get("labels", {}).get(name):
                table.attrs["labels"][name] = {code: text for code, text in labels.items() if text not in answers}
    return table


def _typed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Numbers, if all cells are. "007" is text."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float) if column.isna().any() or column.dtype == bool else column
    texts = _texts(column)
    given = texts[texts != ""]
    return pd.to_numeric(texts.mask(texts == "")) if len(given) and given.str.fullmatch(_NUMBER).all() else texts


def _texts(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.astype(object).where(column.notna(), "").astype(str).astype(object)


def _valid_names(names: Iterable[str]) -> dict[str, str]:
    """
    >>> list(_valid_names(["Age group", "1_Q2", "by", "age-group", "Größe"]).values())
    ['Age_group', 'v1_Q2', 'vby', 'age_group_2', 'Gro_e']
    """
    found: dict[str, str] = {}
    for given in names:
        letters = "".join(each for each in unicodedata.normalize("NFKD", given) if not unicodedata.combining(each))
        stem = re.sub(r"\W+", "_", letters, flags=re.ASCII).strip("_")
        stem = stem if stem[:1].isalpha() and stem.lower() not in _RESERVED else f"v{stem}"
        name, taken, count = stem[:_LONGEST_NAME], {each.lower() for each in found.values()}, 1
        while name.lower() in taken:
            count += 1
            name = f"{stem[: _LONGEST_NAME - 5]}_{count}"
        found[given] = name
    return found


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


_WRITERS = {".csv": _write_csv, ".dta": _write_stata, ".sav": _write_spss, ".parquet": _write_parquet}
