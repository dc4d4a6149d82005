"""A small model to edit. Its prompts are in prompts.toml, and its experiment and claims in config.toml."""

from statistics import fmean
from typing import Any

import mesa
import networkx as nx
from pydantic import Field

from llmabm import LLMAgent, LLMModel, Parameters

DISHES = ["pizza", "soup"]


class Diner(LLMAgent):
    dish: str

    async def decide(self) -> None:
        prompts = self.model.prompts
        orders = ", ".join(friend.dish for friend in self.neighbors)
        question = prompts("ask_after_looking", orders=orders) if self.model.params.look else prompts("ask")
        self.next_dish = await self.choose(question, DISHES, prefill=prompts("prefill"), balance=True)

    def advance(self) -> None:
        self.dish = self.next_dish


class Lunch(LLMModel):
    """Do friends who see each other's orders come to eat the same thing?"""

    prompts_file = "prompts.toml"
    needed_skills = ("persona",)  # The report cautions if the LLM is known to lack one of these.

    class Params(Parameters):
        n: int = Field(12, ge=5, description="Number of diners")
        steps: int = Field(8, ge=1, description="Number of days")
        look: bool = Field(True, description="Diners see their friends' orders")

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.diners = [Diner(self, persona=self.prompts("persona")) for _ in range(self.params.n)]
        for diner in self.diners:
            diner.dish = self.random.choice(DISHES)
        self.connect(nx.circulant_graph(self.params.n, [1, 2]))
        self.datacollector = mesa.DataCollector(
            model_reporters={"agreement": self.agreement, "pizza": self.pizza},
            agent_reporters={"dish": "dish"},
        )
        self.datacollector.collect(self)

    def step(self) -> None:
        self.think(self.agents, "decide")
        self.agents.do("advance")
        self.datacollector.collect(self)

    def agreement(self) -> float:
        """The share of neighbours who have the same dish."""
        return fmean(diner.dish == friend.dish for diner in self.diners for friend in diner.neighbors)

    def pizza(self) -> float:
        """The share of diners who have pizza."""
        return fmean(diner.dish == "pizza" for diner in self.diners)
