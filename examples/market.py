"""Traders take typed actions at an apple market. Run it with: llmabm run examples/market.py:Market"""

from typing import Annotated

import mesa
from pydantic import Field

from llmabm import LLMAgent, LLMModel, Refusal, or_missing

Amount = Annotated[int, Field(ge=1, le=4, description="How many apples.")]


class Trader(LLMAgent):
    model: "Market"
    apples, coins = 6, 20

    async def trade(self) -> None:
        news = f"An apple costs {self.model.price} coins. You have {self.apples} apples and {self.coins} coins."
        await or_missing(self.act(f"{news} {self.model.cry}", [self.buy, self.sell, self.shout], shuffle=True))

    def buy(self, amount: Amount) -> None:
        """Buy apples at today's price."""
        if amount * self.model.price > self.coins or -amount > self.apples:
            raise Refusal(f"You have only {self.coins} coins and {self.apples} apples.")
        self.apples, self.coins = self.apples + amount, self.coins - amount * self.model.price
        self.model.demand += amount

    def sell(self, amount: Amount) -> None:
        """Sell apples at today's price."""
        self.buy(-amount)

    def shout(self, remark: Annotated[str, Field(min_length=1, max_length=80)]) -> None:
        """Call out a short remark to the other traders."""
        self.model.cry = f"A trader called out: {remark!r}"


class Market(LLMModel):
    default_llm = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

    def __init__(self, n: int = 8, steps: int = 4, rng: int | None = None) -> None:
        super().__init__(rng=rng)
        self.price, self.demand, self.cry = 3, 0, ""
        Trader.create_agents(self, n, persona=[("You bake pies.", "You grow apples.")[i % 2] for i in range(n)])
        self.datacollector = mesa.DataCollector({"price": "price"}, {"coins": "coins", "apples": "apples"})

    def step(self) -> None:
        self.think(self.agents.shuffle(), "trade")
        self.price, self.demand = max(1, self.price + (self.demand > 0) - (self.demand < 0)), 0
        self.datacollector.collect(self)
