"""A repeated prisoner's dilemma with a random end. Run it with: llmabm run examples/supergames.py:Supergames"""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from llmabm import together
from llmabm.models.games import Contrast, Game, Games, Player

MOVES = "share", "grab"
PAYOFFS = {("share", "share"): 4, ("share", "grab"): 1, ("grab", "share"): 5, ("grab", "grab"): 2}


class Dilemma(Game):
    """Pairs play until a draw ends their match, and are then paired anew within a pool of four."""

    name, n, rounds, pool_size, rematch = "dilemma", 20, 12, 4, True
    treatments = "short", "long"
    continuation: ClassVar = {"short": 0.5, "long": 0.9}
    options: ClassVar = {"move": MOVES}
    compared, contrasts = ("sharing",), (Contrast("sharing", "long", "short"),)
    twin = "players of tit for tat, who begin by sharing with the chance that the match goes on"

    def rules(self) -> str:
        cases = (
            f"If you {own} and the other chooses to {other}, you earn {paid}." for (own, other), paid in PAYOFFS.items()
        )
        return f"In each round, you and one other person each choose to share or to grab. {' '.join(cases)}"

    async def play(self) -> None:
        moves = await together(*map(self.move_of, self.players))
        self.last_seen = dict(zip(self.players, reversed(moves), strict=True))
        for player, own in zip(self.players, moves, strict=True):
            player.row["move"], player.payoff = own, PAYOFFS[own, self.last_seen[player]]
            player.tell(f"The other chose to {self.last_seen[player]}, and you earned {player.payoff}.")

    async def move_of(self, player: Player) -> str:
        question = f"It is round {self.match_round} of this match. Do you share or grab?"
        return await player.one_of(question, MOVES, rule=self.tit_for_tat, selfish="grab")

    def tit_for_tat(self, player: Player) -> str:
        if self.match_round > 1:
            return self.last_seen[player]
        return "share" if player.random.random() < self.model.params.continuation else "grab"

    @classmethod
    def measures(cls, rows: pd.DataFrame, stake: int) -> Mapping[str, Any]:
        return {"sharing": rows["move"].map({"share": 1, "grab": 0})}


class Supergames(Games):
    """Does a longer future bring more cooperation?"""

    games = (Dilemma,)
