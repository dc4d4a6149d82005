"""From a user's table to independent units: one number for each run, or for each set of matched runs."""

import json
import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llmabm.effects.clusters import ROW, default_unit, nests_in
from llmabm.effects.inference import Samples
from llmabm.errors import InputError, counted, unknown
from llmabm.intervals import ROUNDING
from llmabm.tables import MISSING, column_name, from_frame, numbers, row_error
from llmabm.tables.cells import check_spellings

_YES_OR_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}
Cell = dict[str, float]
"""Each unit's mean in one condition, at one level of the other settings."""


class Units:
    def __init__(
        self,
        frame: pd.DataFrame,
        outcome: str,
        factors: Sequence[str],
        pair: str | None,
        within: Sequence[str],
        unit: str | None,
    ) -> None:
        outcome, pair, unit = column_name(outcome), pair and column_name(pair), unit and column_name(unit)
        self._factors, within = [column_name(name) for name in factors], [column_name(name) for name in within]
        settings = [*self._factors, *within]
        wanted = [outcome, *settings, *dict.fromkeys(name for name in (pair, unit) if name)]
        if len(set(wanted)) < len(wanted):
            raise InputError("The outcome, the factors and the columns of pairs and units must be different columns.")
        table = from_frame(frame, [name for name in wanted if name != unit or unit != ROW])
        values = _outcomes(table, outcome)
        if values.isna().all():
            raise InputError(f"{table.attrs['path']} has no value of {outcome}.")
        # In a sweep's own table, two prompts may differ by case alone, and a blank is the setting None.
        is_own = "varied" in frame.attrs
        keys = pd.DataFrame({name: table[name] if is_own else _keys(table, name) for name in settings})
        self._shown = [_first_spellings(keys[name], table[name], is_own) for name in self._factors]
        is_whole = values.notna()
        if not is_own:
            is_whole &= (keys != "").all(axis=1)
            self._shown = [{key: shown for key, shown in each.items() if key != ""} for each in self._shown]
        if not (given_unit := unit) and not (is_own and pair == "seed"):
            others = table.drop(columns=[outcome, *settings])
            unit = default_unit(others[is_whole], keys[is_whole], self._factors, pair)

        named = [name for name in dict.fromkeys([unit, pair]) if name and name in table]
        labels = {name: _keys(table, name).mask(table[name].str.strip().str.lower().isin(MISSING)) for name in named}
        for own in labels.values():
            is_whole &= own.notna()
        if left_out := int((~is_whole).sum()):
            lacks = " or no ".join([outcome, "condition", *named])
            warnings.warn(f"{counted(left_out, 'row')} with no {lacks} left out.", stacklevel=3)
        keys, values = keys[is_whole], values[is_whole]
        labels = {name: own[is_whole] for name, own in labels.items()}
        self._pair = _pairing(pair, unit, labels, keys[self._factors])
        rows = pd.Series(keys.index.astype(str), keys.index)
        finest = labels.get(unit or pair or "", rows)
        units = labels[self._pair] if self._pair else finest
        self._cells = _cells(keys, len(self._factors), units, finest, values)
        is_averaged = sum(len(cell) for own in self._cells.values() for cell in own.values()) < len(values)
        if is_averaged and (shared := self._pair or unit) != given_unit:
            text = f"Rows with one {shared} and condition are not independent, and were averaged."
            if "step" in table and "step" not in wanted and (steps := table["step"].nunique()) > 1:
                text += f" That is a mean over {steps:,} steps. For the final state, keep the last step's rows alone."
            warnings.warn(text, stacklevel=3)
        self._crossed = [name for name in self._factors if not self._pair and not nests_in(units, keys[name])]
        self._size, self._values = float(values.abs().max()), set(values)

    def levels(self, place: int, control: Any) -> tuple[str, dict[str, Any]]:
        """The key of a factor's control, and its other levels by their keys, as the table first spells them."""
        shown, name = self._shown[place], self._factors[place]
        key = level_among(shown, control, name)
        if len(shown) < 2:
            raise InputError(f"{name} has only the level {control}, so there is nothing to set against it.")
        return key, {other: level for other, level in shown.items() if other != key}

    def samples(self, weights: Mapping[tuple[str, ...], int]) -> Samples:
        """Independent samples whose means add up to the contrast. ``weights`` are by the keys of levels."""
        conditions = {keys: self._cells.get(keys, {}) for keys in weights}
        if not all(conditions.values()):
            return Samples([], 0, 0, self._size)
        parts = self._paired(conditions, weights) if self._pair else self._unpaired(conditions, weights)
        groups = [group for part in parts for group in _independent(part)]
        found = [_combined(group) for group in groups]
        n = len({unit for cell in parts[0] for unit in cell})
        fewest = min(len(cell) for group in groups for cell in group)
        is_plain = len(groups) == (1 if self._pair else 2) == sum(map(len, groups)) and len(weights) == 2
        raw = {value for own in conditions.values() for cell in own.values() for value in cell.values()}
        return Samples(
            found, n, fewest, self._size, self._two_values(found) if is_plain and raw <= self._values else None
        )

    def _two_values(self, samples: Sequence[NDArray[np.float64]]) -> tuple[float, float] | None:
        """No and yes. Any other two values count only if runs differ between them, as in a majority of -1 or 1."""
        if self._values <= {0, 1}:
            return 0, 1
        is_either = len(self._values) == 2 and any(np.ptp(each) > ROUNDING * self._size for each in samples)
        return (min(self._values), max(self._values)) if is_either else None

    def _paired(self, conditions: "_Conditions", weights: Mapping[tuple[str, ...], int]) -> list[list[Cell]]:
        """Each pair's own contrast, at each level of the other settings."""
        found, unmatched = [], 0
        for level in dict.fromkeys(level for own in conditions.values() for level in own):
            cells = [(own.get(level, {}), weights[keys]) for keys, own in conditions.items()]
            matched = [unit for unit in cells[0][0] if all(unit in cell for cell, _ in cells)]
            unmatched += len({unit for cell, _ in cells for unit in cell}) - len(matched)
            if matched:
                found.append({unit: sum(cell[unit] * weight for cell, weight in cells) for unit in matched})
        if unmatched:
            levels = ", ".join(next(iter(weights)))
            problem = f"{counted(unmatched, 'value')} of {self._pair} had no match in every condition"
            if not found:
                raise InputError(f"For {levels}, nothing can be paired: {problem}.")
            warnings.warn(f"For {levels}, {problem}. Those rows were left out.", stacklevel=5)
        return [[_times(cell, 1 / len(found)) for cell in found]]

    def _unpaired(self, conditions: "_Conditions", weights: Mapping[tuple[str, ...], int]) -> list[list[Cell]]:
        """The weighted cells, in parts that are independent. In an interaction, a unit may span one of the factors."""
        every = dict.fromkeys(level for own in conditions.values() for level in own)
        levels = [level for level in every if all(level in own for own in conditions.values())]
        if len(levels) < len(every):
            lacking = "; ".join(", ".join(level) or "a blank" for level in every if level not in levels)
            problem = f"For {', '.join(next(iter(weights)))}, not every condition has rows with {lacking}"
            if not levels:
                raise InputError(f"{problem}, so nothing can be compared.")
            warnings.warn(f"{problem}. Those rows were left out.", stacklevel=5)
        spanned = self._crossed if len(self._crossed) < len(self._factors) else []
        parts: dict[tuple[str, ...], list[Cell]] = {}
        for keys, own in conditions.items():
            part = tuple(key for name, key in zip(self._factors, keys, strict=True) if name not in spanned)
            parts.setdefault(part, []).extend(_times(own[level], weights[keys] / len(levels)) for level in levels)
        return list(parts.values())


