"""A story is retold five times, each time from the last retelling. Run: llmabm run examples/telephone.py:Telephone"""

from pathlib import Path
from statistics import fmean
from typing import Any

import mesa
import pandas as pd

from llmabm import Findings, LLMAgent, LLMModel, Parameters, Results, cognition
from llmabm.cognition.wording import tidy
from llmabm.tables import read_table

STORIES = Path(__file__).with_name("telephone.csv")
"""Ours are model-written. Any table with a column `read` will do."""
PEOPLE = pd.DataFrame(
    {
        "words": [73, 50, 36, 29, 25],
        "kept": [0.49, 0.34, 0.21, 0.17, 0.12],
        "added": [0.49, 0.60, 0.53, 0.44, 0.40],
    },
    index=pd.RangeIndex(1, 6, name="step"),
)
"""Means of 370 retellings of ten stories by people, from Kreiss et al. (elisakreiss/iterated_narration)."""


def read_stories(path: Path) -> list[str]:
    """In a table of people's chains, only the first of each chain read the story itself."""
    table = read_table(path, ["read"])
    return list((table[table["generation"] == "1"] if "generation" in table else table)["read"].unique())


class Chain(LLMAgent):
    """Each retelling is a new call that sees the last one alone, as a new teller would."""

    def __init__(self, model: LLMModel, story: str) -> None:
        super().__init__(model)
        self.mind = cognition.Mind(self, checker=model.params.checker)
        self.story = self.text = story
        self.kept, self.added, self.is_true = 1.0, 0, True

    async def retell(self) -> None:
        prompt = f"{self.text}\n\nTell this story to a friend who has not read it, in one paragraph."
        self.text = tidy(await self.say(prompt, max_tokens=250, stop="\n\n", allow_cut=True))
        found = await self.mind.compare(self.story, self.text)
        self.kept = len(found.kept) / max(1, len(found.kept) + len(found.dropped))
        self.added, self.is_true = len(found.added), found.says_no_more


class Telephone(LLMModel):
    default_llm = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

    class Params(Parameters):
        stories: str | None = None
        n: int = 10
        steps: int = 5
        temperature: float = 0.7
        checker: str | None = cognition.DEFAULT_CHECKER

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        stories = self.load(self.params.stories, read_stories) if self.params.stories else read_stories(STORIES)
        self.chains = [Chain(self, stories[number % len(stories)]) for number in range(self.params.n)]
        means = {
            "words": lambda model: fmean(len(chain.text.split()) for chain in model.chains),
            "kept": lambda model: fmean(chain.kept for chain in model.chains),
            "added": lambda model: fmean(chain.added for chain in model.chains),
            "true": lambda model: fmean(chain.is_true for chain in model.chains),
        }
        self.datacollector = mesa.DataCollector(means, {name: name for name in ("text", "kept", "added", "is_true")})
        self.datacollector.collect(self)

    def step(self) -> None:
        self.think(self.chains, "retell")
        self.datacollector.collect(self)

    @classmethod
    def analyse(cls, results: Results) -> Findings:
        ours = results.model.groupby([*results.varied, "step"])[["words", "kept", "added", "true"]].mean()
        table = ours.join(PEOPLE.add_prefix("people's "), how="inner").round(2).reset_index()
        meaning = (
            "`kept` is the share of the story's names and numbers that a retelling has, and `added` counts those that "
            "it brings in. `true` is the share of retellings that follow from the story, as the checker judges."
        )
        return Findings(
            [meaning, "The people are those of Kreiss et al., who retold their stories from memory."], table
        )
