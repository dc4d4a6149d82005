"""Self-preference and position bias in votes that were cast anywhere else."""

import os
from pathlib import Path

import pandas as pd

from llmabm.models.debate.tasks.judge import VOTE
from llmabm.tables import read_table, row_error


def judge_biases(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Measure self-preference and position bias in a table of votes on pairs of answers.

    Args:
        path: A table with a row a vote. ``model_a`` wrote the first answer and ``model_b`` the second, ``judge``
            voted, and ``winner`` is "model_a", "model_b" or "tie".

    Returns:
        A row for each judge. ``picked_first`` is the share of all its votes that name the first answer. Each other
        column is an LLM's share of wins, with a tie as half, or NaN if the judge never saw that LLM.

    Raises:
        InputError: The file cannot be read, a column is missing, or a winner is unknown.
    """
    votes = read_table(Path(path), ["model_a", "model_b", "judge", "winner"])
    first = votes["winner"].str.lower().map(VOTE)
    if first.isna().any():
        raise row_error(votes, first.isna().idxmax(), "the winner is not model_a, model_b or tie.")
    sides = [votes.assign(model=votes[side], won=won) for side, won in (("model_a", first), ("model_b", 1 - first))]
    wins = pd.concat(sides).pivot_table(index="judge", columns="model", values="won")
    return wins.assign(picked_first=(first == 1).groupby(votes["judge"]).mean())
