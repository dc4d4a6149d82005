"""The ultimatum game, as people played it in Mei, Xie, Yuan and Jackson (2024), PNAS 121(9)."""

import math

from llmabm import together
from llmabm.models.games.agents import Player, Question
from llmabm.models.games.game import Game

# Fehr and Schmidt's (1999) inequity-averse types: from a share of the stake to the share of people who choose it.
OFFERS = {1 / 3: 0.3, 4 / 9: 0.3, 1 / 2: 0.4}
THRESHOLDS = {0: 0.3, 1 / 4: 0.3, 1 / 3: 0.3, 4 / 9: 0.1}


class Ultimatum(Game):
    """One offers part of the stake, while the other names the least that they accept. Below that, both get nothing."""

    name = "ultimatum"
    stakes = (100, 80)
    decisions = ("offer", "least_accepted")
    twin = "inequity-averse types"

    def rules(self) -> str:
        return self.text("rules", stake=self.stake)

    def quiz(self) -> list[Question]:
        low, high, stake = self.stake * 2 // 10, self.stake * 3 // 10, self.stake
        return [
            Question(self.text("quiz_deal", offer=high, least=low), "Yes", ("No",)),
            Question(self.text("quiz_deal", offer=low, least=high), "No", ("Yes",)),
            Question(self.text("quiz_accepted", offer=high), stake - high, (0, high)),
            Question(self.text("quiz_rejected", offer=low), 0, (low, stake - low)),
        ]

    async def play(self) -> None:
        proposer, responder = self.players
        offer, least = await together(self.ask(proposer, "offer", OFFERS), self.ask(responder, "least", THRESHOLDS))
        proposer.row["offer"], responder.row["least_accepted"] = offer, least
        proposer.payoff, responder.payoff = (self.stake - offer, offer) if offer >= least else (0, 0)
        for player in self.players:
            player.tell(self.text("deal" if offer >= least else "no_deal", offer=offer, payoff=player.payoff))

    async def ask(self, player: Player, what: str, types: dict[float, float]) -> float:
        def by_type(player: Player) -> int:
            return math.ceil(self.stake * player.random.choices(list(types), list(types.values()))[0])

        question, prefill = self.text(f"ask_{what}", stake=self.stake), self.text(f"{what}_prefill")
        return await player.amount(question, self.stake, rule=by_type, selfish=0, prefill=prefill)
