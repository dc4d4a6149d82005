"""Voters hear their neighbours. Run it with: llmabm run examples/referendum.py:Referendum"""

from typing import Any

import mesa
import networkx as nx

from llmabm import LLMAgent, LLMModel, Parameters


class Voter(LLMAgent):
    vote = "undecided"

    async def decide(self) -> None:
        heard = ", ".join(peer.vote for peer in self.neighbors)
        prompt = f"Your town can build a park or a library. Your neighbours' votes: {heard}. What is yours?"
        self.next_vote = await self.choose(prompt, ["park", "library"], prefill="I vote for the")

    def advance(self) -> None:
        self.vote = self.next_vote


class Referendum(LLMModel):
    class Params(Parameters):
        n: int = 12
        steps: int = 5

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for _ in range(self.params.n):
            Voter(self, persona=self.random.choice(["You love gardening.", "You love reading."]))
        self.connect(nx.watts_strogatz_graph(self.params.n, 4, 0.2, seed=self.seed))
        park = {"park": lambda model: model.agents.get("vote").count("park")}
        self.datacollector = mesa.DataCollector(park, {"persona": "persona", "vote": "vote"})
        self.datacollector.collect(self)

    def step(self) -> None:
        self.think(self.agents, "decide")  # every voter's question travels in one batch
        self.agents.do("advance")
        self.datacollector.collect(self)
