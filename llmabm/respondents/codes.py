"""Telling a survey's answers from its codes for no answer, by how they are numbered. Words can only raise a doubt.

Tables here are read with ``codes=True``.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from llmabm.errors import InputError
from llmabm.prompts import read_toml
from llmabm.tables import MISSING, numbers, row_error

MOST_SHOWN = 60
_CODE_AND_LABEL = r"^\(?(-?\d+)[.)] +(\S.*)$"
_WHOLE = r"-?\d{1,18}"
_NUMBER = r"[-+\u2212]?[\d.,]+(e[-+]?\d+)?"
_RESERVED = r"[6-9]|9+[1-9]|([5-8])\1+"
"""What surveys keep for no answer, and sometimes for "other": 8, 77, 98 or 9995."""


class Declared(NamedTuple):
    """What the user has said of a column's codes or labels.

    ``how`` takes "missing" or "valid" and some codes, and gives what the user would write to declare them so.
    """

    missing: Collection[float | str]
    valid: Collection[float | str]
    how: Callable[[str, Sequence[str]], str]


def answered(table: pd.DataFrame, column: str, declared: Declared) -> pd.DataFrame:
    """A ``code`` and a ``label`` for each cell that is neither blank nor declared missing.

    Labels that differ only in case, spacing, width or a last full stop take the first one's spelling.
    """
    known = {}
    spellings: dict[str, str] = {}
    missing, valid = _plain(declared.missing), _plain(declared.valid)
    for cell, (code, label) in _codes_and_labels(table, column).items():
        spelling = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
        names = {code, label.casefold(), spelling}
        if names.isdisjoint(missing) and (code not in MISSING or not names.isdisjoint(valid)):
            known[cell] = code, spellings.setdefault(spelling, label)
    cells = table[column][table[column].isin(list(known))]
    found = pd.DataFrame([known[cell] for cell in cells], index=cells.index, columns=["code", "label"], dtype=str)
    found.attrs["path"] = table.attrs["path"]
    return found


def in_range(table: pd.DataFrame, column: str, low: float, high: float, declared: Declared) -> "pd.Series[float]":
    """A column as numbers, NaN wherever it has no answer from ``low`` to ``high``."""
    found = answered(table, column, declared)
    is_words = found["code"].map({code: _is_words(code) for code in found["code"].unique()}).astype(bool)
    if is_words.any():
        raise unreadable(table, column, found[is_words], declared, "is not a plain number", "write it as a number")
    values = numbers(found.rename(columns={"code": column}), column)
    inside = values.between(low, high)

    labels = dict(_codes_and_labels(table, column).values())
    labelled = {int(code) for code, label in labels.items() if re.fullmatch(_WHOLE, code) and _is_words(label)}
    scale = set(itertools.takewhile(labelled.__contains__, itertools.count(int(low))))  # A label on every point.
    odd = {code for code in labelled - scale if code > 9 and re.fullmatch(_RESERVED, str(code))}
    codes = _whole_codes(labels)
    odd |= {8, 9} if {8, 9} <= labelled and max(codes) == 9 else {8, 9} & labelled & _apart(codes)
    worded = (code for code, label in labels.items() if sounds_like_no_answer(label))
    _refuse_doubt(table, column, found[inside], declared, [*map(str, odd), *worded])
    return values.where(inside).reindex(table.index)


def categories(table: pd.DataFrame, column: str, declared: Declared) -> pd.DataFrame:
    """As ``answered``, for a column whose answers nobody has listed. A negative code is no answer."""
    labels = dict(_codes_and_labels(table, column).values())
    codes = _whole_codes(labels)
    is_countries = is_two_letter_codes(table[column])
    found = answered(table, column, declared._replace(valid=[*declared.valid, *["NA"] * is_countries]))

    negative = {code for code in codes if code < 0}
    if {-code for code in negative} != {code for code in codes if code > 0}:  # Or they are one half of a scale.
        below_zero = set(itertools.takewhile(codes.__contains__, itertools.count(0, -1)))
        found = found[~found["code"].isin(list(map(str, negative - below_zero))) | is_among(found, declared.valid)]

    doubts = set(map(str, negative | _apart(codes))) | ({"na"} if is_countries else _shared(table, column, labels))
    doubts |= {code for code, label in labels.items() if sounds_like_no_answer(label)}
    if codes and max(codes) <= 9:  # With one digit to spend, a survey takes 8 and 9 even where 7 is an answer.
        doubts |= {code for code in "89" if _is_words(labels.get(code, ""))}
    _refuse_doubt(table, column, found, declared, doubts)
    return found


def is_two_letter_codes(cells: "pd.Series[str]") -> bool:
    """Whether NA stands among codes such as countries have, so that it may be Namibia."""
    others = set(cells.unique()) - {"", "NA"}
    return bool(others) and all(re.fullmatch("[A-Z]{2}", cell) for cell in others)


def unreadable(
    table: pd.DataFrame, column: str, wrong: pd.DataFrame, declared: Declared, problem: str, remedy: str
) -> InputError:
    """The error for those rows of ``answered`` that cannot be taken for answers as they stand."""
    line: Any = wrong.index[0]
    first, *rest = wrong.drop_duplicates("code").head(MOST_SHOWN).itertuples(index=False)
    cells = [_as_declared(each) for each in [first, *(each for each in rest if sounds_like_no_answer(each[1]))]]
    others = f" Others that cannot be read: {', '.join(_named(*each) for each in rest)}." if rest else ""
    return row_error(
        table,
        line,
        f"{column} is {table[column][line]!r}, which {problem}. If it is an answer, {remedy}. If it is not, "
        f"{declared.how('missing', cells)}.{others}",
    )


def tally(table: pd.DataFrame, column: str, kept: "pd.Series[Any]") -> str:
    """How many of the table's rows have each of the values ``kept``, and what the others hold."""
    kept = kept.reindex(table.index).dropna()
    if len(kept) and pd.api.types.is_numeric_dtype(kept):
        said = f"{kept.min():g} to {kept.max():g} ({len(kept):,})"
    else:
        said = _counted(kept) or "nothing"
    names = {cell: _named(*pair) or "blank" for cell, pair in _codes_and_labels(table, column).items()}
    left_out = _counted(table[column].drop(kept.index).map(names))
    return f"{said}. Left out: {left_out}." if left_out else f"{said}."


