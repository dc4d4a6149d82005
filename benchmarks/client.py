"""Calls a second from one process to a mock server, with each call booked and each reply stored on disk."""

import statistics
import time

from common import empty_cache, mock_server, table, timed

from llmabm import LLMAgent, LLMModel
from llmabm.llm import Session
from llmabm.llm.spec import from_spec

AGENTS, ROUNDS = 1000, 5


class Voter(LLMAgent):
    async def vote(self, week: int) -> str:
        return await self.choose(f"You are resident {self.unique_id}, and it is week {week}. Which?", ["O", "I"])


def rates(latency: float, concurrency: int | None, agents: int = AGENTS) -> list[str]:
    """The median round's calls a second, and this process's CPU time for a call."""
    with mock_server(latency) as spec, empty_cache() as path, Session(path) as session:
        model = LLMModel(llm=from_spec(spec, {"concurrency": concurrency}), session=session, seed=0)
        voters, start = Voter.create_agents(model, agents), time.process_time()
        seconds = statistics.median(timed(model.think, voters, "vote", week)[0] for week in range(ROUNDS))
        return [f"{agents / seconds:,.0f}", f"{1000 * (time.process_time() - start) / agents / ROUNDS:.1f}"]


if __name__ == "__main__":
    rows = [
        ["At once", "Adapts", *rates(0, None)],
        ["After 0.2 s", "Adapts", *rates(0.2, None)],
        ["After 0.2 s", "8", *rates(0.2, 8, agents=80)],
    ]
    table("The client", ["The mock answers", "Calls in flight", "Calls a second", "CPU ms a call"], rows)
