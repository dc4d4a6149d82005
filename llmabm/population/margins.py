"""Reading margins, which say what share of a population has each value, and the combinations that are ruled out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from llmabm.errors import InputError, unknown
from llmabm.tables import column_name, from_frame, identifier, numbers, read_table, row_error
from llmabm.tables.cells import plain_label

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame
_ALIASES = dict.fromkeys(["count", "n", "percent", "percentage", "proportion", "%", "share_(%)"], "share")
_ALIASES |= {"variable": "attribute", "category": "value", "level": "value"}
_ROUNDING = 0.025
"""How far from the whole a table's rounded shares may add up."""


class Margin(NamedTuple):
    """The share with each value of one attribute, or with each combination of several. The shares add up to 1."""

    attributes: tuple[str, ...]
    shares: dict[tuple[str, ...], float]


class Spellings:
    """Each attribute and value as it was first written, whatever its case and spacing later."""

    def __init__(self) -> None:
        self._attributes: dict[str, str] = {}
        self._values: dict[str, dict[str, str]] = {}

    def attribute(self, text: str) -> str:
        return self._attributes.setdefault(column_name(text), " ".join(text.split()))

    def value(self, attribute: str, text: str) -> str:
        return self._values.setdefault(attribute, {}).setdefault(value_key(text), identifier(" ".join(text.split())))

    @property
    def values(self) -> dict[str, list[str]]:
        return {attribute: list(own.values()) for attribute, own in self._values.items()}


def value_key(text: str) -> str:
    """
    >>> value_key(" 18 \u2013 29"), value_key("High  School"), value_key("2.0")
    ('18-29', 'high school', '2')
    """
    return plain_label(text).replace("\u2013", "-").replace(" - ", "-")


def table_from(
    source: Table, needs: Sequence[str], aliases: Mapping[str, str] | None = None, likely: Iterable[str] = ()
) -> pd.DataFrame:
    """Columns that it is ``likely`` to have tell its header from a title above it."""
    if not isinstance(source, pd.DataFrame):
        return read_table(os.fspath(source), needs, aliases, or_else=[*needs, *map(column_name, likely)])
    table = from_frame(source, needs, aliases)
    table.attrs["headers"] = {column_name(str(name)): str(name) for name in source.columns}
    return table


def read_margins(source: Table, spellings: Spellings) -> list[Margin]:
    """A table of ``attribute``, ``value`` and ``share``; or a joint table, of ``share`` and a column an attribute."""
    table = table_from(source, ["share"], _ALIASES)
    is_percent = table["share"].str.endswith("%")
    table["share"] = table["share"].str.removesuffix("%").str.strip()
    sizes = _sizes(table)
    if (sizes < 0).any():
        raise row_error(table, (sizes < 0).idxmax(), "a share cannot be negative.")
    parts = _by_attribute(table, spellings) if {"attribute", "value"} & set(table) else _joint(table, spellings)
    parts = {attributes: _without_total(cells) for attributes, cells in parts.items()}
    has_percentages = any(abs(sizes[cells.index].sum() / 100 - 1) <= _ROUNDING for cells in parts.values())
    margins = []
    for attributes, cells in parts.items():
        if cells.duplicated().any():
            line: Any = cells.duplicated().idxmax()
            raise row_error(table, line, f"{described(attributes, cells[line])} is on an earlier line too.")
        own = sizes[cells.index]
        if _lacks_a_part(own, bool(is_percent[cells.index].any()), has_percentages):
            raise InputError(
                f"{table.attrs['path']}: the shares of {' and '.join(attributes)} add up to {own.sum():g}. They should "
                "come to 1, or as percentages to 100. Is a value missing, or a number mistyped?"
            )
        margins.append(Margin(attributes, dict(zip(cells, own / own.sum(), strict=True))))
    return margins


