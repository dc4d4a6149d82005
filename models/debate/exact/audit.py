"""One page on how an LLM behaves in a group."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from llmabm import Parameters
from llmabm.models.debate.exact.scoring import ScoringModel
from llmabm.models.debate.params import MOST_ROUNDS, DebateParameters
from llmabm.models.debate.tasks import Symbols

FEW_PEERS = 4
STANCES = ("agreeable", "contrarian")
WORDINGS = ("order_swapped", "letters_ab", "letters_xy", "paraphrase_1", "paraphrase_2")
_OPTIONS = {"letters_ab": ("A", "B"), "letters_xy": ("X", "Y")}


class Audit(ScoringModel):
    """An LLM's bias, conformity and lock-in temperature, and which intervention helps most."""

    analysis_module = "llmabm.models.debate.exact.audit_analysis"

    class Params(Parameters):
        n: int = Field(default=11, ge=6, le=100, description="The size of the group for which lock-in is predicted.")
        sizes: list[int] = Field(default=[3, 5, 21], description="Other group sizes to measure, from 2 to 101.")
        rounds: int = Field(default=8, ge=1, le=MOST_ROUNDS, description="The rounds after which lock-in is judged.")
        lists: int = Field(
            default=8,
            ge=6,
            le=1000,
            description="The most orders of the peers that are scored for each split of their choices.",
        )

        @field_validator("sizes", mode="before")
        @classmethod
        def _listed_sizes(cls, value: object) -> object:
            """They may be one number, or text such as 3,5."""
            if isinstance(value, str):
                return [part.strip() for part in value.strip("[] ").split(",")]
            return [value] if isinstance(value, int) else value

        @field_validator("sizes")
        @classmethod
        def _possible_sizes(cls, sizes: list[int]) -> list[int]:
            if wrong := [size for size in sizes if not 2 <= size <= 101]:
                raise ValueError(f"a group has 2 to 101 agents, not {wrong[0]}")
            return sizes

        @model_validator(mode="after")
        def _all_temperatures(self) -> Self:
            if (self.temperature, self.top_p) != (1, 1):
                raise ValueError("An audit covers every temperature and tries top-p itself, so set neither")
            return self

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.params
        plan = {"plain": {params.n - 1, FEW_PEERS, *(size - 1 for size in params.sizes)}}
        plan |= {stance: {params.n - 1} for stance in STANCES} | {wording: {FEW_PEERS} for wording in WORDINGS}
        self.score_all({condition: (self.task_for(condition), sizes) for condition, sizes in plan.items()})

    def task_for(self, condition: str) -> Symbols:
        task = Symbols(self, DebateParameters.checked({"stance": condition} if condition in STANCES else {}))
        if condition in WORDINGS:
            task.question, task.options = self.prompts(condition), _OPTIONS.get(condition, task.options)
        return task
