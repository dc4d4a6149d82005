"""What the report says about a debate or a sweep of debates."""

import math
from statistics import fmean
from typing import Any

import pandas as pd

from llmabm import Findings, LLMModel, Plot, Results, theory
from llmabm.models.debate import analysis, plots
from llmabm.models.debate.analysis import CIRCUMSTANCES, Twin, in_words
from llmabm.models.debate.task_findings import task_findings
from llmabm.models.debate.tasks import TASKS, Symbols
from llmabm.results import describe

MOST_CURVES = 6
MOST_KINDS_DESCRIBED = 6
METHODS = (
    "Agents chose among fixed options in synchronous rounds, each seeing its neighbours' last choices in a random "
    "order, after Okawa (2026, arXiv:2608.02827). With two options, m is the mean of +1 for the first and -1 for the "
    "second; with more, it is the leading option's share, rescaled from 0 to 1. Consensus is the final |m|. The "
    "baseline is a rule-based Ising or Potts agent, which scores an option as 2 lambda times the peers on it, plus "
    "gamma for the first, and draws at temperature T."
)


def findings(results: Results, debate: type[LLMModel]) -> Findings:
    if any(TASKS[part.parameters["task"]] is not Symbols for _, part in results.split(["task"])):
        return task_findings(results, plots.title(results, {}))
    kinds = [
        (values, part, analysis.twin_of(part, debate))
        for values, part in results.split(set(results.varied) - CIRCUMSTANCES)
    ]
    twins = {run: twin for _, part, twin in kinds for run in part.runs["run"]}
    cells = [(values, cell, twins[cell.runs["run"].iloc[0]]) for values, cell in results.split(results.varied)]
    table = pd.DataFrame([values | analysis.cell_row(cell, twin) for values, cell, twin in cells])

    statements, fits = [], []
    for values, part, twin in kinds:
        numbers = _numbers(part, twin)
        fits.append(values | numbers)
        statements += [f"{describe(values)}: {line}" if values else line for line in _statements(part, twin, numbers)]
    if len(kinds) > MOST_KINDS_DESCRIBED:
        statements = [f"summary.json has the fitted lambda and gamma for each of {len(kinds)} settings."]
    if flips := analysis.flipping(results):
        statements.append(f"In {flips} of the runs the majority changes sides every round. That is not consensus.")

    figures = _consensus_plots(results, table, twins)
    shown = [(describe(values), cell, twin) for values, cell, twin in cells]
    shown = shown if len(shown) <= 3 else [shown[0], shown[-1]]
    figures.append(Plot("dynamics", plots.dynamics(shown, plots.title(results, {})), _DYNAMICS))
    for values, part, twin in kinds[:MOST_KINDS_DESCRIBED]:
        if twin.fit:
            figures.append(Plot("response", plots.response(part, twin, plots.title(part, values)), _RESPONSE))
    return Findings(statements, table, figures, {"fits": fits}, METHODS)


def _consensus_plots(results: Results, table: pd.DataFrame, twins: dict[int, Twin]) -> list[Plot]:
    """Consensus against temperature, or else against the first number that varies."""
    numeric = [name for name in results.varied if name != "start" and results.runs[name].dtype.kind in "if"]
    if not numeric:
        return []
    if set(results.varied) == {"temperature", "bias"}:
        panels = {plots.who(results): "abs_m", "Ising prediction": "ising"}
        return [Plot("phase", plots.phase(table, panels, plots.title(results, {})), _PHASE)]
    axis = "temperature" if "temperature" in numeric else numeric[0]
    others = [name for name in results.varied if name != axis]
    groups = [cells for _, cells in table.groupby(others, sort=False, dropna=False)] if others else [table]
    curves = []
    for (values, part), cells in zip(results.split(others), groups, strict=True):
        baselines = cells = cells.sort_values(axis)
        twin = twins[part.runs["run"].iloc[0]]
        params = analysis.settings(part)
        if (
            axis == "temperature"
            and not others
            and twin.alone is not None
            and analysis.is_exact(params)
            and (params.n or 0) <= 50
        ):
            baselines = analysis.smooth_baselines(part, twin)
        curves.append((", ".join(filter(None, [plots.who(part), describe(values)])), cells, baselines))
    pages = [curves[first : first + MOST_CURVES] for first in range(0, len(curves), MOST_CURVES)]
    return [Plot("consensus", plots.consensus(page, axis, plots.title(results, {})), _CONSENSUS) for page in pages]