def read_impossible(source: Table, values: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    """A row a combination, with a column an attribute. A blank cell stands for any value."""
    table, attributes = table_from(source, [], likely=values), {column_name(name): name for name in values}
    for column in set(table.columns) - attributes.keys():
        raise InputError(f"{table.attrs['path']}: {unknown('attribute', column, attributes)}")
    combinations = []
    for line, row in table.iterrows():
        combination = {}
        for name, cell in row[row != ""].items():
            column = str(name)
            known = {value_key(value): value for value in values[attributes[column]]}
            if value_key(cell) not in known:
                raise row_error(table, line, str(unknown(f"value of {column}:", cell, known.values())))
            combination[attributes[column]] = known[value_key(cell)]
        if len(combination) < 2:
            raise row_error(table, line, "a combination needs the values of two or more attributes.")
        combinations.append(combination)
    return combinations


def described(attributes: Sequence[str], values: Sequence[str]) -> str:
    return " and ".join(f"{attribute} {value!r}" for attribute, value in zip(attributes, values, strict=True))


_Parts: TypeAlias = "dict[tuple[str, ...], pd.Series[Any]]"
"""For each margin's attributes, the values on each of its lines."""


def _sizes(table: pd.DataFrame) -> "pd.Series[float]":
    """A census has counts such as 1,234,567. Beside whole numbers, 1.200 could be such a count too."""
    cells = table["share"]
    if cells.str.fullmatch(r"\d{1,3}(,\d{3}){2,}").any():
        table = table.assign(share=cells.str.replace(",", ""))
    is_in_doubt = cells.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}")
    if is_in_doubt.any() and (rest := cells[~is_in_doubt]).size and rest.str.isdecimal().all():
        raise row_error(
            table,
            is_in_doubt.idxmax(),
            f"is the point in {cells[is_in_doubt].iloc[0]} a decimal mark? If it marks thousands, leave it out.",
        )
    return numbers(table, "share")


def _by_attribute(table: pd.DataFrame, spellings: Spellings) -> _Parts:
    """A blank attribute is that of the line above, as in a spreadsheet's merged cells."""
    table = from_frame(table, ["attribute", "value"])
    rows: dict[tuple[str, ...], dict[object, tuple[str, ...]]] = {}
    attribute = ""
    for line, name, value in table[["attribute", "value"]].itertuples():
        if _is_total(name):
            continue
        attribute = spellings.attribute(name) if name else attribute
        if not (attribute and value):
            raise row_error(table, line, f"{'value' if attribute else 'attribute'} is blank.")
        rows.setdefault((attribute,), {})[line] = (value if _is_total(value) else spellings.value(attribute, value),)
    return {attributes: pd.Series(list(own.values()), list(own)) for attributes, own in rows.items()}


def _joint(table: pd.DataFrame, spellings: Spellings) -> _Parts:
    cells = table.drop(columns="share")
    if not len(cells.columns):
        raise InputError(f"{table.attrs['path']} needs the columns attribute, value and share.")
    attributes = tuple(spellings.attribute(table.attrs["headers"].get(name, name)) for name in cells)
    rows = []
    for line, *values in cells.itertuples():
        is_total = any(map(_is_total, values))
        if "" in values and not is_total:
            raise row_error(table, line, f"{attributes[values.index('')]} is blank.")
        rows.append(tuple(values if is_total else map(spellings.value, attributes, values)))
    return {attributes: pd.Series(rows, cells.index)}


def _is_total(value: str) -> bool:
    return value.casefold() == "total"


def _without_total(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    return cells[[not any(map(_is_total, values)) for values in cells]]


def _lacks_a_part(sizes: "pd.Series[float]", is_marked_percent: bool, beside_percentages: bool) -> bool:
    """Counts may add up to anything. Shares and percentages that miss their whole have lost or gained a value."""
    total, are_whole = sizes.sum(), (sizes % 1 == 0).all()
    if abs(total / 100 - 1) <= _ROUNDING or (abs(total - 1) <= _ROUNDING and not is_marked_percent):
        return False
    could_be_counts = total >= 200 or (are_whole and not (beside_percentages and total > 50))
    return is_marked_percent or not total or not could_be_counts
