"""From rankings to a rating for each condition."""

import unicodedata

import pandas as pd
from openskill.models import PlackettLuce

from llmabm.errors import InputError
from llmabm.tables import from_frame, identifier, numbers, row_error


def rate_conditions(ranks: pd.DataFrame) -> pd.DataFrame:
    """Rate conditions from rankings, by Weng and Lin's Plackett-Luce method. All start at 25, with deviation 25/3.

    Args:
        ranks: ``item``, ``condition`` and ``rank``, and perhaps ``ranker``. The lowest rank is best, and equal ranks
            tie. A row with no rank, or alone in its item, is left out. Case and spacing in names do not matter.

    Returns:
        ``condition``, ``rating``, ``deviation``, ``mean rank`` and ``rankings``, the best first.
        ``attrs["rankings"]`` is how many rankings were used in all.

    Raises:
        InputError: A condition is ranked twice in one item, or no item has two ranks.

    >>> ranks = pd.DataFrame({"item": [1, 1, 2, 2], "condition": ["a", "b", "a", "b"], "rank": [2, 1, 2, 1]})
    >>> list(rate_conditions(ranks)["condition"])
    ['b', 'a']
    """
    rankings = _rankings(from_frame(ranks, ["item", "condition", "rank"]))
    system = PlackettLuce(tau=0)  # A condition's skill does not drift.
    skill = {condition: system.rating() for ranking in rankings for condition in ranking}
    for ranking in rankings:
        order = sorted(set(ranking.values()))  # openskill would cut 1.5 down to 1.
        teams = system.rate([[skill[name]] for name in ranking], ranks=[order.index(at) + 1 for at in ranking.values()])
        skill |= {condition: rating for condition, (rating,) in zip(ranking, teams, strict=True)}
    table = pd.DataFrame(rankings)
    rows = [
        (condition, rating.mu, rating.sigma, table.rank(axis=1)[condition].mean(), table[condition].count())
        for condition, rating in skill.items()
    ]
    columns = ["condition", "rating", "deviation", "mean rank", "rankings"]
    ratings = pd.DataFrame(rows, columns=columns).sort_values("rating", ascending=False, kind="stable")
    ratings.attrs["rankings"] = len(rankings)
    return ratings


def _rankings(table: pd.DataFrame) -> list[dict[str, float]]:
    """For each ranker and item, each condition's rank."""
    ranks = numbers(table, "rank", allow_missing=True)
    found: dict[tuple[str, str], dict[str, float]] = {}
    spellings: dict[str, str] = {}
    for (line, row), rank in zip(table[ranks.notna()].iterrows(), ranks.dropna(), strict=True):
        item, condition = row["item"], spellings.setdefault(_key(row["condition"]), row["condition"])
        ranking = found.setdefault((_key(row.get("ranker", "")), _key(item)), {})
        if not item or not condition:
            raise row_error(table, line, f"there is no answer of item {item!r} with the condition {condition!r}.")
        if condition in ranking:
            twice = f"{row.get('letter', condition)} is ranked twice in {item!r}."
            raise row_error(table, line, f"{twice} For several rankers, add a column ranker.")
        ranking[condition] = rank
    if not (usable := [ranking for ranking in found.values() if len(ranking) > 1]):
        raise InputError(f"{table.attrs['path']} has no item with two ranked answers.")
    return usable


def _key(name: str) -> str:
    return identifier(" ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix("."))