def with_counts(found: pd.DataFrame) -> str:
    """The codes and labels in rows of ``answered``, the commonest first."""
    return _counted(pd.Series([_named(*each) for each in found.itertuples(index=False)]))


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
    whole = re.fullmatch(rf"({_WHOLE})(\.0*|,00?)?", cell.replace("\u2212", "-"))
    return str(int(whole[1])) if whole else cell.casefold()


def _codes_and_labels(table: pd.DataFrame, column: str) -> dict[str, tuple[str, str]]:
    """For each distinct cell, and each value that the file labels. A cell such as "2. Female" has both."""
    labels: Mapping[str, str] = table.attrs.get("labels", {}).get(column, {})
    found = {}
    for cell in [*table[column].unique(), *labels]:
        both = re.match(_CODE_AND_LABEL, cell)
        found[cell] = plain_code(both[1] if both else cell), re.sub(_CODE_AND_LABEL, r"\2", labels.get(cell, cell))
    return found


def _apart(codes: Collection[int]) -> set[int]:
    """The highest codes, where a gap parts them from the rest, and they are reserved ones or a few far above it.

    >>> [sorted(_apart(codes)) for codes in ({1, 2, 3, 8, 9}, {0, 1, 2, 20}, {180, 181, 9995}, {11, 24, 27, 32, 44})]
    [[8, 9], [20], [9995], []]
    """
    ordered = sorted(code for code in codes if code >= 0)
    ordinary = [code for code in ordered if not re.fullmatch(_RESERVED, str(code))]
    last, among_last = max(ordinary, default=0), min(ordinary[-3:], default=0)
    for before, code in itertools.pairwise([0, *ordered]):
        if code > before + 1 and (code > last or (code >= among_last and code > 2 * before > 0)):
            return {each for each in ordered if each >= code}
    return set()


