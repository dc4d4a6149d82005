"""Large populations, with their folder and report: ``python benchmarks/population.py [shared] [distinct] [million]``.

The first two ask a rule that stands in for an LLM, so that llmabm's own cost is all there is. The million agents
draw from a real LLM's scores. Each case is a process of its own.
"""

import multiprocessing
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import mesa
from common import SMALL, empty_cache, peak_megabytes, table

from llmabm import LLMAgent, LLMModel, Parameters
from llmabm.batch import run
from llmabm.llm import Backend, ScoreRequest, Scores


class Rule(Backend):
    def score(self, requests: Sequence[ScoreRequest]) -> list[Scores]:
        return [Scores((-0.6 - len(each.messages[-1].content) % 3 / 10, -0.9)) for each in requests]


class Voter(LLMAgent):
    vote = "park"

    async def decide(self, share: float) -> None:
        prompt = f"Last time you voted for the {self.vote}, and {share:.0%} of the town voted for the park."
        if self.model.params.distinct:
            prompt += f" You are resident {self.unique_id}, and it is week {self.model.current_step}."
        self.vote = await self.choose(f"{prompt} What should the town build?", ["park", "library"])


class Poll(LLMModel):
    class Params(Parameters):
        n: int = 100_000
        steps: int = 10
        distinct: bool = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        Voter.create_agents(self, self.params.n, persona="You live in a small town.")
        self.share = 0.5
        self.datacollector = mesa.DataCollector({"share": "share"}, {"vote": "vote"})

    def step(self) -> None:
        self.think(self.agents, "decide", self.share)
        self.share = self.agents.get("vote").count("park") / self.params.n
        self.datacollector.collect(self)


CASES: dict[str, dict[str, Any]] = {
    "shared": {"n": 100_000, "steps": 10, "llm": Rule()},
    "distinct": {"n": 100_000, "steps": 10, "llm": Rule(), "distinct": True},
    "million": {"n": 1_000_000, "steps": 3, "llm": f"hf:{SMALL}"},
}


def cost(case: str) -> list[str]:
    settings = CASES[case]
    with empty_cache() as out:
        start = time.process_time()
        calls = run(Poll, out, **settings).manifest["usage"]["calls"]
        seconds = time.process_time() - start
    size = f"{settings['n']:,} agents, {settings['steps']} steps"
    return [size, f"{calls:,}", f"{seconds:.0f}", f"{peak_megabytes() / 1000:.2f}"]


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(cost, sys.argv[1:] or CASES))
    table("Large populations", ["", "Distinct prompts", "CPU seconds", "Peak GB"], rows)
