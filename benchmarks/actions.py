"""How many actions are valid at the first try, and how many batches 100 agents' actions take.

python benchmarks/actions.py [SPEC [DTYPE]]
"""

import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import networkx as nx
from pydantic import Field

from llmabm import LLMAgent, LLMModel, OneOf, Refusal, or_missing
from llmabm.llm import Session, from_spec, records
from llmabm.llm.source import Call

AGENTS, STEPS = 100, 2
MOODS = [
    "Your neighbours are short of money, and you are generous.",
    "You are restless, and want to see somewhere new.",
    "You have a spare thing that you would like to sell.",
    "You have news, and want to tell a neighbour.",
    "You are tired.",
]


class Villager(LLMAgent):
    def __init__(self, model: LLMModel) -> None:
        super().__init__(model, persona="You live in a village.")
        self.coins = self.random.randint(1, 9)

    async def live(self) -> None:
        actions: list[Callable[..., None]] = [self.give, self.walk, self.advertise, self.write, self.rest]
        await or_missing(self.act(f"{self.random.choice(MOODS)} You have {self.coins} coins.", actions))

    def give(
        self,
        neighbour: Annotated["Villager", OneOf(lambda self: self.neighbors)],
        coins: Annotated[int, Field(ge=1, le=9)],
    ) -> None:
        """Give coins to a neighbour."""
        if coins > self.coins:
            raise Refusal(f"You have only {self.coins} coins.")
        self.coins -= coins

    def walk(self, direction: Literal["north", "south", "east", "west"]) -> None:
        """Walk to the next village."""

    def advertise(self, item: Annotated[str, Field(min_length=1)], price: Annotated[float, Field(gt=0)]) -> None:
        """Offer something for sale."""

    def write(self, neighbour: Annotated["Villager", OneOf(lambda self: self.neighbors)], message: str) -> None:
        """Send a neighbour a note of one sentence."""

    def rest(self) -> None:
        """Do nothing."""


class CountingSession(Session):
    batches = 0

    def answer(self, questions: Sequence[Call]) -> None:
        self.batches += 1
        super().answer(questions)


def main(spec: str = "hf:ibm-granite/granite-3.3-2b-instruct", dtype: str = "int8") -> None:
    session = CountingSession()
    model = LLMModel(llm=from_spec(spec, {"dtype": dtype}), session=session, seed=0)
    Villager.create_agents(model, AGENTS)
    model.connect(nx.cycle_graph(AGENTS))
    for model.current_step in range(1, STEPS + 1):
        session.batches = 0
        model.think(model.agents, "live")
        print(f"step {model.current_step}: {AGENTS} agents acted in {session.batches} batches", flush=True)
    actions = model.table("actions")
    first = actions[actions["attempt"] == 1]
    unread = {(call["step"], call["agent"]) for call in records.calls(session.store) if call["outcome"] == "invalid"}
    first = first.assign(well_formed=[key not in unread for key in zip(first["step"], first["agent"], strict=True)])
    first = first.assign(valid=first["well_formed"] & (first["outcome"] == "done"))
    print(first.groupby("action").agg(n=("valid", "size"), well_formed=("well_formed", "sum"), valid=("valid", "sum")))
    print(f"valid at the first try: {first['valid'].sum()} of {len(first)}")
    print(f"done in the end: {sum(actions['outcome'] == 'done')}")
    print(*first[first["action"].isin(["advertise", "write"])]["arguments"].head(10), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
