"""A game of your own, in one file. Run it with: llmabm run examples/trust.py:TrustGames"""

from llmabm.models.games import Game, Games, Question


class Trust(Game):
    """One sends part of the stake, which is tripled on the way. The other sends back any part of that."""

    name, n, stakes = "trust", 40, (10, 16)
    decisions, columns = ("sent",), ("returned",)
    twin = "players who send half, and return what was sent"

    def rules(self) -> str:
        unit = "seedlings" if self.disguised else "dollars"
        return (
            f"You are paired with a stranger. The first has {self.stake} {unit}, and may send any "
            "of them to the second. What is sent is tripled, and the second may send back any part of it."
        )

    def quiz(self) -> list[Question]:
        return [Question("The first sends 2. How many does the second receive?", 6, (2, 3))]

    async def play(self) -> None:
        first, second = self.players
        question = f"You are the first. How many do you send, from 0 to {self.stake}?"
        sent = await first.amount(question, self.stake, rule=lambda _: self.stake // 2, selfish=0)
        arrived = int(3 * sent)
        question = f"You are the second, and {arrived} arrived. How many do you send back, from 0 to {arrived}?"
        returned = await second.amount(question, arrived, rule=lambda _: sent, selfish=0)
        first.row["sent"], second.row["returned"] = sent, returned
        first.payoff, second.payoff = self.stake - sent + returned, arrived - returned


class TrustGames(Games):
    """The trust game."""

    games = (Trust,)
