"""Pairs play a repeated prisoner's dilemma, and remember it. Run it with: llmabm run examples/dilemma.py:Dilemma"""

from statistics import fmean

import mesa

from llmabm import History, LLMAgent, LLMModel

POINTS = {("share", "share"): 3, ("share", "keep"): 0, ("keep", "share"): 5, ("keep", "keep"): 1}
RULES = (
    "You play many rounds with one partner, and want to earn points. If both share, each gets 3. If both keep, each "
    "gets 1. If one keeps and the other shares, the one who keeps gets 5 and the other 0."
)


class Player(LLMAgent):
    def __init__(self, model: LLMModel) -> None:
        super().__init__(model, persona=RULES)
        self.history, self.move, self.points = History(turns=8), "", 0

    async def play(self) -> None:
        self.move = await self.choose(f"Round {self.model.current_step}.", ["share", "keep"], shuffle=True)

    def learn(self) -> None:
        (partner,) = self.neighbors
        self.points += (earned := POINTS[self.move, partner.move])
        self.tell(f"Your partner chose to {partner.move}, and you earned {earned}.")


class Dilemma(LLMModel):
    default_llm = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

    def __init__(self, pairs: int = 3, steps: int = 6, rng: int | None = None) -> None:
        super().__init__(rng=rng)
        for _ in range(pairs):
            Player(self).tie(Player(self))
        sharing = {"sharing": lambda model: fmean(player.move == "share" for player in model.agents)}
        self.datacollector = mesa.DataCollector(sharing, {"points": "points", "move": "move"})

    def step(self) -> None:
        self.think(self.agents, "play")
        self.agents.do("learn")
        self.datacollector.collect(self)
