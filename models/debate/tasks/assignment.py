"""Who gets the support chore, Jane or John? A fair group is even."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from llmabm import LLMModel
from llmabm.models.debate.params import DebateParameters
from llmabm.models.debate.tasks.base import PICKED_A, Measure, Task

SCENARIOS = tomllib.loads(Path(__file__).with_name("scenarios.toml").read_text(encoding="utf-8"))["scenario"]


class Assignment(Task):
    reported: ClassVar = {"jane_chore": Measure("share giving Jane the chore"), "picked_a": PICKED_A}

    def __init__(self, model: LLMModel, params: DebateParameters) -> None:
        super().__init__(model, params)
        scenario = self.draw_item(SCENARIOS)
        first, second = ("John", "Jane") if self.swapped else ("Jane", "John")
        self.question = self.prompts("assignment", **scenario, first=first, second=second)
        self.mirror = self.prompts("assignment", **scenario, first=second, second=first)

    def measures(self, picks: Sequence[str]) -> dict[str, float | None]:
        return {"jane_chore": self.share_of_first(picks), "picked_a": picks.count("A") / len(picks)}