_CONSENSUS = (
    "Points are means over runs, with standard errors. The solid line is what Ising spins with the same lambda and "
    "gamma would do. The dashed line is the consensus that bias and chance give with no interaction."
)
_PHASE = "Consensus over temperature and bias, beside what spins with the same lambda and gamma would do."
_DYNAMICS = "Each line is one run. A band holds 90% of the spin twin's runs."
_RESPONSE = "The Ising twin is the line. Where the points leave it, the theory describes these agents less well."


def _numbers(results: Results, twin: Twin) -> dict[str, Any]:
    numbers: dict[str, Any] = {"lambda": None, "gamma": None, "fitted_to": twin.fitted_to, "alone": twin.alone}
    if fit := twin.fit:
        numbers |= {
            "lambda": fit.conformity,
            "lambda_ci": fit.conformity_ci,
            "gamma": fit.bias,
            "gamma_ci": fit.bias_ci,
        }
        numbers["decisions"] = fit.n
    if twin.spin and analysis.two_options(analysis.settings(results)) and len(heard := analysis.decisions(results)):
        peers, network = float(heard["peers"].mean()), analysis.settings(results).network
        if not isinstance(network, str):  # A tie of weight 2 pulls as two peers do.
            peers *= fmean(weight for u, v, weight in network.edges if u != v and weight)
        numbers["critical_temperature"] = theory.critical_temperature(conformity=twin.spin[0], peers=peers)
    if "temperature" in results.varied and results.runs["temperature"].nunique() > 1:
        values = results.runs["temperature"]
        numbers["temperature_gap"] = analysis.gap(results, "temperature", values.min(), values.max(), "abs_m")
    if "start" in results.varied and (values := results.runs["start"].dropna()).nunique() > 1:
        numbers["start_gap"] = analysis.gap(results, "start", values.max(), values.min(), "m")
    return numbers


def _statements(results: Results, twin: Twin, numbers: dict[str, Any]) -> list[str]:
    lines = []
    if analysis.settings(results).agents == "spin":
        lines.append("These agents are rule-based spins. No LLM was asked.")
    if gap := numbers.get("temperature_gap"):
        cold, hot = gap["between"]
        lines.append(f"Mean |m| at T = {cold:g} minus that at T = {hot:g} is {in_words(gap)}.")
    if gap := numbers.get("start_gap"):
        high, low = gap["between"]
        lines.append(
            f"Final m of groups started {high:.0%} on the first option minus that of groups started {low:.0%} on it "
            f"is {in_words(gap)}. With no interaction it would be 0."
        )
    if fit := twin.fit:
        is_perfect = math.isnan(fit.conformity_ci[0])
        low, high = [round(fit.conformity, 9)] * 2 if is_perfect else fit.conformity_ci
        pull = (
            "follow their peers"
            if low > 0
            else "oppose their peers"
            if high < 0
            else "show no clear pull of their peers"
        )
        lines.append(
            f"Fitted to the {twin.fitted_to} of {fit.n:,} decisions, lambda is "
            f"{_interval(fit.conformity, fit.conformity_ci, 3)} and gamma is {_interval(fit.bias, fit.bias_ci, 3)}: "
            f"the agents {pull}."
        )
        met = analysis.decisions(results)
        if (sums := met["peer_sum"].nunique()) <= met["peers"].max() / 2:
            lines.append(f"These runs met only {sums} different sums of peers, and the fit speaks for those alone.")
    else:
        lines.append("Lambda and gamma are not identifiable: the peers' sums or the choices vary too little.")
    if twin.alone and (options := analysis.two_options(analysis.settings(results))):
        side, chance = options[twin.alone < 0], float(theory.chance_up(abs(twin.alone), 1))
        lines.append(
            f"Alone, an agent picks {side} with probability {chance:.2f} at T = 1. That lean is the source of "
            "the independent baseline, and can give a high |m| with no interaction at all."
        )
    if numbers.get("critical_temperature"):
        lines.append(f"Mean-field theory puts the onset of order at T = {numbers['critical_temperature']:.2f}.")
    return lines


def _interval(value: float, interval: tuple[float, float], digits: int = 2) -> str:
    if math.isnan(interval[0]):
        return f"exactly {value:z.{digits}f}"
    return f"{value:.{digits}f} (95% interval {interval[0]:.{digits}f} to {interval[1]:.{digits}f})"
