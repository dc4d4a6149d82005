"""A sheet on which people code a random sample of the texts, without seeing the LLM's codes."""

import hashlib
import random
from collections.abc import Mapping
from typing import Any

import pandas as pd

from llmabm.coding.categories import NONE, checked, joined, key_of, keys_in
from llmabm.coding.texts import text_in
from llmabm.errors import InputError, unknown
from llmabm.tables import from_frame, row_error
from llmabm.tables.writing import restored

COLUMNS = ["key", "text", "human_code"]


def blind_sheet(texts: "pd.Series[Any]", n: int = 100, seed: int = 0) -> pd.DataFrame:
    """A random sample of the texts, in a random order, with nothing else from their rows.

    Args:
        texts: The column that was coded. Blank ones are left out.
        n: How many. With fewer texts, it has them all.
        seed: Picks them. Give every coder the same sheet. A larger ``n`` begins with the smaller one's rows.

    Returns:
        ``key``, which names a text and its turn in the draw; ``text``; and an empty ``human_code`` to fill in.

    Raises:
        InputError: ``n`` is under 1, or there is no text.
    """
    keys = _keys(texts)
    if n < 1 or not keys:
        raise InputError("A sheet needs an n of 1 or more, and a column that holds some text.")
    drawn = random.Random(seed).sample(list(keys), len(keys))[:n]
    rows = [(f"{key}-{turn}", restored(str(texts.iloc[keys[key]])), "") for turn, key in enumerate(drawn, 1)]
    return pd.DataFrame(rows, columns=COLUMNS)


def human_codes(sheet: pd.DataFrame, texts: "pd.Series[Any]", categories: Mapping[str, str]) -> "pd.Series[Any]":
    """Read a sheet back. A coder may stop early, but may not pass over a text, or the sample would not be random.

    Args:
        sheet: From ``blind_sheet``, with ``human_code`` filled in. Several codes are parted by semicolons.
        texts: What ``blind_sheet`` was given.
        categories: Those that were used. Case does not matter, and "none" will do for "none of these".

    Returns:
        The code of each of ``texts``, which is missing for those that the coder did not reach.

    Raises:
        InputError: A row is not one of these texts, a code is no category, a text was passed over, or none is coded.
    """
    table, places = from_frame(sheet, ["key", "human_code"]), _keys(texts)
    names = {"none": NONE} | {key_of(name): name for name in [*checked(categories), NONE]}
    found: list[str | None] = [None] * len(texts)
    turns = []
    for line, given, cell in table[["key", "human_code"]].itertuples():
        key, _, turn = given.lower().partition("-")
        if (place := places.get(key)) is None or not turn.isdecimal():
            raise row_error(table, line, f"no text has the key {given!r}. Was the table sorted or edited since?")
        if found[place]:
            raise row_error(table, line, f"the key {given!r} is on an earlier line too.")
        if not (keys := keys_in(cell) if key_of(cell) in names else keys_in(cell.replace(",", ";"))):
            continue
        turns.append(int(turn))
        for wrong in sorted(keys - names.keys()):
            raise row_error(table, line, str(unknown("category", wrong, dict.fromkeys(names.values()))))
        if len(chosen := {names[each] for each in keys}) > 1 and NONE in chosen:
            raise row_error(table, line, f"{NONE!r} cannot stand beside another code.")
        found[place] = joined(name for name in dict.fromkeys(names.values()) if name in chosen)
    if not any(found):
        raise InputError(f"{table.attrs['path']} has nothing in its column human_code.")
    if passed_over := set(range(1, max(turns))) - set(turns):
        raise InputError(
            f"{table.attrs['path']}: the text whose key ends in -{min(passed_over)} has no code, though later ones "
            f"have, so the sample is not random. Code them in the keys' order. If no category fits, write {NONE!r}."
        )
    return pd.Series(found, texts.index, dtype=object)


def _keys(texts: "pd.Series[Any]") -> dict[str, int]:
    """Each text's place, by a key that no spreadsheet takes for a number or a date."""
    cells = (text_in(restored(text) if isinstance(text, str) else text) for text in texts)
    return {
        f"t{hashlib.sha256(ascii((place, text)).encode()).hexdigest()[:12]}": place
        for place, text in enumerate(cells)
        if text
    }