_Conditions = Mapping[tuple[str, ...], Mapping[tuple[str, ...], Cell]]
"""The cells by the levels of the factors, and then by those of the other settings."""


def _outcomes(table: pd.DataFrame, outcome: str) -> "pd.Series[float]":
    """Words stand for 1 and 0 only where the column holds no other number."""
    cells = table[outcome].str.strip()
    if cells.str.lower().isin([*_YES_OR_NO, *MISSING, "0", "1", "0.0", "1.0"]).all():
        table[outcome] = cells.map(lambda cell: _YES_OR_NO.get(cell.lower(), cell))
    elif (is_word := cells.str.lower().isin(_YES_OR_NO)).any() and outcome not in table.attrs.get("labels", {}):
        other = cells[~is_word & ~cells.str.lower().isin([*MISSING, "0", "1", "0.0", "1.0"])]
        problem = f"{outcome} is {other.iloc[0]!r}, and elsewhere {cells[is_word].iloc[0]!r}."
        raise row_error(table, other.index[0], f"{problem} Give numbers alone, or yes and no alone.")
    return numbers(table, outcome, allow_missing=True)


def _keys(table: pd.DataFrame, name: str) -> "pd.Series[str]":
    """3.1 and 3.10 may be one number or two labels, such as versions, so they are refused."""
    keys, spellings = {}, dict[float, tuple[Any, str]]()
    for line, cell in table[name].drop_duplicates().items():
        keys[cell] = _level_key(cell)
        if isinstance(value := _value(cell), float):
            earlier, other = spellings.setdefault(value, (line, cell))
            if len(other.strip()) != len(cell.strip()) and "0" in (other.strip()[-1], cell.strip()[-1]):
                advice = "Spell them alike if so, and otherwise put a letter before each."
                raise row_error(table, line, f"is the {name} {cell!r} the {other!r} of line {earlier}? {advice}")
    found = table[name].map(keys)
    check_spellings(table.attrs["path"], found[~found.isin(MISSING)].drop_duplicates().items())
    return found


