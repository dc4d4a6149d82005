"""Fake back ends and small conveniences that several test files share."""

import inspect
import math
import subprocess
import sys
import time
from pathlib import Path

import pytest

from llmabm import LLMAgent, LLMModel
from llmabm.llm import Backend, Scores, Text
from llmabm.models.debate import Debate

ROOT = Path(__file__).parents[2]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHARED = ROOT.parent / "shared" / "data"
INPUTS = ROOT / "tests" / "fixtures" / "inputs"
EXAMPLE = f"{ROOT / 'examples' / 'referendum.py'}:Referendum"
COMMAND = [sys.executable, "-m", "llmabm"]
OUTPUTS = ("model.csv", "agents.csv", "results.csv", "summary.json", "report.html")


class Fake(Backend):
    """Scores and writes with the given functions, and remembers each batch."""

    def __init__(self, score=None, write=None, name="fake", fixed=False):
        self.name, self.fixed, self.batches = name, fixed, []
        self._score = score or (lambda request: [-math.log(len(request.options))] * len(request.options))
        self._write = write or (lambda request: f"text {request.seed}")

    @property
    def requests(self):
        return [request for batch in self.batches for request in batch]

    def score(self, requests):
        self.batches.append(list(requests))
        return [Scores(tuple(self._score(request)), prompt_tokens=10) for request in requests]

    def generate(self, requests):
        self.batches.append(list(requests))
        return [reply if isinstance(reply, Text) else Text(reply) for reply in map(self._write, requests)]


def debate_scores(request):
    """Log-odds of O: 0.7 alone; with peers, 0.2 for each of them and 0.3 more for the first one listed."""
    heard = [
        1 if choice == "O" else -1 for choice in request.messages[-1].content.partition("chose: ")[2] if choice in "OI"
    ]
    lean = 0.2 * sum(heard) + 0.3 * heard[0] if heard else 0.7
    return [-math.log1p(math.exp(-lean)), -math.log1p(math.exp(lean))]


class Asker(LLMAgent):
    async def do(self, action):
        result = action(self)
        return await result if inspect.isawaitable(result) else result


def ask(llm, action, n=1, persona="", **kwargs):
    """What ``action(agent)`` gives for each of ``n`` agents who think together."""
    model = LLMModel(llm=llm, **{"seed": 0} | kwargs)
    return model.think([Asker(model, persona=persona) for _ in range(n)], "do", action)


def choose(agent):
    return agent.choose("Which?", ["a", "b"])


def say(agent):
    return agent.say("Hello")


def llmabm(*arguments, **kwargs):
    """Run the command in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=400, **kwargs)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return found


def shared(name):
    """Other people's data, which is not part of the repository."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in a folder shared/data beside the checkout")
    return SHARED / name


def finished(**kwargs):
    model = Debate(**kwargs)
    model.run_model()
    return model


def agent_rows(model):
    return model.datacollector.get_agent_vars_dataframe().reset_index()


def outputs(folder, names=OUTPUTS):
    found = {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}
    assert "model.csv" in found
    return found
