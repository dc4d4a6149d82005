"""The debate: agents on a network choose among options, round after round."""

import itertools
from collections import Counter
from statistics import fmean
from typing import Any

import mesa

from llmabm import LLMModel, MissingAnswer, networks
from llmabm.errors import unknown
from llmabm.models.debate import society
from llmabm.models.debate.agents import Debater, LLMDebater, SpinDebater, View, lead, persona_of
from llmabm.models.debate.params import DebateParameters, headcount
from llmabm.models.debate.tasks import TASKS


class Debate(LLMModel):
    """Agents hear their neighbours' last choices and choose again, beside an Ising or Potts baseline.

    Step 0 is each agent's answer alone, unless ``start`` or ``opposed`` fixes it. ``m`` is the order parameter.

    Args:
        **kwargs: What ``LLMModel`` takes, with the parameters that ``llmabm list debate`` shows.
    """

    Params = DebateParameters
    params: DebateParameters
    prompts_file = "prompts.toml"
    needed_skills = ("list",)
    changeable = ("conformity", "bias", "heterogeneity")
    analysis_module = "llmabm.models.debate.analysis"
    viewer_class = "llmabm.models.debate.viewer:DebateViewer"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.params
        self.base_network = society.base_network(self)
        self.task = task = TASKS[params.task](self, params)
        self.graph = society.drawn_network(self, self.base_network)
        self.debaters = self.recruit(len(self.graph))
        self.connect(self.graph)
        self.measures: dict[str, Any] = {}
        start = society.starting_choices(self, self.graph, task.options)

        self.think(self.debaters, "prepare")
        self.leanings = self.ask_both_ways()
        if start is None:
            self.adopt(self.think(self.debaters, "decide"))
        else:
            held = params.stubborn_on or task.options[0]
            self.adopt([View.of(held if d.stubborn else c, task) for d, c in zip(self.debaters, start, strict=True)])
        self.first_measures = self.measures
        self.datacollector = mesa.DataCollector(
            {name: lambda model, name=name: model.measures[name] for name in self.measures}, self.agent_reporters()
        )
        self.datacollector.collect(self)

    def step(self) -> None:
        """One round: all agents hear their neighbours' last choices, and switch at once."""
        if self.params.redraw:
            self.graph = society.drawn_network(self, self.base_network)
            self.connect(self.graph)
        if self.params.rewire:
            networks.rewire(self.graph, self.opinions(), self.params.rewire, self.random)
        self.adopt(self.think(self.debaters, "decide"))
        self.datacollector.collect(self)

    def recruit(self, n: int) -> list[Debater]:
        """Temperatures, models and stubbornness are each dealt at random."""
        params = self.params
        if params.stubborn_on not in (None, *self.task.options):
            raise unknown("option in stubborn_on", str(params.stubborn_on), self.task.options)
        kind = LLMDebater if params.agents == "llm" else SpinDebater
        self.places = self.random.sample(range(n), n)
        temperatures = self.own_temperatures()
        specs: list[str | None] = [*params.models] if params.models else [None]
        llms = self.random.sample(list(itertools.islice(itertools.cycle(specs), n)), n)
        debaters: list[Debater] = [kind(self, self.task, *dealt) for dealt in zip(temperatures, llms, strict=True)]
        for debater in self.random.sample(debaters, n)[: headcount(params.stubborn, n)]:
            debater.stubborn = True
        return debaters

    def own_temperatures(self) -> list[float]:
        from_coldest = self.params.temperatures(len(self.places))
        return [from_coldest[place] for place in self.places]

    def after_fork(self, changed: set[str]) -> None:
        """After a fork to another prompt or LLM, ask each agent again what it would choose alone.

        Args:
            changed: The settings that a fork has changed.
        """
        is_reworded = any(name == "llm" or name.startswith("prompts.") for name in changed)
        self.task.params = self.params
        if is_reworded:
            self.task.reword()
        for debater, temperature in zip(self.debaters, self.own_temperatures(), strict=True):
            debater.params, debater.temperature = self.params, temperature
            debater.persona = persona_of(self, self.params.stance) if is_reworded else debater.persona
        if is_reworded:
            self.think(self.debaters, "prepare")

    def ask_both_ways(self) -> dict[str, float]:
        """Split the lean toward A, alone, into what follows the letter and what follows its content."""
        if self.task.mirror is None or self.params.agents == "spin":
            return {}
        mirrored = self.think(self.debaters, "ask", self.task.mirror, "mirror")
        pairs = [
            (lead(d.alone), lead(other)) for d, other in zip(self.debaters, mirrored, strict=True) if d.alone and other
        ]
        if not pairs:
            return {}
        shown, other = map(fmean, zip(*pairs, strict=True))
        return {
            "token_bias": (shown + other) / 2,
            "content_bias": (other - shown if self.task.swapped else shown - other) / 2,
        }

    def adopt(self, views: list[Any]) -> None:
        """Everyone switches at once. Measures are taken over the agents who answered."""
        free = [view for view, debater in zip(views, self.debaters, strict=True) if not debater.stubborn]
        if free and not any(free):
            raise MissingAnswer(f"No agent gave a usable answer at step {self.current_step}.")
        for debater, view in zip(self.debaters, views, strict=True):
            debater.view = view
        picks = [pick for view in views if view for pick in view.picks]
        self.m = order_parameter(picks, self.task.options)
        self.measures = {"m": self.m, "missing": views.count(None), **self.task.measures(picks)}
        if not self.params.all_pairs or self.params.rho < 1:
            self.measures["assortativity"] = networks.assortativity(self.graph, self.opinions())
        if any("block" in self.graph.nodes[node] for node in self.graph):
            self.measures["polarisation"] = networks.polarisation(self.graph, self.opinions())

    def opinions(self) -> dict[Any, str]:
        """Each agent's choice by its node, for those who have one."""
        return {debater.node: debater.choice for debater in self.debaters if debater.choice}

    def agent_reporters(self) -> dict[str, Any]:
        """The columns of agents.csv. Some are there only under the settings that give them a meaning."""
        params = self.params
        reporters: dict[str, Any] = {name: name for name in ("choice", "peers", "peer_sum", "lean")}
        reporters |= {"alone": lambda agent: agent.alone and lead(agent.alone), "own_temperature": "temperature"}
        optional = {
            "node": (params.network not in networks.NETWORKS, "node"),
            "block": ("polarisation" in self.measures, lambda agent: self.graph.nodes[agent.node].get("block")),
            "own_llm": (params.models, "llm"),
            "is_stubborn": (params.stubborn, "stubborn"),
            "portfolio": (self.task.picks > 1, lambda agent: agent.view and agent.view.picks),
            "reason": (params.reasons, lambda agent: agent.view and agent.view.reason),
        }
        return reporters | {name: reporter for name, (wanted, reporter) in optional.items() if wanted}

    @property
    def total_steps(self) -> int:
        return self.params.rounds

    def summary(self) -> dict[str, Any]:
        missing = sum(self.datacollector.model_vars["missing"])
        first = {f"first_{name}": self.first_measures.get(name) for name in self.measures if name in self.task.reported}
        numbers = {"m": self.m, "abs_m": abs(self.m)} | self.measures | {"missing": missing}
        facts = self.task.facts | ({"first_option": self.task.options[0]} if len(self.task.options) == 2 else {})
        return numbers | first | self.leanings | facts


def order_parameter(picks: list[str], options: tuple[str, ...]) -> float:
    """With two options, the mean of +1 for the first and -1 for the second.

    With more, the leading option's share, rescaled so that an even split is 0 and unanimity 1.
    """
    counts, q = Counter(picks), len(options)
    leading = counts[options[0]] if q == 2 else max(counts.values())
    return (q * leading - len(picks)) / ((q - 1) * len(picks))
