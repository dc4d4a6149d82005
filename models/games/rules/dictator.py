"""The dictator game, as people played it in Mei, Xie, Yuan and Jackson (2024), PNAS 121(9)."""

from llmabm.models.games.agents import Player, Question
from llmabm.models.games.game import Game

EQUAL_SPLITTERS = 0.4
"""The share who mind being ahead enough to give up half, in Fehr and Schmidt's (1999) table of types."""


class Dictator(Game):
    """One of a pair splits the stake, and the other has no say."""

    name = "dictator"
    stakes = (100, 60)
    decisions = ("gift",)
    twin = "inequity-averse types"

    def rules(self) -> str:
        return self.text("rules", stake=self.stake)

    def quiz(self) -> list[Question]:
        gift = self.stake * 3 // 10
        return [
            Question(self.text("quiz_keep", gift=gift), self.stake - gift, (gift, self.stake)),
            Question(self.text("quiz_other", gift=gift), gift, (0, self.stake - gift)),
            Question(self.text("quiz_refuse"), "No", ("Yes",)),
            Question(self.text("quiz_nothing"), "Yes", ("No",)),
        ]

    async def play(self) -> None:
        giver, other = self.players
        question = self.text("ask", stake=self.stake)
        gift = await giver.amount(question, self.stake, rule=self.by_type, selfish=0, prefill=self.text("prefill"))
        giver.row["gift"] = gift
        giver.payoff, other.payoff = self.stake - gift, gift
        giver.tell(self.text("result", payoff=giver.payoff))

    def by_type(self, player: Player) -> int:
        return self.stake // 2 if player.random.random() < EQUAL_SPLITTERS else 0
