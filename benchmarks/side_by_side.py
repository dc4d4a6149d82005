"""Many small runs, side by side and one at a time.

``python benchmarks/side_by_side.py [server] [speakers] [histories]`` runs a part. Times include the report.
"""

import sys
from typing import Any

import mesa
from common import MEDIUM, SMALL, empty_cache, loaded, mock_server, table, timed

from llmabm import History, LLMAgent, LLMModel, Parameters
from llmabm.batch import sweep

SAMPLE = 4


class Resident(LLMAgent):
    answer = ""
    history: History | None

    async def speak(self) -> None:
        age = self.random.randint(20, 83)
        prompt = f"Tell the town meeting, in a long speech, what you think of the new library. You are {age}."
        self.answer = await self.say(prompt, max_tokens=64, allow_cut=True)

    async def vote(self) -> None:
        prompt = f"The town has {self.random.randrange(10**9)} coins. Choose one of two symbols, O or I."
        self.answer = await self.choose(prompt, ["O", "I"], min_mass=0)


class Meeting(LLMModel):
    class Params(Parameters):
        n: int = 2
        steps: int = 1
        does: str = "speak"
        remembers: bool = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for resident in [Resident(self, persona="You live in a small town.") for _ in range(self.params.n)]:
            resident.history = History() if self.params.remembers else None
        self.datacollector = mesa.DataCollector({}, {"answer": "answer"})

    def step(self) -> None:
        self.think(self.agents, self.params.does)
        self.datacollector.collect(self)


def swept(**settings: Any) -> tuple[float, dict[str, Any]]:
    """Seconds, and what the manifest says of the LLM."""
    with empty_cache() as out:
        seconds, folder = timed(sweep, Meeting, out, **settings)
        return seconds, folder.manifest["models"][0]


def server() -> None:
    with mock_server(latency=1) as llm:
        together, singly = (swept(llm=llm, does="vote", steps=10, runs=48, runs_at_once=n)[0] for n in (None, 1))
    header = ["Side by side", "One at a time", "Ratio"]
    title = "Seconds for 48 runs of two agents and ten steps, at a second a call"
    table(title, header, [[f"{together:.0f}", f"{singly:.0f}", f"{singly / together:.1f}"]])


def speakers() -> None:
    cases: dict[str, tuple[dict[str, Any], float]] = {
        "One run of 64 speakers": ({"n": 64}, 1),
        "32 runs of two, side by side": ({"runs": 32}, 1),
        f"32 runs of two, one at a time ({SAMPLE} sampled)": ({"runs": SAMPLE, "runs_at_once": 1}, 32 / SAMPLE),
    }
    found = [swept(llm=loaded(MEDIUM), temperature=0.7, **settings) for settings, _ in cases.values()]
    rows = [
        [
            name,
            f"{scale * seconds:.0f}",
            f"{scale * used['completion_tokens']:,.0f}",
            f"{scale * seconds / found[0][0]:.2f}",
        ]
        for (name, (_, scale)), (seconds, used) in zip(cases.items(), found, strict=True)
    ]
    table(f"Speakers, {MEDIUM}", ["", "Seconds", "Tokens written", "Ratio"], rows)


def histories() -> None:
    """The prefix cache is made small, so that it holds the histories of a few runs and not of all."""
    rows = []
    for name, at_once in ("One at a time", 1), ("As llmabm chooses", None), ("All eight at once", 8):
        llm = loaded(SMALL, prefix_cache_mb=70)
        seconds, used = swept(llm=llm, n=1, does="vote", remembers=True, steps=8, runs=8, runs_at_once=at_once)
        rows.append([name, f"{seconds:.0f}", f"{used['computed_tokens']:,}"])
    table(f"Eight runs whose agents keep histories, {SMALL}", ["", "Seconds", "Tokens computed"], rows)


if __name__ == "__main__":
    with mock_server(latency=0) as spec:
        swept(llm=spec, does="vote", runs=2)  # Everything is imported before a clock starts.
    parts = {part.__name__: part for part in (speakers, histories, server)}
    for name in sys.argv[1:] or parts:
        parts[name]()
