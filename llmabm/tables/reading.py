"""From a file of any format to one kind of table: finding its header, and naming its columns."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from llmabm.errors import InputError
from llmabm.tables import binary, exports, records
from llmabm.tables.cells import column_name
from llmabm.tables.text import read_text

JSON = ".jsonl", ".ndjson", ".json"
SUFFIXES = ".csv", ".tsv", *JSON, *binary.WORKBOOKS, *binary.DATA_FILES
SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 20
FENCE = re.compile(r"```\w*")
"""The line above and below a table that was pasted from Markdown."""
_MOST_NAMES_SHOWN = 40


def read_table(
    path: str | Path,
    needs: Sequence[str],
    aliases: Mapping[str, str] | None = None,
    *,
    or_else: Sequence[str] = (),
    only: Collection[str] | None = None,
    codes: bool = False,
) -> pd.DataFrame:
    """Read a file of any supported format as a table of text.

    Headers are matched in any case, with spaces and hyphens as underscores. Title rows above the header, a survey
    export's extra header rows, blank rows and space around cells are ignored. Of z-Tree's export, the subjects are
    read. oTree's wide export gives a row for each participant and round, unless ``needs`` names its wide columns.

    Args:
        path: A workbook, or a Stata, SPSS, Parquet or JSON file, by its suffix. Any other is text, separated by
            commas, semicolons, tabs or bars.
        needs: Columns that it must have. Write all names as ``column_name`` gives them.
        aliases: Other names for columns, each with the name that it stands for.
        or_else: Columns that together will do in place of ``needs``.
        only: Keep just these and the needed columns, which makes a wide file quick to read. None keeps all.
        codes: Keep a Stata or SPSS column's codes. Otherwise one in which every value has a label of its own holds
            the labels.

    Returns:
        A table indexed by line number, with "" for a blank cell. ``attrs["path"]`` names the file,
        ``attrs["headers"]`` has each column's header as it is written there, and ``attrs["labels"]`` has each
        column's label for each code, whatever ``codes`` is.

    Raises:
        InputError: The file is unreadable, malformed or too large, has no rows, or lacks or repeats a column.

    Example::

        table = read_table(path, ["day", "price"], aliases={"date": "day"}, only=["note"])
        days, prices = dates(table, "day"), numbers(table, "price")
    """
    path = Path(path)
    header, suffix = _Header(path, needs, aliases or {}, or_else, only), path.suffix.lower()
    labels: binary.Labels = {}
    if suffix in binary.DATA_FILES:
        table, labels = _from_data_file(path, header)
    elif binary.is_workbook(path):
        table = _from_rows(path, header, _sheet_rows(path, header))
    elif suffix in JSON:
        table = _from_json(path, header)
    else:
        table = _from_rows(path, header, _text_rows(path, header))
    if not len(table):
        raise InputError(f"{path} has no rows.")
    for name, own in {} if codes else labels.items():
        if len(set(own.values())) == len(own) and table[name].isin([*own, ""]).all():
            table[name] = table[name].map(own | {"": ""})
    table.attrs |= {"path": str(path), "headers": header.written, "labels": labels}
    return table


def from_frame(frame: pd.DataFrame, needs: Sequence[str], aliases: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A DataFrame as ``read_table`` would give it, so that one function can take a user's file or their frame.

    Args:
        frame: Any table. One from ``read_table`` keeps its path and line numbers.
        needs: Columns that it must have, in any case.
        aliases: Other names for columns, each with the name that it stands for.

    Returns:
        A table of text, with "" for a missing value. Rows that had no line numbers are numbered from 1.

    Raises:
        InputError: It is not a DataFrame, is empty, or lacks a column.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Give a DataFrame, not {type(frame).__name__}. llmabm.tables.read_table reads a file.")
    path = frame.attrs.get("path", "The table")
    kept = _Header(Path(path), needs, aliases or {}, (), None).kept(list(map(str, frame.columns)))
    if not len(frame):
        raise InputError(f"{path} has no rows.")
    table = frame.iloc[:, list(kept)].set_axis(list(kept.values()), axis=1)
    table = table.astype(object).where(table.notna(), "").astype(str)
    if "path" not in frame.attrs or not frame.index.is_unique:
        table.index = pd.RangeIndex(1, len(table) + 1)
    table.attrs = {**frame.attrs, "path": path}
    return table


class _Header:
    """What a caller asks of a table's header."""

    def __init__(
        self,
        path: Path,
        needs: Sequence[str],
        aliases: Mapping[str, str],
        or_else: Sequence[str],
        only: Collection[str] | None,
    ) -> None:
        self._path, self._needs, self._aliases, self._or_else = path, needs, aliases, or_else
        self._wanted, self._keeps_all = {*needs, *or_else, *(only or ())}, only is None
        self.written: dict[str, str] = {}
        """The header of each column that is kept."""

    def lacks(self, cells: Sequence[str]) -> list[str]:
        """The needed columns that a row would not give, as the header."""
        names = set(self._names(cells))
        return [] if self._or_else and set(self._or_else) <= names else [n for n in self._needs if n not in names]

    def fit(self, cells: Sequence[str]) -> int:
        """How many of the wanted columns a row would give, as the header. One of z-Tree's outdoes any other."""
        if exports.is_ztree_header(cells):
            return len(self._wanted) + 1
        return len(self._wanted & set(self._names(cells)))

    def kept(self, cells: Sequence[str]) -> dict[int, str]:
        """The place and name of each column to keep."""
        names = self._names(cells)
        if absent := self.lacks(cells):
            has = f"{names[:_MOST_NAMES_SHOWN]} and more" if len(names) > _MOST_NAMES_SHOWN else names
            raise InputError(
                f"{self._path} has no column {absent[0]!r}. It needs {', '.join(self._needs)}, and has {has}."
            )
        kept = {at: name for at, name in enumerate(names) if name and (self._keeps_all or name in self._wanted)}
        if repeated := [name for name in kept.values() if names.count(name) > 1]:
            raise InputError(f"{self._path} has two columns named {repeated[0]!r}.")
        self.written = {name: cells[at].strip() for at, name in kept.items()}
        return kept

    def _names(self, cells: Sequence[str]) -> list[str]:
        plain = [column_name(cell) for cell in cells]
        taken, renamed = set(plain), []
        for name in plain:
            alias = self._aliases.get(name, name)
            renamed.append(name if alias in taken else alias)
            taken.add(alias)
        return renamed


