"""A model that runs wholly in Spanish. Run it with: llmabm run examples/plaza.py:Plaza"""

from typing import Literal

import mesa

from llmabm import History, LLMAgent, LLMModel, or_missing
from llmabm.cognition import converse
from llmabm.cognition.wording import tidy
from llmabm.feed import Feed


class Neighbour(LLMAgent):
    def __init__(self, model: "Plaza", name: str) -> None:
        super().__init__(model, persona=model.prompts(name.lower()))
        self.name, self.history, self.feed = name, History(), model.feed
        self.vote: str | None = None

    def votar(self, voto: Literal["a favor", "en contra"]) -> None:
        """Votar sobre el cierre de la plaza."""
        self.vote = voto

    def esperar(self) -> None:
        """No votar todavía."""

    async def write(self) -> None:
        question = self.say(self.model.prompts("write"), max_tokens=60, stop="\n", allow_cut=True, check=tidy)
        if isinstance(reply := await or_missing(question), str):
            self.feed.post(self, tidy(reply))

    async def decide(self) -> None:
        posts = "\n".join(map(str, await self.feed.read(self)))
        await or_missing(self.act(self.model.prompts("decide", posts=posts), [self.votar, self.esperar], balance=True))


class Plaza(LLMModel):
    default_llm = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
    prompts_file = "plaza.toml"

    def __init__(self, steps: int = 2, rng: int | None = None) -> None:
        super().__init__(rng=rng)
        self.feed = Feed(self, size=2)
        self.neighbours = [Neighbour(self, name) for name in ("Ana", "Luis", "Marta")]
        self.datacollector = mesa.DataCollector(agent_reporters={"name": "name", "vote": "vote"})
        self.datacollector.collect(self)

    def step(self) -> None:
        self.think_together([converse(self.neighbours, self.prompts("topic"), turns="volunteer", max_turns=4)])
        self.think(self.agents, "write")
        self.think(self.agents, "decide")
        self.datacollector.collect(self)
