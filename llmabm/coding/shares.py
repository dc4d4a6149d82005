"""The share of texts in each category, as people would have coded them all."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llmabm.coding.categories import NONE, key_of, keys_in
from llmabm.errors import InputError
from llmabm.intervals import Estimate, share_estimate

_DRAWS = 20_000
Flags = NDArray[np.bool_]
Draws = NDArray[np.float64]


def corrected_shares(
    codes: "pd.Series[Any]", human: "pd.Series[Any]", categories: Iterable[str], groups: "pd.Series[Any] | None" = None
) -> list[dict[str, Any]]:
    """Correct an LLM's shares by a random sample that a person has coded. The intervals hold however wrong the LLM is.

    For each category, the texts are parted into those that the LLM put in it and the rest. The sample says how many
    of each part belong there. The interval joins Jeffreys' intervals for those two rates and for the parts' sizes.

    Args:
        codes: The LLM's code for each text, which may be missing. Leave out rows that have no text.
        human: A person's code for a random sample of the same rows, and missing for the rest.
        categories: Their names. "none of these" is added.
        groups: Each row's group, such as its arm. Each then has its own shares, and its difference from the first's.

    Returns:
        A row for each category and group: the LLM's own ``llm_share``, how many texts were ``checked``, the
        ``corrected`` share as an ``Estimate`` and, in later groups, the ``difference``.

    Raises:
        InputError: No text of some group was checked.
    """
    cells = pd.DataFrame({"llm": codes, "human": human}).fillna("").astype(str).map(keys_in)
    parts = {None: cells} if groups is None else dict(list(cells.groupby(groups)))
    for group, part in parts.items():
        if not part["human"].map(bool).any():
            raise InputError(
                f"No text {f'of the group {group!r} ' * (groups is not None)}was checked. Code more of them."
            )
    return [row for name in dict.fromkeys([*categories, NONE]) for row in _rows(name, parts)]


def _rows(name: str, parts: dict[Any, pd.DataFrame]) -> Iterator[dict[str, Any]]:
    rng, first = np.random.default_rng(0), None
    for group, part in parts.items():
        said, belongs = (np.array([key_of(name) in keys for keys in part[who]]) for who in ("llm", "human"))
        is_checked = part["human"].map(bool).to_numpy(bool)
        value, draws = _share(said, belongs, is_checked, rng)
        row = {"code": name} | ({} if group is None else {"group": group}) | {"llm_share": float(said.mean())}
        row |= {"checked": (n := int(is_checked.sum())), "corrected": _estimate(value, draws, n)}
        if group is not None:
            row["difference"] = None if first is None else _estimate(value - first[0], draws - first[1], n)
        first = first or (value, draws)
        yield row


def _share(said: Flags, belongs: Flags, is_checked: Flags, rng: np.random.Generator) -> tuple[float, Draws]:
    """Where one part has no checked text, the LLM's codes are of no use, and the sample stands alone."""

    def rate(flags: Flags) -> tuple[float, Draws]:
        return float(flags.mean()), rng.beta(flags.sum() + 0.5, (~flags).sum() + 0.5, _DRAWS)

    if len(set(said[is_checked])) < 2:
        return rate(belongs[is_checked])
    rates = rate(said), rate(belongs[is_checked & said]), rate(belongs[is_checked & ~said])
    (size, sizes), (inside, insides), (outside, outsides) = rates
    return size * inside + (1 - size) * outside, sizes * insides + (1 - sizes) * outsides


def _estimate(value: float, draws: Draws, n: int) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    return share_estimate(value, min(low, value), max(high, value), n)