def _from_data_file(path: Path, header: _Header) -> tuple[pd.DataFrame, binary.Labels]:
    names: dict[str, str] = {}

    def pick(columns: list[str]) -> list[str]:
        names.update({columns[at]: name for at, name in header.kept(columns).items()})
        return list(names) or columns[:1]

    table, labels = binary.read_data(path, pick)
    table = table[list(names)].rename(columns=names).set_axis(table.index + 1)
    return table, {name: labels[column] for column, name in names.items() if column in labels}


def _from_json(path: Path, header: _Header) -> pd.DataFrame:
    """Of the outermost objects or, where they lack the columns, of the list inside them that has the most."""

    def keys_of(objects: Mapping[int, records.Record]) -> list[str]:
        return list({key: None for record in objects.values() for key in record})

    found = records.outer_records(path)
    keys = keys_of(found)
    if header.lacks(keys) or not header.fit(keys):
        lists = {
            name: {place: records.flattened(record) for place, record in own.items()}
            for name, own in records.enclosed(found.values()).items()
        }
        fits = {name: header.fit(keys_of(own)) for name, own in lists.items()}
        best = [name for name, fit in fits.items() if fit == max(fits.values()) and fit >= header.fit(keys)]
        if len(best) > 1 and fits[best[0]]:
            raise InputError(f"{path} has the columns in the lists {best}. Save the one that you mean as its own file.")
        if len(best) == 1 and (fits[best[0]] or len(found) == 1):
            found = lists[best[0]]
            keys = keys_of(found)
    kept = header.kept(keys)
    rows = [[binary.text(record.get(keys[at])) for at in kept] for record in found.values()]
    return pd.DataFrame(rows, index=list(found), columns=list(kept.values()), dtype=str)


