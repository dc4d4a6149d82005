"""Excel, Stata, SPSS and Parquet files, each through its own library, with every cell turned into text."""

import contextlib
import datetime
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm.errors import InputError
from llmabm.tables.text import LARGEST_FILE, check_size

WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
DATA_FILES = {".dta": "Stata", ".sav": "SPSS", ".zsav": "SPSS", ".parquet": "Parquet"}
MOST_CELLS = 200_000_000

Labels = dict[str, dict[str, str]]
"""For each column that has value labels, the label of each code."""


def is_workbook(path: Path) -> bool:
    """z-Tree and other programs give the suffix .xls to tab-separated text, so that Excel opens it."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in WORKBOOKS
    with _reading(path, "a workbook"), path.open("rb") as file:
        return file.read(4) in (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")


def read_sheets(path: Path) -> dict[str, list[list[Any]]]:
    import python_calamine

    with _reading(path, "a workbook"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > 4 * LARGEST_FILE:
                    raise InputError(f"{path} unpacks to more than the limit of 4 GB.")
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            return {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}


def read_data(path: Path, pick: Callable[[list[str]], list[str]]) -> tuple[pd.DataFrame, Labels]:
    """The columns that ``pick`` chooses, as codes. Values that the file declares missing are blank."""
    kind = DATA_FILES[path.suffix.lower()]
    with _reading(path, f"a {kind} file"):
        if kind == "Parquet":
            import pyarrow.parquet

            with pyarrow.parquet.ParquetFile(path) as file:
                columns = _within_limit(path, file.metadata.num_rows, pick(file.schema_arrow.names))
                data, labels = file.read(columns).to_pandas(ignore_metadata=True, integer_object_nulls=True), {}
        else:
            import pyreadstat

            read: Any = pyreadstat.read_dta if kind == "Stata" else pyreadstat.read_sav
            _, about = read(path, metadataonly=True)
            columns = _within_limit(path, about.number_rows or 0, pick(about.column_names))
            data, about = read(path, usecols=columns)
            labels = about.variable_value_labels
    table = pd.DataFrame({name: _texts(values) for name, values in data.items()}, dtype=str)
    return table, {
        name: dict(zip(map(text, own), map(text, own.values()), strict=True)) for name, own in labels.items()
    }


def text(value: Any) -> str:
    """A cell as a CSV file would hold it.

    >>> text(7.0), text(0.25), text(None), text(datetime.datetime(2021, 1, 31)), text(" a ")
    ('7', '0.25', '', '2021-01-31', 'a')
    """
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    # Half an emoji cannot be stored, and without NFC one accented label could be two.
    return unicodedata.normalize("NFC", str(value).encode(errors="replace").decode()).strip()


def _texts(values: "pd.Series[Any]") -> list[str]:
    return [text(value) for value in values.tolist()]


def _within_limit(path: Path, rows: int, columns: Sequence[str]) -> list[str]:
    if rows * len(columns) > MOST_CELLS:
        raise InputError(f"{path} has {rows * len(columns):,} cells to read, and the limit is {MOST_CELLS:,}.")
    return list(columns)


@contextlib.contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    check_size(path)
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise InputError(f"Cannot read {path} as {kind}: {' '.join(str(error).split())[:200]}") from None
