"""Mesa's Schelling model, in which an LLM decides who moves. Run it with: llmabm run examples/schelling.py:Schelling"""

import mesa
from mesa.discrete_space import Cell, OrthogonalMooreGrid

from llmabm import LLMAgent, LLMModel


class Resident(LLMAgent):
    model: "Schelling"

    def __init__(self, model: "Schelling", cell: Cell, group: int) -> None:
        super().__init__(model, persona="You live in a town of two groups, and can move house for free.")
        self.cell, self.group, self.happy = cell, group, False

    async def assess(self) -> None:
        alike = sum(other.group == self.group for other in self.neighbors)
        street = f"Of your neighbours, {alike} are of your group and {len(self.neighbors) - alike} of the other."
        self.happy = await self.choose(f"{street} Do you stay or move?", ["stay", "move"], balance=True) == "stay"

    def step(self) -> None:
        if not self.happy:
            self.cell = self.model.grid.select_random_empty_cell()


class Schelling(LLMModel):
    default_llm = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

    def __init__(self, width: int = 10, density: float = 0.8, minority: float = 0.5, rng: int | None = None) -> None:
        super().__init__(rng=rng)
        self.grid: OrthogonalMooreGrid[Cell] = OrthogonalMooreGrid((width, width), random=self.random, capacity=1)
        for cell in self.grid.all_cells:
            if self.random.random() < density:
                Resident(self, cell, int(self.random.random() < minority))
        self.datacollector = mesa.DataCollector({"happy": "happy", "alike": "alike"}, {"group": "group"})
        self.take_stock()

    def step(self) -> None:
        self.agents.shuffle_do("step")
        self.take_stock()
        self.running = self.happy < len(self.agents)

    def take_stock(self) -> None:
        self.think(self.agents, "assess")
        residents = [agent for agent in self.agents if isinstance(agent, Resident)]
        pairs = [agent.group == other.group for agent in residents for other in agent.neighbors]
        self.happy, self.alike = sum(agent.happy for agent in residents), sum(pairs) / max(1, len(pairs))
        self.datacollector.collect(self)
