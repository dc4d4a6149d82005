"""The phase diagram's report."""

import numpy as np
import pandas as pd

from llmabm import Findings, Results
from llmabm.analysis import by_setting
from llmabm.models.debate import Debate, plots
from llmabm.models.debate.exact.scoring import each_run, table_of
from llmabm.models.debate.params import PROMPTED, DebateParameters, headcount
from llmabm.models.debate.twin import settings
from llmabm.theory import Group

METHODS = (
    "An agent's prompt depends only on a shuffled list of its peers' choices, so each list was scored once. Chances "
    "were averaged over orders after applying the temperature. On a complete graph these give the exact distribution "
    "of outcomes; on other networks, and with mixed temperatures, they drive a Monte Carlo simulation. A group is "
    "locked in when 90% or more end on the option that led a round before."
)


def analyse(results: Results) -> Findings:
    return by_setting(each_run(results), _diagram)


def _diagram(run: Results) -> Findings:
    params, table = settings(run), table_of(run.agents)
    group = _group(params, int(run.runs["seed"].iloc[0]))
    spin_conformity, spin_bias = table.spin_twin(params.conformity)

    def point(temperature: float, bias: float) -> dict[str, float]:
        agent = {"conformity": params.conformity, "bias": bias}
        found = group.outcome(temperature, table=table, **agent)
        sampling = table.sampling_error(lambda copy: group.outcome(temperature, table=copy, **agent)["abs_m"])
        se = np.hypot(found.pop("simulation_se"), sampling)
        ising = group.outcome(temperature, conformity=spin_conformity, bias=spin_bias + bias)["abs_m"]
        return {"temperature": temperature, "bias": bias, **found, "se": se, "ising": ising}

    points = [point(t, bias) for t in run.parameters["temperature_grid"] for bias in run.parameters["bias_grid"]]
    diagram = pd.DataFrame(points)
    worst = max(points, key=lambda point: abs(point["abs_m"] - point["ising"]))
    how = "exact" if table.exact and group.graph is None else f"estimated, with errors up to {diagram['se'].max():.3f}"
    statement = (
        f"From {len(run.agents):,} lists of peers, the diagram is {how}. In the table, abs_m is consensus, from 0 "
        "(an even split) to 1 (all agree), and ising is that of a rule-based baseline with conformity "
        f"{spin_conformity:.3f} and bias {spin_bias:.3f}. The baseline is furthest off at temperature "
        f"{worst['temperature']:g} and bias {worst['bias']:g}, where its consensus is {worst['ising']:.2f} and the "
        f"LLM's is {worst['abs_m']:.2f}."
    )
    return Findings([statement], diagram, [plots.phase(run, diagram)], methods=METHODS)


def _group(params: DebateParameters, seed: int) -> Group:
    graph, n, spread = None, params.n or 0, [1.0]
    if not params.is_one_group:  # A debate with this seed draws the same network as the run did.
        debate = Debate(seed=seed, agents="spin", **params.model_dump(exclude={*PROMPTED, "seed", "agents"}))
        debate.release()
        graph, n, spread = debate.graph, len(debate.graph), debate.own_temperatures()
    start = headcount(params.start, n) if isinstance(params.start, float) else None
    return Group(n, params.rounds, start, params.top_p, graph, spread)
