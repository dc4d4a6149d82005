"""The phase diagram's report."""

from typing import Any

import numpy as np
import pandas as pd

from llmabm import Findings, LLMModel, Plot, Results
from llmabm.models.debate import analysis, plots, society
from llmabm.models.debate.exact.outcomes import Group, sampling_error, spin_twin
from llmabm.models.debate.exact.scoring import table_of
from llmabm.models.debate.params import DebateParameters, headcount
from llmabm.results import describe

METHODS = (
    "An agent's prompt depends only on a shuffled list of its peers' choices, so each list was scored once. Chances "
    "were averaged over orders after applying the temperature. On a complete graph these give the exact distribution "
    "of outcomes; on other networks, and with mixed temperatures, they drive a Monte Carlo simulation. A group is "
    "locked in when |m| ends at 0.8 or more with the sign that it had a round before."
)


class _Setting(LLMModel):
    """Draws a run's network again from its seed."""

    Params = DebateParameters


def findings(results: Results) -> Findings:
    tables, statements, figures = [], [], []
    for values, cell in results.split(results.varied):
        for run, seed in zip(cell.by_run(), cell.runs["seed"], strict=True):
            label = values | ({"seed": seed} if len(cell.runs) > 1 else {})
            diagram, statement = _diagram(cell, run.agents, int(seed))
            tables.append(pd.DataFrame([label] * len(diagram)).join(diagram) if label else diagram)
            statements.append(f"{describe(label)}: {statement}" if label else statement)
            panels = {"LLM": "abs_m", "fitted Ising model": "ising"}
            figures.append(Plot("phase", plots.phase(diagram, panels, plots.title(cell, label)), _CAPTION))
    return Findings(statements, pd.concat(tables), figures, methods=METHODS)


_CAPTION = "Consensus over temperature and bias: what the LLM does, and what spins with its lambda and gamma would do."


def _diagram(cell: Results, rows: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, str]:
    params, table = analysis.settings(cell), table_of(rows)
    group = _group(params, seed)
    conformity = params.conformity
    spin_conformity, spin_bias = spin_twin(table, conformity)
    points = []
    for temperature in cell.parameters["temperature_grid"]:
        for bias in cell.parameters["bias_grid"]:

            def outcome(table: Any, temperature: float = temperature, bias: float = bias) -> dict[str, float]:
                return group.outcome(temperature, conformity=conformity, bias=bias, table=table)

            point = {"temperature": temperature, "bias": bias} | outcome(table)
            point["se"] = np.hypot(point.pop("simulation_se"), sampling_error(table, lambda t: outcome(t)["abs_m"]))
            point["ising"] = group.outcome(temperature, conformity=spin_conformity, bias=spin_bias + bias)["abs_m"]
            points.append(point)
    diagram = pd.DataFrame(points)
    worst = max(points, key=lambda point: abs(point["abs_m"] - point["ising"]))
    how = "exact" if table.exact and group.graph is None else f"estimated, with errors up to {diagram['se'].max():.3f}"
    return diagram, (
        f"From {len(rows):,} lists of peers, the diagram is {how}. The spin twin (lambda {spin_conformity:.3f}, gamma "
        f"{spin_bias:.3f}) is furthest off at T = {worst['temperature']:g} and bias {worst['bias']:g}, where it gives "
        f"|m| = {worst['ising']:.2f} for the LLM's {worst['abs_m']:.2f}."
    )


def _group(params: DebateParameters, seed: int) -> Group:
    graph, n, spread = None, params.n or 0, [1.0]
    if not params.is_one_group:
        setting = _Setting(seed=seed, **params.model_dump(exclude={"seed"}))
        graph = society.drawn_network(setting, society.base_network(setting))
        n = len(graph)
        spread = setting.random.sample(params.temperatures(n), n)
    start = None if params.start is None else headcount(params.start, n)
    return Group(n, params.rounds, start, params.top_p, graph, spread)