def sounds_like_no_answer(label: str) -> bool:
    """Whether a label begins as those for no answer usually do, in any of 17 languages.

    Args:
        label: An option's words.

    Returns:
        True for such as "Don't know" and "Refused".

    >>> [sounds_like_no_answer(each) for each in ("Ne sait pas", "REFUSED", "Missing", "Refuse collector", "DK")]
    [True, True, True, False, False]
    """
    text = " ".join(label.lower().replace("\u2019", "'").split())
    is_an_aside = text.startswith(("(", "[")) and text.endswith((")", "]"))  # Interviewers do not read those out.
    return is_an_aside or text == "missing" or bool(_usual_openings().match(text))


@functools.cache
def _usual_openings() -> re.Pattern[str]:
    """One of under seven Latin letters must be a whole word."""
    openings = itertools.chain(*read_toml(Path(__file__).with_name("no_answer.toml")).values())
    return re.compile("|".join(re.escape(each) + r"\b" * (each.isascii() and len(each) < 7) for each in openings))


def _shared(table: pd.DataFrame, column: str, labels: Mapping[str, str]) -> set[str]:
    """The codes whose label is also in a column of other answers, as a survey's words for no answer are."""

    def words(pairs: Iterable[tuple[str, str]]) -> set[str]:
        return {label.casefold() for code, label in pairs if code not in MISSING}

    own, shared = words(labels.items()), set()
    for name in table.columns.drop(column):
        other = words(_codes_and_labels(table, name).values())
        if min(len(own - other), len(other - own)) >= max(2, len(own & other)):
            shared |= set(filter(_is_words, own & other))
    return {code for code, label in labels.items() if label.casefold() in shared}


def _refuse_doubt(
    table: pd.DataFrame, column: str, found: pd.DataFrame, declared: Declared, codes: Iterable[str]
) -> None:
    is_doubtful = found["code"].isin(list(codes)) & ~is_among(found, declared.valid)
    if not is_doubtful.any():
        return
    doubtful = list(found[is_doubtful].drop_duplicates("code").itertuples(index=False))
    cells = list(map(_as_declared, doubtful))
    rest = with_counts(found[~is_doubtful])
    raise row_error(
        table,
        is_doubtful.idxmax(),
        f"in {column}, is {' or '.join(_named(*each) for each in doubtful)} an answer? If not, "
        f"{declared.how('missing', cells)}. If so, {declared.how('valid', cells)}."
        + (f" The other values, with their counts, are {rest}." if rest else ""),
    )


def is_among(found: pd.DataFrame, given: Collection[float | str]) -> "pd.Series[bool]":
    """Which rows of ``answered`` have one of these codes or labels."""
    return found["code"].isin(_plain(given)) | found["label"].str.casefold().isin(_plain(given))


def _plain(given: Collection[float | str]) -> set[str]:
    return {plain_code(str(code)) for code in given}


def _whole_codes(codes: Iterable[str]) -> set[int]:
    return {int(code) for code in codes if re.fullmatch(_WHOLE, code)}


def _is_words(text: str) -> bool:
    return bool(text) and not re.fullmatch(_NUMBER, text.lower())


def _as_declared(pair: Sequence[str]) -> str:
    return pair[0] if re.fullmatch(_WHOLE, pair[0]) else pair[1]


def _named(code: str, label: str) -> str:
    """
    >>> _named("97", "Non applicable"), _named("9", "9"), _named("dk", "DK")
    ('97 "Non applicable"', '9', '"DK"')
    """
    if not _is_words(label):
        return code
    return f'"{label}"' if code == plain_code(label) else f'{code} "{label}"'


def _counted(values: "pd.Series[Any]") -> str:
    counts = values.value_counts()
    shown = [f"{value} ({count:,})" for value, count in counts.head(MOST_SHOWN).items()]
    return ", ".join(shown) + (f" and {len(counts) - MOST_SHOWN:,} more" if len(counts) > MOST_SHOWN else "")
