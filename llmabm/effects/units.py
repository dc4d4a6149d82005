"""From a user's table to independent units: one number for each run, or for each set of matched runs."""

import json
import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llmabm.errors import InputError, counted, unknown
from llmabm.tables import column_name, from_frame, numbers

ROUNDING = 1e-12
"""A difference that is this small a share of the numbers is none."""
_TRUTH = {"true": "1", "false": "0"}


class Units:
    def __init__(
        self, frame: pd.DataFrame, outcome: str, factors: Sequence[str], pair: str | None, within: Sequence[str]
    ) -> None:
        wanted = [column_name(name) for name in [outcome, *factors, *([pair, *within] if pair else [])]]
        if len(set(wanted)) < len(wanted):
            raise InputError("The outcome, the factors and the column of pairs must be different columns.")
        table, self._factors = from_frame(frame, wanted), wanted[1 : 1 + len(factors)]
        outcome, self._matched_on = wanted[0], wanted[1 + len(factors) :]
        table[outcome] = table[outcome].map(lambda cell: _TRUTH.get(cell.lower(), cell))
        values = numbers(table, outcome, allow_missing=True)
        has_runs = not pair and "run" in table and "run" not in wanted
        # In a sweep's own table, two prompts may differ by case alone, and a blank is the setting None.
        is_own = "varied" in frame.attrs
        keys = table[[*wanted[1:], *(["run"] if has_runs else [])]].map(str if is_own else _level_key)
        self._shown = [_first_spellings(keys[name], table[name], is_own) for name in self._factors]

        is_whole = values.notna()
        if not is_own:
            is_whole &= (keys[wanted[1 : 2 + len(factors)]] != "").all(axis=1)
            self._shown = [{key: shown for key, shown in each.items() if key != ""} for each in self._shown]
        if left_out := int((~is_whole).sum()):
            warnings.warn(f"{counted(left_out, 'row')} with no {outcome} or no condition left out.", stacklevel=3)
        rows = keys[is_whole].assign(**{outcome: values[is_whole]})
        if (pair or has_runs) and rows.duplicated(list(keys)).any():
            unit = self._matched_on[0] if pair else "run"
            warnings.warn(f"Rows with one {unit} and condition are not independent, and were averaged.", stacklevel=3)
            rows = rows.groupby(list(keys), sort=False, as_index=False).mean()
        self._cells = {
            key: cell.set_index(self._matched_on)[outcome] if pair else cell[outcome]
            for key, cell in rows.groupby(self._factors, sort=False)
        }

    def levels(self, place: int, control: Any) -> tuple[str, dict[str, Any]]:
        """The key of a factor's control, and its other levels by their keys, as the table first spells them."""
        shown, name = self._shown[place], self._factors[place]
        key = level_among(shown, control, name)
        if len(shown) < 2:
            raise InputError(f"{name} has only the level {control}, so there is nothing to set against it.")
        return key, {other: level for other, level in shown.items() if other != key}

    def samples(self, weights: Mapping[tuple[str, ...], int]) -> list[NDArray[np.float64]]:
        """Independent samples whose means add up to the contrast. ``weights`` are by the keys of levels."""
        cells = [self._cells.get(keys) for keys in weights]
        if any(cell is None for cell in cells):
            return [np.empty(0)]
        weighted = [cell * weight for cell, weight in zip(cells, weights.values(), strict=True) if cell is not None]
        if not self._matched_on:
            return [cell.to_numpy(float) for cell in weighted]
        sums = pd.concat(weighted, axis=1).sum(axis=1, skipna=False)
        if unmatched := int(sums.isna().sum()):
            levels = ", ".join(next(iter(weights)))
            problem = f"{counted(unmatched, 'value')} of {self._matched_on[0]} had no match in every condition"
            if unmatched == len(sums):
                raise InputError(f"For {levels}, nothing can be paired: {problem}.")
            warnings.warn(f"For {levels}, {problem}, and counted for nothing.", stacklevel=4)
        means = sums.dropna().groupby(level=0, sort=False).mean().to_numpy(float)
        return [np.where(abs(means) > ROUNDING * max(cell.abs().max() for cell in weighted), means, 0.0)]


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
