"""Decisions whose replies are stored, with every call logged to disk, against plain rule-based Mesa agents."""

from typing import Any

import networkx as nx
from common import SMALL, debate_parts, empty_cache, loaded, table, timed
from peers.plain_mesa import PlainDebate, spin_rule

from llmabm import LLMAgent, LLMModel
from llmabm.llm import Session

AGENTS, DEGREE, STEPS, TRIES = 1000, 4, 30, 5
PERSONA, OPENING, PREFILL = debate_parts([""])


class Member(LLMAgent):
    choice = "O"

    async def decide(self) -> None:
        prompt = OPENING + ", ".join([peer.choice for peer in self.neighbors])
        self.next_choice = await self.choose(prompt, ("O", "I"), prefill=PREFILL, instruct=False)

    def advance(self) -> None:
        self.choice = self.next_choice


class Group(LLMModel):
    def __init__(self, graph: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.connect(graph, [Member(self, persona=PERSONA) for _ in graph])

    def step(self) -> None:
        self.think(self.agents, "decide")
        self.agents.do("advance")


def rate(model: Any) -> float:
    return AGENTS * STEPS / timed(lambda: [model.step() for _ in range(STEPS)])[0]


if __name__ == "__main__":
    graph = nx.random_regular_graph(DEGREE, AGENTS, seed=0)
    with empty_cache() as path, Session(path) as session:
        ours, plain = (
            Group(graph, llm=loaded(SMALL), session=session, seed=0),
            PlainDebate(graph, spin_rule, shuffled=False),
        )
        rate(ours)
        calls = session.ledger.spent.calls
        theirs, warm = map(max, zip(*((rate(plain), rate(ours)) for _ in range(TRIES)), strict=True))
        assert session.ledger.spent.calls == calls
    rows = [["Plain Mesa, rule-based", f"{theirs:,.0f}", ""], ["llmabm", f"{warm:,.0f}", f"{warm / theirs:.1%}"]]
    table(f"A warm cache, {AGENTS:,} agents of degree {DEGREE}", ["", "Decisions a second", "Share"], rows)
