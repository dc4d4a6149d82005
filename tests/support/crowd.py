"""A user's model whose runs are small, of unequal length, and draw from every kind of generator."""

from pathlib import Path

from helpers import outputs

from llmabm.batch import open_run

SOURCE = """
import hashlib, itertools, os, random, types
import mesa, numpy as np
from llmabm import LLMAgent, LLMModel, Parameters
from llmabm.llm import Backend, Scores, Text

def number(request):
    return hashlib.sha256(repr(request).encode()).digest()[0] / 256

class Steady(Backend):
    def score(self, requests):
        return [Scores((-0.3 - number(each), -1.0)) for each in requests]

    def generate(self, requests):
        return [Text(f"words {number(each)}") for each in requests]

# top

class Member(LLMAgent):
    vote = said = None

    async def greet(self):
        self.said = await self.say(f"Greet {self.model.params.x}, {random.random()}.")

    async def decide(self):
        noise = np.random.normal()
        self.vote = await self.choose(f"{self.said} {noise} {self.model.extra}. Which?", ["a", "b"])
        self.luck = random.gauss(0, 1) + np.random.normal()

class Crowd(LLMModel):
    default_llm = Steady()
    extra = 0
    # class

    class Params(Parameters):
        x: int = 0
        steps: int = 3

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        np.random.seed(self.seed % 1000 + self.params.x)
        # init
        Member.create_agents(self, 2)
        self.think(self.agents, "greet")
        self.datacollector = mesa.DataCollector({"extra": "extra"}, {"vote": "vote", "luck": "luck"})

    def step(self):
        self.think(self.agents, "decide")
        # step
        self.running = self.current_step < 1 + (self.seed + self.params.x) % 3
        self.datacollector.collect(self)
"""


def crowd(**parts):
    """Writes the model, with code in place of its comments, and gives its name."""
    source = SOURCE
    for comment, code in parts.items():
        source = source.replace(f"# {comment.rstrip('_')}\n", f"{code}\n")
    Path("crowd.py").write_text(source)
    return "crowd.py:Crowd"


def everything(folder):
    """Its tables, summary and report as bytes, and its log."""
    return outputs(Path(folder)), list(open_run(folder).iter_calls())
