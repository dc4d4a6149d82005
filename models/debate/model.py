"""The debate: agents on a network choose between O and I, round after round."""

from statistics import fmean
from typing import Any

import mesa

from llmabm import Findings, LLMModel, MissingAnswer, Results
from llmabm.models.debate.agents import Debater, LLMDebater, SpinDebater
from llmabm.models.debate.parameters import SPIN, DebateParameters


class Debate(LLMModel):
    """Agents hear their neighbours' last choices and choose again; low noise turns a small bias into consensus.

    Step 0 is each agent's answer alone, unless ``start`` fixes it. ``m`` is the mean of the choices, with O as
    +1 and I as -1, over the agents who answered.
    """

    Params = DebateParameters
    params: DebateParameters
    prompts_file = "prompts.toml"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.params
        kind = LLMDebater if params.agents == "llm" else SpinDebater
        temperatures = params.temperatures()
        self.random.shuffle(temperatures)
        self.debaters: list[Debater] = [kind(self, params, temperature) for temperature in temperatures]
        self.connect(params.graph(self.random))
        self.datacollector = mesa.DataCollector(
            model_reporters={"m": "m", "missing": "missing"},
            agent_reporters={
                **{name: name for name in ("choice", "peers", "peer_sum", "lean", "alone")},
                "own_temperature": "temperature",
            },
        )

        self.think(self.debaters, "prepare")
        if (on_o := params.starting_on_o) is None:
            self.adopt(self.think(self.debaters, "decide"))
        else:
            self.adopt(self.random.sample(["O"] * on_o + ["I"] * (params.n - on_o), params.n))

    def step(self) -> None:
        self.adopt(self.think(self.debaters, "decide"))

    def adopt(self, choices: list[Any]) -> None:
        """Everyone switches at once."""
        if not any(choices):
            raise MissingAnswer(f"No agent gave a usable answer at step {self.current_step}.")
        for debater, choice in zip(self.debaters, choices, strict=True):
            debater.choice = choice
        self.m = fmean(SPIN[choice] for choice in choices if choice)
        self.missing = choices.count(None)
        self.datacollector.collect(self)

    @property
    def total_steps(self) -> int:
        return self.params.rounds

    def summary(self) -> dict[str, Any]:
        return {"m": self.m, "abs_m": abs(self.m), "missing": sum(self.datacollector.model_vars["missing"])}

    @classmethod
    def analyse(cls, results: Results) -> Findings:
        from llmabm.models.debate.findings import findings  # SciPy and matplotlib are slow to import.

        return findings(results)
