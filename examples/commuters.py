"""Commuters who remember: llmabm run examples/commuters.py:Commute"""

from datetime import datetime, timedelta
from typing import Any

import mesa

from llmabm import LLMAgent, LLMModel, Parameters, cognition


class Commuter(LLMAgent):
    def __init__(self, model: LLMModel) -> None:
        super().__init__(model, persona="You cross the river to work, and you hate to be late.")
        self.mind = cognition.Mind(self, embedder=model.params.embedder)
        self.route: str | None = None

    async def set_out(self, now: datetime) -> None:
        memories = await self.mind.recall("my journey to work", now)
        prompt = f"You remember:\n{self.mind.show(memories, now)}\nWhich way do you go today?"
        self.route = await self.choose(prompt, ["bridge", "ferry"], prefill="I take the")

    def arrive(self, now: datetime, crowded: str) -> None:
        how = "crowded, and I was late" if self.route == crowded else "quiet, and I was on time"
        self.tell(f"The {self.route} was {how}.", now=now, source="journey")

    async def muse(self, now: datetime) -> None:
        if self.mind.unreflected > 15:
            await cognition.reflect(self.mind, now, questions=1, insights=1)


class Commute(LLMModel):
    """Each day, whoever takes the more popular way across the river is late."""

    prompts_file = cognition.PROMPTS

    class Params(Parameters):
        n: int = 5
        steps: int = 6
        embedder: str = cognition.DEFAULT_EMBEDDER

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.commuters = [Commuter(self) for _ in range(self.params.n)]
        self.on_bridge = 0
        self.datacollector = mesa.DataCollector({"on_bridge": "on_bridge"}, {"route": "route"})

    def step(self) -> None:
        now = datetime(2025, 6, 1, 8) + timedelta(days=self.current_step)
        self.think(self.commuters, "set_out", now)
        self.on_bridge = sum(commuter.route == "bridge" for commuter in self.commuters)
        self.agents.do("arrive", now, "bridge" if 2 * self.on_bridge > self.params.n else "ferry")
        self.think(self.commuters, "muse", now)
        self.datacollector.collect(self)