def _from_rows(path: Path, header: _Header, rows: Iterable[exports.Row]) -> pd.DataFrame:
    """``rows`` run from the header on. Blank rows and repeats of the header are passed over."""
    rows = (row for row in rows if any(map(str.strip, row[1])) and not FENCE.fullmatch("".join(row[1])))
    _, first = next(rows, (0, list[str]()))
    if exports.is_ztree_header(first):
        return _from_rows(path, header, exports.ztree_subjects(itertools.chain([(0, first)], rows)))
    if header.lacks(first) and (apps := exports.otree_apps(first)):
        best = [app for app, names in apps.items() if not header.lacks(names)]
        if len(best) > 1:
            raise InputError(
                f"{path} has the columns in the apps {best}. Export the one that you mean as its own file."
            )
        app = best[0] if best else max(apps, key=lambda app: header.fit(apps[app]))
        body = (_within(path, row, len(first)) for row in rows if row[1] != first)
        return _from_rows(path, header, exports.otree_rounds(first, body, app))
    below = list(itertools.islice((row for row in rows if row[1] != first), exports.MOST_EXTRA_ROWS))
    names, extra = exports.whole_header(first, [cells for _, cells in below])
    kept, width, headers = header.kept(names), len(first), [first, *(cells for _, cells in below[:extra])]
    found = {}
    for line, cells in (_within(path, row, width) for row in itertools.chain(below, rows) if row[1] not in headers):
        found[line] = [cells[at].strip() if at < len(cells) else "" for at in kept]
    return pd.DataFrame(list(found.values()), index=list(found), columns=list(kept.values()), dtype=str)


def _within(path: Path, row: exports.Row, width: int) -> exports.Row:
    line, cells = row
    if any(map(str.strip, cells[width:])):
        raise InputError(f"{path}, line {line}: {len(cells)} cells under {width} headers.")
    return row


def _text_rows(path: Path, header: _Header) -> Iterator[tuple[int, list[str]]]:
    text = unicodedata.normalize("NFC", read_text(path))  # Or one accented label could be two.
    lines = io.StringIO(text)
    csv.field_size_limit(2**31 - 1)
    candidates = [
        (header.fit(cells), -number, len(cells), separator)
        for number, line in enumerate(itertools.islice(lines, MOST_TITLE_ROWS))
        for separator in SEPARATORS
        for cells in csv.reader([line[:100_000].rstrip("\n")], delimiter=separator, skipinitialspace=True)
    ]
    _, above, _, separator = max(candidates, key=lambda candidate: candidate[:3], default=(0, 0, 0, ","))

    def body() -> Iterator[str]:
        lines.seek(0)
        return itertools.islice(lines, -above, None)

    is_unquoted = separator == "\t" and '"' in text and _has_no_quoting(list(body()))
    quoting: Any = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
    reader = csv.reader(body(), delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting)
    line = -above
    try:
        for cells in reader:
            yield (line := reader.line_num - above), cells
    except csv.Error as error:
        advice = 'A cell that opens with a quotation mark must end with one, and have each one inside it doubled ("").'
        raise InputError(f"{path}, line {line + 1}: {error}. {advice}") from None


def _has_no_quoting(lines: list[str]) -> bool:
    """Many programs write tab-separated cells as they are. Then each line is a whole row, and quoting would not fit."""
    if lines[0].startswith('"') or len({line.count("\t") for line in lines if line.strip()}) > 1:
        return False
    try:
        return sum(1 for _ in csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True)) < len(lines)
    except csv.Error:
        return True


def _sheet_rows(path: Path, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Of the one sheet that has the most of the wanted columns."""

    def texts(row: list[Any]) -> list[str]:
        return [binary.text(value) for value in row]

    sheets = {name: rows for name, rows in binary.read_sheets(path).items() if rows}
    fits = {name: [header.fit(texts(row)) for row in rows[:MOST_TITLE_ROWS]] for name, rows in sheets.items()}
    most = max(map(max, fits.values()), default=0)
    best = [name for name in sheets if max(fits[name]) == most]
    if most and len(best) > 1:
        raise InputError(f"{path} has the columns on the sheets {best}. Save the one that you mean as its own file.")
    for name in best[:1]:
        above = fits[name].index(most)
        yield from enumerate(map(texts, sheets[name][above:]), above + 1)
