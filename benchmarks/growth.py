"""CPU time of a feed, of leaving and joining, and of a history, at ten times the size. No LLM is asked."""

import functools
import gc
import time
from collections.abc import Callable
from typing import Any

from common import table

from llmabm import History, LLMAgent, LLMModel, networks
from llmabm.feed import Feed


class User(LLMAgent):
    async def browse(self, feed: Feed) -> None:
        feed.post(self, "Hello.")
        for post in (await feed.read(self))[:1]:
            (feed.repost if self.random.random() < 0.1 else feed.like)(self, post)


def feed(agents: int = 100, steps: int = 5, **how: Any) -> None:
    model = LLMModel(seed=0)
    User.create_agents(model, agents)
    model.connect(networks.small_world(agents, 10, 0.1, seed=0))
    posts = Feed(model, **how)
    for model.current_step in range(1, steps + 1):
        model.think(model.agents, "browse", posts)
    model.release()


def leave_and_join(agents: int) -> None:
    model = LLMModel(seed=0)
    everyone = list(LLMAgent.create_agents(model, agents))
    model.connect(networks.small_world(agents, 4, 0.1, seed=0))
    for agent in everyone:
        agent.leave()
        agent.join([model.random.choice([each for each in everyone[:2] if each is not agent])])
    model.release()


def tell(lines: int) -> None:
    history = History(turns=10, tokens=None)
    for _ in range(lines):
        history.tell("Your partner kept theirs.")


def seconds(work: Callable[..., None], times: int = 5, **size: Any) -> float:
    """The least of several tries."""
    found = []
    for _ in range(times):
        gc.collect()
        start = time.process_time()
        work(**size)
        found.append(time.process_time() - start)
    return min(found)


WAYS = [(ranking, audience) for ranking in ("time", "popularity") for audience in ("everyone", "followers")]
CASES: list[tuple[str, Callable[..., None], str, int]] = [
    (f"Feed by {ranking}, to {audience}", functools.partial(feed, ranking=ranking, audience=audience), name, size)
    for ranking, audience in WAYS
    for name, size in [("agents", 100), ("steps", 5)]
]
CASES += [("Leaving and joining", leave_and_join, "agents", 1000), ("`History.tell`", tell, "lines", 1000)]

if __name__ == "__main__":
    rows = []
    for label, work, name, size in CASES:
        few, many = (seconds(work, **{name: size * by}) for by in (1, 10))
        rows.append([label, f"{size:,} to {10 * size:,} {name}", f"{few:.3f} to {many:.3f}", f"{many / few:.1f}"])
    table("Ten times the work, in the toolkits", ["", "Size", "CPU seconds", "Ratio"], rows)
    large = [
        [*way, f"{seconds(feed, 1, agents=10_000, steps=20, ranking=way[0], audience=way[1]):.0f}"] for way in WAYS
    ]
    table("A feed of 10,000 agents for 20 steps", ["Ranking", "Audience", "CPU seconds"], large)
