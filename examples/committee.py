"""Committees vote, talk, and vote again. Run it with: llmabm run examples/committee.py:Committees"""

from statistics import fmean
from typing import Literal

import mesa

from llmabm import History, LLMAgent, LLMModel
from llmabm.cognition import converse

QUESTION = "The town council must decide whether to close the high street to cars."
MEMBERS = {"Ada": "You cycle to work.", "Bo": "You own a shop, and your customers drive.", "Cy": "You are a nurse."}
Turns = Literal["round_robin", "random", "volunteer"]


class Member(LLMAgent):
    def __init__(self, model: LLMModel, name: str) -> None:
        super().__init__(model, persona=f"You are {name}, a town councillor. {MEMBERS[name]}")
        self.name, self.history, self.vote = name, History(), ""

    async def cast(self) -> None:
        """The ballot is private, so a member recalls the talk and not its own last vote."""
        self.vote = await self.choose(f"{QUESTION} Your vote?", ["close", "keep open"], balance=True, private=True)


class Committees(LLMModel):
    default_llm = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

    def __init__(self, n: int = 2, turns: Turns = "round_robin", steps: int = 1, rng: int | None = None) -> None:
        super().__init__(rng=rng)
        self.rooms = [[Member(self, name) for name in MEMBERS] for _ in range(n)]
        closing = {"closing": lambda model: fmean(member.vote == "close" for member in model.agents)}
        self.datacollector = mesa.DataCollector(closing, {"name": "name", "vote": "vote"})
        self.ballot()

    def step(self) -> None:
        self.think_together(converse(room, QUESTION, turns=self.params.turns, max_turns=5) for room in self.rooms)
        self.ballot()

    def ballot(self) -> None:
        self.think(self.agents, "cast")
        self.datacollector.collect(self)
