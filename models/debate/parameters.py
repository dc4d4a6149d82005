"""The debate's parameters, and the set-up that follows from them."""

import math
import random
from typing import Literal, Self

import networkx as nx
import numpy as np
from pydantic import Field, model_validator

from llmabm import Parameters

SPIN = {"O": 1, "I": -1}
MOST_TIES = 5_000_000


class DebateParameters(Parameters):
    n: int = Field(default=11, ge=1, le=100_000, description="number of agents")
    rounds: int = Field(default=8, ge=0, description="synchronous updates after the first answer")
    conformity: float = Field(default=1.0, description="weight of the peers; 1 is the LLM as it is, lambda for spins")
    bias: float = Field(default=0.0, description="added to the log-odds of O; gamma for spins")
    heterogeneity: float = Field(default=0.0, ge=0, le=1, description="temperatures spread from T(1-h) to T(1+h)")
    rho: float = Field(default=1.0, ge=0, le=1, description="chance that two agents hear each other")
    network: Literal["complete", "random"] = Field(
        default="complete", description="everyone may hear everyone; rho below 1 makes it a random graph"
    )
    task: Literal["oi"] = Field(default="oi", description="the question: O (+1) or I (-1)")
    start: float | None = Field(default=None, ge=0, le=1, description="share that begins on O; else each answers alone")
    agents: Literal["llm", "spin"] = Field(default="llm", description="LLM agents, or their rule-based twin")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.rho * self.n * (self.n - 1) / 2 > MOST_TIES:
            raise ValueError(f"n={self.n} at rho={self.rho:g} makes over {MOST_TIES:,} ties. Lower one of them")
        return self

    @property
    def starting_on_o(self) -> int | None:
        return None if self.start is None else math.floor(self.start * self.n + 0.5)

    def temperatures(self) -> list[float]:
        spread = np.linspace(-1, 1, self.n) if self.n > 1 else np.zeros(1)
        return [float(self.temperature * (1 + self.heterogeneity * offset)) for offset in spread]

    def graph(self, stream: random.Random) -> "nx.Graph[int]":
        graph: nx.Graph[int] = nx.fast_gnp_random_graph(self.n, self.rho, seed=stream.getrandbits(32))
        return graph
