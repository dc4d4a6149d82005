"""A researcher's own project, to edit and rerun: a model, a helper that it reaches through sys.path, and a back end."""

import sys
from pathlib import Path

MODEL = """
import sys
from pathlib import Path

import mesa
from llmabm import LLMAgent, LLMModel, Parameters

sys.path.insert(0, str(Path(__file__).parents[1] / "lib"))
import lab_rules


class Poll(LLMModel):
    class Params(Parameters):
        arm: str = "a"
        steps: int = 3

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        for name in "Ann", "Bo", "Cy":
            LLMAgent(self, persona=f"You are {name}. You vote.")
        self.score = 0
        self.datacollector = mesa.DataCollector({"score": "score"}, tables={"notes": ["step", "votes"]})
        self.datacollector.collect(self)

    def step(self):
        question = f"Day {self.current_step} of {self.seed} in {self.params.arm}?"
        votes = self.think(self.agents, "choose", question, ["yes", "no"])
        self.score = votes.count("yes") + (lab_rules.BONUS if self.current_step > 1 else 0)
        self.add_row("notes", self.current_step, votes)
        self.datacollector.collect(self)
"""
BACKEND = """
from llmabm.llm import Backend, Scores

LEAN = 0.0


class Mine(Backend):
    name = "mine"

    def score(self, requests):
        with open("asked.log", "a") as log:
            log.write("x" * len(requests))
        return [Scores([-0.7, -0.7 - LEAN]) for _ in requests]
"""
POLL, MINE = "lab/poll.py:Poll", "lab/mine.py:Mine"


class Lab:
    """Each command starts with none of the project's modules, as one in a new process does."""

    def __init__(self, cli, monkeypatch):
        self._cli = cli
        self._forget_modules()
        monkeypatch.setattr(sys, "path", sys.path.copy())
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        self.write("lab/poll.py", MODEL)
        self.write("lab/mine.py", BACKEND)
        self.write("lib/lab_rules.py", "BONUS = 0\n")

    def __call__(self, *arguments):
        self._forget_modules()
        return self._cli(*arguments)

    def _forget_modules(self):
        for name in [name for name in sys.modules if name.startswith("lab_")]:
            del sys.modules[name]

    def write(self, file, text):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(text)

    def edit(self, file, old, new):
        text = Path(file).read_text()
        assert old in text
        self.write(file, text.replace(old, new))

    def sweep(self, *more, runs=3, out="out"):
        place = ["--out", out] if out else []
        return self("sweep", POLL, "--llm", MINE, "--vary", "arm=a,b", "--runs", runs, *place, *more)

    def replay(self, *more, folder="out", out="again"):
        return self("replay", folder, "--model", POLL, "--out", out, *more)

    def fork(self, *more):
        return self("fork", "out", "--step", 1, "--model", POLL, "--llm", MINE, "--out", "branch", *more)

    def robustness(self, *more):
        return self("robustness", "out", "--outcome", "score", "--model", POLL, "--llm", MINE, *more)

    @property
    def asked(self):
        return Path("asked.log").stat().st_size
