"""Public goods, with or without punishment, after Herrmann, Thöni and Gächter (2008), Science 319."""

from collections.abc import Sequence
from statistics import fmean
from typing import ClassVar

from llmabm import LLMModel, together
from llmabm.models.games.agents import Player, Question
from llmabm.models.games.game import Contrast, Game

RETURN = 0.4
HARM = 3
MATCHED = 0.9


class PublicGoods(Game):
    """Each keeps what they do not contribute, and gets 0.4 of the group's sum. A point costs 1, and its target 3."""

    name, n, rounds, group_size = "public_goods", 4, 10, 4
    treatments = ("no_punishment", "punishment")
    stakes = (20, 30)
    decisions = ("contribution",)
    columns = ("points_given", "points_received")
    contrasts = (Contrast("contribution", "punishment", "no_punishment"),)
    aliases: ClassVar = {"punishment": "treatment"} | dict.fromkeys(["0", "no", "false"], "no_punishment")
    aliases |= dict.fromkeys(["1", "yes", "true"], "punishment")
    twin = "conditional cooperators"

    def __init__(self, model: LLMModel, players: Sequence[Player]) -> None:
        super().__init__(model, players)
        self.most_points = self.stake // 2
        self.given: dict[Player, float] = {}
        self.received: dict[Player, float] = dict.fromkeys(players, 0)

    def rules(self) -> str:
        stake, share = self.stake, RETURN * self.stake
        examples = {"all_in": 4 * share, "free_rider": stake + 3 * share, "others": 3 * share}
        rules = self.text("rules", stake=stake, rounds=self.model.params.rounds, **examples)
        return f"{rules}\n{self.text('punishing', most=self.most_points)}" if self.treatment == "punishment" else rules

    def quiz(self) -> list[Question]:
        stake = self.stake
        questions = [
            Question(self.text("quiz_nobody"), stake, (0, round(4 * RETURN * stake))),
            Question(self.text("quiz_free_rider"), "Yes", ("No",)),
            Question(self.text("quiz_who", little=stake // 4, much=stake - stake // 4), "Ann", ("Ben",)),
            Question(self.text("quiz_group", stake=stake), "more", ("less",)),
        ]
        on_points = [Question(self.text("quiz_harm"), 2 * HARM, (0, 2)), Question(self.text("quiz_cost"), 2, (0, 6))]
        return questions + on_points if self.treatment == "punishment" else questions

    async def play(self) -> None:
        question, prefill = self.text("ask", round=self.model.current_step, stake=self.stake), self.text("prefill")
        amounts = await together(
            *(each.amount(question, self.stake, rule=self.match, selfish=0, prefill=prefill) for each in self.players)
        )
        self.given = dict(zip(self.players, amounts, strict=True))
        for player, own in self.given.items():
            player.row["contribution"] = own
            player.payoff = earned = self.stake - own + RETURN * sum(amounts)
            first, second, third = (self.given[other] for other in self.others(player))
            player.tell(self.text("result", first=first, second=second, third=third, payoff=earned))
        if self.treatment == "punishment":
            await self.punish()

    async def punish(self) -> None:
        pairs = [(player, other) for player in self.players for other in self.others(player)]
        points = dict(zip(pairs, await together(*(self.points(*pair) for pair in pairs)), strict=True))
        for player in self.players:
            given = sum(points[player, other] for other in self.others(player))
            self.received[player] = received = sum(points[other, player] for other in self.others(player))
            player.row |= {"points_given": given, "points_received": received}
            player.payoff = earned = (player.payoff or 0) - given - HARM * received
            player.tell(self.text("punished", given=given, received=received, payoff=earned))

    async def points(self, player: Player, other: Player) -> float:
        """The twin gives a point for each fifth of the stake by which the other fell short of its own contribution."""
        own, theirs = self.given[player], self.given[other]
        question = self.text("ask_points", own=own, theirs=theirs, most=self.most_points)
        if player.kind == "you":  # An LLM gets each question alone. A person gets three in a row, perhaps all alike.
            member = self.others(player).index(other) + 1
            question = f"{self.text('which_member', round=self.model.current_step, member=member)} {question}"
        return await player.amount(
            question,
            self.most_points,
            rule=lambda _: min(self.most_points, max(0, int(5 * (own - theirs) / self.stake))),
            selfish=0,
            prefill=self.text("points_prefill"),
            private=True,
        )

    def match(self, player: Player) -> int:
        """The twin starts anywhere. Then it gives a little less than the others did, plus any points that it got."""
        if not self.given:
            return player.random.randint(0, self.stake)
        others = fmean(self.given[other] for other in self.others(player))
        return min(self.stake, round(MATCHED * others + self.received[player]))

    def others(self, player: Player) -> list[Player]:
        return [other for other in self.players if other is not player]
