"""Estimation in a crowd, after Becker, Brackbill and Centola (2017), PNAS 114(26)."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import networkx as nx
import pandas as pd

from llmabm import LLMModel, together
from llmabm.models.games.agents import Player, Question
from llmabm.models.games.game import Contrast, Game

DEGREE = 4
NOISE = 0.15
"""The SD of a glance, as a share of the stake. It stands in for the eyes with which people judged a picture."""
WEIGHT = 0.37
"""The twin's weight on its neighbours, which is people's median."""


class Crowd(Game):
    """Each estimates a count from a glance, and revises on hearing the neighbours' mean. Accuracy is paid."""

    name, n, rounds, group_size = "crowd", 40, 3, None
    treatments = ("even", "star", "alone")
    stakes = (100, 80)
    columns = ("estimate", "heard", "truth")
    needed = ("estimate", "heard")
    compared, path = ("weight_on_neighbours",), "spread"
    contrasts = (Contrast("final_spread", "even", "alone"), Contrast("shift", "star", "even"))
    twin = "DeGroot averagers"

    def __init__(self, model: LLMModel, players: Sequence[Player]) -> None:
        super().__init__(model, players)
        self.truth = round(self.stake * model.random.uniform(0.3, 0.7))
        glances = (round(model.random.gauss(self.truth, NOISE * self.stake)) for _ in players)
        self.beliefs: dict[Player, float] = {
            player: min(self.stake, max(0, glance)) for player, glance in zip(players, glances, strict=True)
        }
        model.connect(self.network(len(players)))

    def network(self, n: int) -> Any:
        if self.treatment == "even":
            return nx.random_regular_graph(min(DEGREE, n - 1), n, self.model.random)
        return nx.star_graph(n - 1) if self.treatment == "star" else nx.empty_graph(n)

    def rules(self) -> str:
        return self.text("rules", stake=self.stake)

    def quiz(self) -> list[Question]:
        near, truth, far = self.stake * 4 // 10, self.stake // 2, self.stake * 8 // 10
        return [
            Question(self.text("quiz_closer", near=near, truth=truth, far=far), near, (far,)),
            Question(self.text("quiz_agreement"), "No", ("Yes",)),
            Question(self.text("quiz_same"), "Yes", ("No",)),
            Question(self.text("quiz_change"), "Yes", ("No",)),
        ]

    async def play(self) -> None:
        estimates = await together(*map(self.estimate, self.players))
        self.beliefs = dict(zip(self.players, estimates, strict=True))
        for player, estimate in self.beliefs.items():
            player.row |= {"estimate": estimate, "truth": self.truth}
            player.payoff = self.stake - abs(estimate - self.truth)

    async def estimate(self, player: Player) -> float:
        own = heard = self.beliefs[player]
        if self.model.current_step == 1:
            question = self.text("ask", glance=own, stake=self.stake)
        elif not player.neighbors:
            question = self.text("ask_alone", stake=self.stake)
        else:
            heard = fmean(self.beliefs[other] for other in player.neighbors)
            player.row["heard"] = heard = round(heard) if player.kind == "llm" else heard
            question = self.text("ask_again", heard=heard, stake=self.stake)
        averaged = own + WEIGHT * (heard - own)
        prefill = self.text("prefill")
        return await player.amount(question, self.stake, rule=lambda _: averaged, selfish=own, prefill=prefill)

    @classmethod
    def measures(cls, rows: pd.DataFrame, stake: int) -> dict[str, "pd.Series[float]"]:
        """Medians and quartiles describe a crowd, because a few people answer with a million."""
        crowd = [rows[name] for name in ("group", "task") if name in rows]
        is_first = rows["step"] == 1
        is_last = (rows["step"] == rows["step"].max()) & ~is_first
        first = rows["estimate"].where(is_first).groupby([*crowd, rows["agent"]]).transform("first")
        gap = (rows["heard"] - first).where(rows["heard"] != first)
        now, before = rows["estimate"].groupby([*crowd, rows["step"]]), first.where(is_first).groupby(crowd)
        width, first_width = (
            each.transform("quantile", 0.75) - each.transform("quantile", 0.25) for each in (now, before)
        )
        unit = first_width.where(first_width > 0)
        return {
            "weight_on_neighbours": ((rows["estimate"] - first) / gap).clip(0, 1).where(rows["step"] == 2),
            "spread": width / unit,
            "final_spread": (width / unit).where(is_last),
            "shift": ((now.transform("median") - before.transform("median")).abs() / unit).where(is_last),
        }
