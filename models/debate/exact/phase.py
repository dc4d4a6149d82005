"""The exact phase diagram of an LLM."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from llmabm import InputError
from llmabm.models.debate import society
from llmabm.models.debate.exact.scoring import ScoringModel
from llmabm.models.debate.params import DebateParameters
from llmabm.models.debate.tasks import Symbols

_REFUSED = {
    **dict.fromkeys(["memory", "confidence", "reasons"], "puts more than the peers' choices in a prompt"),
    **dict.fromkeys(["models", "stubborn", "opposed"], "makes agents differ in more than their temperature"),
    **dict.fromkeys(["redraw", "rewire"], "changes the network during a run"),
    "agents": "has no LLM to score",
    "temperature": "is an axis here: set temperature_grid",
    "bias": "is an axis here: set bias_grid",
}


class PhaseParameters(DebateParameters):
    lists: int = Field(
        default=252, ge=2, description="The most orders of the peers that are scored for each split of their choices."
    )
    temperature_grid: list[Annotated[float, Field(ge=0)]] = Field(
        default=[step / 10 for step in range(1, 17)], min_length=1, description="The diagram's temperatures."
    )
    bias_grid: list[float] = Field(
        default=[step / 4 for step in range(-4, 5)], min_length=1, description="The diagram's biases."
    )

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        changed = self.model_dump(exclude_defaults=True)
        for name, reason in _REFUSED.items():
            if name in changed:
                raise ValueError(f"A phase diagram cannot describe this debate: {name} {reason}")
        if not self.two_symbols:
            raise ValueError("A phase diagram needs one fixed question with two options")
        if self.start == "united":
            raise ValueError("A phase diagram has one start. Set start to 0 or 1")
        if self.rounds < 1 or self.n == 1:
            raise ValueError("A phase diagram needs two or more agents, and one or more rounds")
        return self


class PhaseDiagram(ScoringModel):
    """The debate's outcome at every temperature and bias, from scoring each list of peers' choices once."""

    Params = PhaseParameters
    params: PhaseParameters
    analysis_module = "llmabm.models.debate.exact.phase_analysis"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params, task = self.params, Symbols(self, self.params)
        if params.is_one_group:
            sizes = {(params.n or 0) - 1}
        else:
            graph = society.drawn_network(self, society.base_network(self))
            if any(weight != 1 for *_, weight in graph.edges(data="weight", default=1)):
                raise InputError("A phase diagram cannot describe this debate: weights are part of a prompt.")
            sizes = {len(heard) for heard in graph.to_directed(as_view=True).pred.values()}
        self.score_all({"plain": (task, sizes)})