def _pairing(
    pair: str | None, unit: str | None, labels: Mapping[str, "pd.Series[str]"], conditions: pd.DataFrame
) -> str | None:
    """What to pair on. A column that varies inside the units, as agents do in a run, cannot stand for them."""
    if not pair or not unit or unit not in labels or nests_in(labels[unit], labels[pair], conditions):
        return pair
    is_shared = not all(nests_in(labels[unit], conditions[name]) for name in conditions)
    how = "paired by" if is_shared else "not paired, since no two conditions share a"
    warnings.warn(f"Each {unit} has several of {pair}, so its mean was taken. Those are {how} {unit}.", stacklevel=4)
    return unit if is_shared else None


def _cells(
    keys: pd.DataFrame, factors: int, units: "pd.Series[str]", finest: "pd.Series[str]", values: "pd.Series[float]"
) -> _Conditions:
    """Rows are averaged by ``finest``, and those means by ``units``, which differ where a pair has several units."""
    rows: dict[tuple[tuple[str, ...], str], dict[str, list[float]]] = {}
    for key, unit, part, value in zip(keys.to_numpy().tolist(), units.tolist(), finest.tolist(), values, strict=True):
        rows.setdefault((tuple(key), unit), {}).setdefault(part, []).append(value)
    cells: dict[tuple[str, ...], dict[tuple[str, ...], Cell]] = {}
    for (levels, unit), parts in rows.items():
        cell = cells.setdefault(levels[:factors], {}).setdefault(levels[factors:], {})
        cell[unit] = fmean(map(fmean, parts.values()))
    return cells


def _times(cell: Cell, weight: float) -> Cell:
    return {unit: value * weight for unit, value in cell.items()}


def _independent(cells: list[Cell]) -> list[list[Cell]]:
    """Cells stay together if any unit is in two of them."""
    is_apart = len({unit for cell in cells for unit in cell}) == sum(map(len, cells))
    return [[cell] for cell in cells] if is_apart else [cells]


def _combined(cells: list[Cell]) -> NDArray[np.float64]:
    """A number for each unit: its sum over the cells, if all have it.

    Otherwise their mean is still the sum of the cells' means, and its variance is the cluster-robust one (CR2).
    """
    units = list(dict.fromkeys(unit for cell in cells for unit in cell))
    table = np.array([[cell.get(unit, np.nan) for cell in cells] for unit in units])
    if not np.isnan(table).any():
        return np.asarray(table.sum(axis=1))
    centres, sizes = np.nanmean(table, axis=0), np.array(list(map(len, cells)))
    scales = np.sqrt(len(units) * (len(units) - 1) / np.maximum(sizes * (sizes - 1), 1))
    return np.asarray(centres.sum() + np.nansum((table - centres) * scales, axis=1))


def level_among(cells: Collection[str], level: Any, factor: str) -> str:
    """The cell that is spelled as ``level`` is, or else the one that differs by case or the spelling of a number.

    >>> [level_among(["Be kind", "BE KIND", "1.0", ""], level, "x") for level in ("BE KIND", 1, "none")]
    ['BE KIND', '1.0', '']
    """
    if (text := level_text(level)) in cells:
        return text
    if len(alike := [cell for cell in cells if _level_key(cell) == _level_key(text)]) == 1:
        return alike[0]
    if _level_key(text) == "none" and "" in cells:
        return ""
    raise unknown(f"level of {factor}:", str(level), [cell or "none" for cell in cells][:50])


def level_text(level: Any) -> str:
    """A setting's value as ``results.csv`` holds it."""
    if isinstance(level, list | dict):
        return json.dumps(level, ensure_ascii=False)
    return "" if pd.isna(level) is True else str(level)


def _level_key(cell: str) -> str:
    """Reading a table may change a number's last digit.

    >>> _level_key(" Treated"), _level_key("1,50"), _level_key("2.0"), _level_key("0.30000000000000004")
    ('treated', '1.5', '2', '0.3')
    """
    value = _value(cell)
    return f"{value:.13g}" if isinstance(value, float) else " ".join(str(value).casefold().split())


def _value(cell: str) -> Any:
    for kind in int, float:
        try:
            number = kind(cell.replace(",", ".") if len(cell.partition(",")[2]) != 3 else cell)
        except ValueError:
            continue
        if math.isfinite(number) and "_" not in cell:
            return int(number) if number == int(number) else number
    return cell.strip()


def _first_spellings(keys: "pd.Series[str]", cells: "pd.Series[str]", is_own: bool) -> dict[str, Any]:
    def shown(cell: str) -> Any:
        value = _value(cell)
        return cell if is_own and cell not in (str(value), f"{value}.0") else value

    first = ~keys.duplicated()
    return {key: shown(cell) if key else None for key, cell in zip(keys[first], cells[first], strict=True)}
