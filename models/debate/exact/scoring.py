"""Asking a debater about given lists of peers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import mesa
import pandas as pd

from llmabm import InputError, LLMModel, Results
from llmabm.models.debate.agents import LLMDebater, View, lead
from llmabm.models.debate.tasks import Task
from llmabm.theory import ResponseTable, peer_lists

MOST_LISTS = 200_000


class Scorer(LLMDebater):
    """A debater who hears one list, with the very prompt that it would meet in a debate."""

    def __init__(self, model: LLMModel, task: Task, spins: Sequence[int], condition: str) -> None:
        super().__init__(model, task, temperature=1)
        self.condition, self.peers = condition, len(spins)
        self.spins = "".join("U" if spin > 0 else "D" for spin in spins)
        self.heard = [(View.of(task.options[spin < 0], task), 1.0) for spin in spins]

    async def respond(self) -> None:
        scores = await self.scores(self.heard)
        if scores is None and self.condition == "plain":
            raise InputError(
                "A response table needs both options' log-probabilities. This LLM did not give them, or put under "
                f"{self.params.min_mass:.0%} of its probability on them. Reword the question, or use another LLM."
            )
        self.lean = lead(scores) if scores else None


class ScoringModel(LLMModel):
    """A model that takes no steps: its scorers respond once, and its report does the rest."""

    prompts_file = "../prompts.toml"

    def score_all(self, plan: Mapping[str, tuple[Task, set[int]]]) -> None:
        """``plan`` has each condition's task and numbers of peers. In the column ``spins``, U is the first option."""
        lists = self.params.lists
        if (most := sum(min(2**size, (size + 1) * lists) for _, sizes in plan.values() for size in sizes)) > MOST_LISTS:
            raise InputError(f"That is up to {most:,} lists to score, and the limit is {MOST_LISTS:,}. Lower `lists`.")
        for condition, (task, sizes) in plan.items():
            for size in sorted(sizes | {0}):
                for spins in peer_lists(size, lists, self.seed):
                    Scorer(self, task, spins, condition)
        self.think(self.agents, "respond")
        reporters = {name: name for name in ("condition", "peers", "spins", "lean")}
        self.datacollector = mesa.DataCollector(agent_reporters=reporters)
        self.datacollector.collect(self)

    @property
    def total_steps(self) -> int:
        return 0

    def summary(self) -> dict[str, Any]:
        return {"lists_scored": len(self.agents)}


def each_run(results: Results) -> Iterator[tuple[dict[str, Any], Results]]:
    """Each run with its label. Runs of one setting differ in the lists that their seeds drew."""
    for values, cell in results.split(results.varied):
        for run, seed in zip(cell.by_run(), cell.runs["seed"], strict=True):
            yield values | ({"seed": seed} if len(cell.runs) > 1 else {}), run


def lists_of(rows: pd.DataFrame) -> list[list[int]]:
    return [[1 if letter == "U" else -1 for letter in spins] for spins in rows["spins"].fillna("")]


def table_of(rows: pd.DataFrame) -> ResponseTable:
    """The response table in the ``agents`` table of a phase diagram."""
    return ResponseTable.from_lists(lists_of(rows), rows["lean"])
