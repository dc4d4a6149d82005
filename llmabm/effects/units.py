"""From a user's table to independent units: one number for each run, or for each set of matched runs."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llmabm.errors import InputError, counted, unknown
from llmabm.tables import column_name, from_frame, numbers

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
        keys = table[[*wanted[1:], *(["run"] if has_runs else [])]].map(level_key)
        self._shown = [_first_spellings(keys[name], table[name]) for name in self._factors]

        is_whole = values.notna()
        if "varied" not in frame.attrs:  # In a sweep's own table, a blank is the setting None.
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

    def levels(self, place: int, control: Any) -> tuple[Any, list[Any]]:
        """The control and the other levels of a factor, as the table first spells them."""
        shown, name = self._shown[place], self._factors[place]
        if (key := level_key(_text(control))) not in shown and not (key == "none" and (key := "") in shown):
            raise unknown(f"level of {name}:", str(control), [str(each) for each in shown.values()][:50])
        if len(shown) < 2:
            raise InputError(f"{name} has only the level {control}, so there is nothing to set against it.")
        return shown[key], [level for other, level in shown.items() if other != key]

    def samples(self, weights: Mapping[tuple[Any, ...], int]) -> list[NDArray[np.float64]]:
        """Independent samples whose means add up to the contrast."""
        cells = [self._cells.get(tuple(level_key(_text(level)) for level in levels)) for levels in weights]
        if any(cell is None for cell in cells):
            return [np.empty(0)]
        weighted = [cell * weight for cell, weight in zip(cells, weights.values(), strict=True) if cell is not None]
        if not self._matched_on:
            return [cell.to_numpy(float) for cell in weighted]
        sums = pd.concat(weighted, axis=1).sum(axis=1, skipna=False)
        if unmatched := int(sums.isna().sum()):
            levels = ", ".join(map(str, next(iter(weights))))
            problem = f"{counted(unmatched, 'value')} of {self._matched_on[0]} had no match in every condition"
            if unmatched == len(sums):
                raise InputError(f"For {levels}, nothing can be paired: {problem}.")
            warnings.warn(f"For {levels}, {problem}, and counted for nothing.", stacklevel=4)
        return [sums.dropna().groupby(level=0, sort=False).mean().to_numpy(float)]


def _text(level: Any) -> str:
    return "" if level is None else str(level)


def level_key(cell: str) -> str:
    """
    >>> level_key(" Treated"), level_key("1,50") == level_key("1.5"), level_key("2.0") == level_key("2")
    ('treated', True, True)
    """
    return " ".join(str(_value(cell)).casefold().split())


def _value(cell: str) -> Any:
    for kind in int, float:
        try:
            number = kind(cell.replace(",", ".") if len(cell.partition(",")[2]) != 3 else cell)
        except ValueError:
            continue
        if math.isfinite(number) and "_" not in cell:
            return int(number) if number == int(number) else number
    return cell.strip()


def _first_spellings(keys: "pd.Series[str]", cells: "pd.Series[str]") -> dict[str, Any]:
    first = ~keys.duplicated()
    return {key: _value(cell) if key else None for key, cell in zip(keys[first], cells[first], strict=True)}
