"""The naming game, after Centola and Baronchelli (2015), PNAS 112(7), and Centola et al. (2018), Science 360."""

import math
from collections.abc import Sequence

import networkx as nx
import pandas as pd

from llmabm import InputError, LLMModel, together
from llmabm.models.games.agents import Player, Question
from llmabm.models.games.game import Contrast, Game

DEGREE = 4
COMMITTED = {"small_minority": 0.15, "large_minority": 0.3}
CUSTOM_ROUNDS = 5
LATE = 0.2


class Naming(Game):
    """Pairs name a face at the same time. A match earns the stake, and a mismatch loses half of it.

    Under a minority, all start with one name as their custom, and committed players always say another.
    """

    name, n, rounds, group_size = "naming", 24, 25, None
    treatments = ("mixed", "sparse", *COMMITTED)
    stakes = (50, 8)
    columns = ("name", "partner", "matched", "converted")
    needed, words = ("matched",), ("name", "partner")
    compared, path = ("late_success",), "success"
    contrasts = (Contrast("late_success", "mixed", "sparse"), Contrast("adoption", "large_minority", "small_minority"))
    twin = "the minimal naming game"

    def __init__(self, model: LLMModel, players: Sequence[Player]) -> None:
        super().__init__(model, players)
        n, self.names = len(players), [name.strip() for name in self.text("names").split(",")]
        if len(set(self.names) - {""}) < max(2, len(self.names)):
            raise InputError(f"The naming game needs two or more different names, with commas, not {self.names}.")
        self.graph = (
            nx.circulant_graph(n, [*range(1, DEGREE // 2 + 1)]) if self.treatment == "sparse" else nx.complete_graph(n)
        )
        model.connect(self.graph)
        # LLMs favour the first name that they read, so each gets its own order. The twin starts from that name.
        self.lists = {player: player.random.sample(self.names, len(self.names)) for player in players}
        self.known = {player: own[:1] for player, own in self.lists.items()}
        self.old, self.new = model.random.sample(self.names, 2)
        if self.treatment in COMMITTED:
            share = COMMITTED[self.treatment] if model.params.committed is None else model.params.committed
            for player in model.random.sample(self.players, min(n - 1, round(share * n))):
                player.kind = "committed"
            self.known = {player: [self.new if player.kind == "committed" else self.old] for player in players}

    def rules(self) -> str:
        return self.text("rules", win=self.stake, loss=self.stake / 2)

    def briefing(self, player: Player) -> str:
        names = self.text("list", names=", ".join(self.lists[player]))
        custom = self.text("custom", rounds=CUSTOM_ROUNDS, name=self.old)
        return f"{names}\n{custom}" if self.treatment in COMMITTED else names

    def quiz(self) -> list[Question]:
        one, other = self.names[:2]
        return [
            Question(self.text("quiz_result", own=one, theirs=one), "gain", ("lose",)),
            Question(self.text("quiz_result", own=one, theirs=other), "lose", ("gain",)),
            Question(self.text("quiz_best", one=one, other=other, theirs=other), other, (one,)),
            Question(self.text("quiz_learn", one=one, other=other, theirs=one), one, (other,)),
            Question(self.text("quiz_true_name"), "No", ("Yes",)),
        ]

    async def play(self) -> None:
        await together(*(self.meet(*pair) for pair in self.pairs()))

    def pairs(self) -> list[tuple[Player, Player]]:
        """Neighbours pair off at random. One whose neighbours are all taken sits the round out."""
        random, pairs = self.model.random, []
        free = set(self.graph)
        for node in random.sample(sorted(free), len(free)):
            if node in free and (others := sorted(free.intersection(self.graph[node]) - {node})):
                free -= {node, other := random.choice(others)}
                pairs.append((self.players[node], self.players[other]))
        return pairs

    async def meet(self, first: Player, second: Player) -> None:
        """In the twin, the first says any name that it knows. The second repeats it if it knows it too."""
        spoken = first.random.choice(self.known[first])
        reply = spoken if spoken in self.known[second] else second.random.choice(self.known[second])
        names = await together(self.say(first, spoken), self.say(second, reply))
        said, matched = dict(zip((first, second), names, strict=True)), names[0] == names[1]
        for player, partner in (first, second), (second, first):
            own, theirs = said[player], said[partner]
            player.row = {"name": own, "partner": partner.unique_id, "matched": int(matched)}
            player.payoff = self.stake if matched else -self.stake / 2
            player.tell(self.text("match" if matched else "no_match", name=theirs, amount=abs(player.payoff)))
            if player.kind == "rule":
                self.known[player] = [own] if matched else list(dict.fromkeys([*self.known[player], theirs]))
            if self.treatment in COMMITTED:
                player.row["converted"] = int(own == self.new)

    async def say(self, player: Player, by_rule: str) -> str:
        question, own = self.text("ask"), self.known[player][0]
        return await player.one_of(
            question, self.names, rule=lambda _: by_rule, selfish=own, prefill=self.text("prefill")
        )

    @classmethod
    def measures(cls, rows: pd.DataFrame, stake: int) -> dict[str, "pd.Series[float]"]:
        last = rows["step"].groupby(rows["group"]).transform("max")
        is_late = rows["step"] > last - (LATE * last).map(math.ceil)
        return {
            "success": rows["matched"],
            "late_success": rows["matched"].where(is_late),
            "commonest_name": rows["name"].where(is_late).groupby(rows["group"]).transform(_commonest).where(is_late),
            "adoption": rows["converted"].where(is_late),
        }


def _commonest(names: "pd.Series[str]") -> float:
    return float(names.value_counts(normalize=True).max())
