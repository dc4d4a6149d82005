"""What the report says about a debate or a sweep of debates."""

import math
from dataclasses import replace
from statistics import fmean
from typing import Any

import pandas as pd

from llmabm import Findings, Results, theory
from llmabm.analysis import by_setting
from llmabm.intervals import Estimate, difference, estimate
from llmabm.models.debate import plots, task_analysis
from llmabm.models.debate.twin import Twin, baselines, decisions, settings, twin_of
from llmabm.results import describe

# One spin agent describes the same debater under all values of these.
CIRCUMSTANCES = {"temperature", "heterogeneity", "start", "top_p", "rounds", "opposed", "stubborn", "stubborn_on"}
MOST_KINDS_DESCRIBED = 6
METHODS = (
    "Agents chose among fixed options in synchronous rounds, each seeing its neighbours' last choices in a random "
    "order, after Okawa (2026, arXiv:2608.02827). With two options, m is the mean of +1 for the first and -1 for the "
    "second; with more, it is the leading option's share, rescaled from 0 to 1. Consensus is the final size of m. "
    "The baseline is a rule-based Ising or Potts agent, which scores an option as 2 lambda times the peers on it, plus "
    "gamma for the first, and draws at temperature T. Lambda is its conformity, and gamma its bias."
)
COLUMNS = (
    "In the table, {m}. abs_m is consensus, from 0 (an even split) to 1 (all agree), and sem is its standard error. "
    "Two baselines give the consensus to expect: ising, of rule-based agents with the same conformity and bias, and "
    "independent, of agents who ignore each other."
)


def analyse(results: Results) -> Findings:
    found = task_analysis.analyse(results) if task_analysis.measures_of(results) else _consensus(results)
    if (rounds := results.parameters.get("rounds")) is not None:
        found += Findings(methods=f"A debate had {rounds} rounds after the first answer.")
    return found


def estimates(results: Results) -> dict[str, Estimate]:
    """What claims can name, besides the columns of results.csv."""
    if task_analysis.measures_of(results):
        return task_analysis.estimates(results)
    paths = _opposite_starts(results)
    return {"start_gap": _final_gap(*paths)} if paths else {}


def _consensus(results: Results) -> Findings:
    parts = results.split(set(results.varied) - CIRCUMSTANCES)
    kinds = [(plots.in_short(results, values), (part, twin_of(part))) for values, part in parts]
    twins = {run: twin for _, (part, twin) in kinds for run in part.runs["run"]}
    cells = [(values, cell, twins[cell.runs["run"].iloc[0]]) for values, cell in results.split(results.varied)]
    table = pd.DataFrame([values | _row(cell, twin) for values, cell, twin in cells])
    fits = by_setting(kinds, lambda kind: _fit(*kind))
    if len(kinds) > MOST_KINDS_DESCRIBED:
        fits = replace(fits, statements=[f"summary.json has the fitted conformity and bias of {len(kinds)} settings."])
    figures = [
        *plots.consensus(results, table),
        plots.dynamics(results, cells if len(cells) <= 3 else cells[:: len(cells) - 1]),
    ]
    main = Findings([_columns(results)], table, figures, methods=METHODS)
    return _kept_starts(results) + main + fits + _flipping(results)


def _columns(results: Results) -> str:
    options = None if {"options", "task", "q"} & set(results.varied) else settings(results).two_symbols
    if options:
        return COLUMNS.format(
            m=f"m is the final mean choice, from -1 (all choose {options[1]}) to 1 (all choose {options[0]})"
        )
    return COLUMNS.format(m="m is the final mean choice, or with over two options the leading one's lead from 0 to 1")


def _row(cell: Results, twin: Twin) -> dict[str, float]:
    runs = cell.runs
    row = {"runs": len(runs), "m": runs["m"].mean(), "abs_m": runs["abs_m"].mean(), "sem": runs["abs_m"].sem()}
    others = {name: runs[name].mean() for name in ("polarisation", "assortativity") if name in runs}
    return row | baselines(cell, twin) | others


def _opposite_starts(results: Results) -> list[pd.DataFrame]:
    """m by seed and step, in the groups that were started highest and in those started lowest, if those differ.

    Only interaction can keep them apart, unless an agent remembers its own choice.
    """
    params, runs = settings(results), results.runs
    starts = runs["start"].dropna() if "start" in results.varied else pd.Series(params.start, runs.index)
    may_remember = params.memory or "memory" in results.varied
    if not (starts.nunique() > 1 or starts.eq("united").any()) or may_remember or not params.two_symbols:
        return []
    steps = results.model.merge(runs.loc[starts.index, ["run", "seed"]], on="run")
    first = steps.groupby("run")["m"].first()
    if first.nunique() < 2 or not params.rounds:
        return []
    sides = (steps[steps["run"].map(first) == m] for m in (first.max(), first.min()))
    return [side.pivot_table(index="seed", columns="step", values="m") for side in sides]


def _final_gap(high: pd.DataFrame, low: pd.DataFrame) -> Estimate:
    one, other = high.iloc[:, -1].to_numpy(), low.iloc[:, -1].to_numpy()
    found = estimate(list(one - other)) if high.index.equals(low.index) else difference(one, other)
    return found.within(-2, 2)


def _kept_starts(results: Results) -> Findings:
    cells = results.split(set(results.varied) - {"start"})
    opposite = [(values, paths) for values, cell in cells if (paths := _opposite_starts(cell))]
    if not opposite:
        return Findings()
    rows = [values | {"start_gap": _final_gap(*paths)} for values, paths in opposite]
    gaps = {describe(values): high.mean() - low.mean() for values, (high, low) in opposite}
    values, (high, low) = opposite[0]
    above, below = high.mean().tolist(), low.mean().tolist()
    where = f"With {describe(values)}, groups" if values else "Groups"
    statement = (
        f"{where} that began at a mean choice of m = {above[0]:.2f} and {below[0]:.2f} are at {above[-1]:z.2f} and "
        f"{below[-1]:z.2f} after round {len(above) - 1}. That is a gap of {rows[0]['start_gap']}, which agents who "
        "ignore each other would close in one round."
    )
    table = Findings.of_rows("starts", rows, "The final gap in mean choice (m) between groups with opposite starts")
    return Findings([statement], plots=[plots.starts(results, gaps)]) + table


def _fit(results: Results, twin: Twin) -> Findings:
    params, heard, fit = settings(results), decisions(results), twin.fit
    numbers: dict[str, Any] = {"lambda": None, "gamma": None, "fitted_to": twin.fitted_to, "alone": twin.alone}
    lines = ["These agents are rule-based. No LLM was asked."] if params.agents == "spin" else []
    if fit:
        numbers |= {"lambda": fit.conformity, "lambda_ci": fit.conformity_ci, "decisions": fit.n}
        numbers |= {"gamma": fit.bias, "gamma_ci": fit.bias_ci}
        pull, lean = _fitted(fit.conformity, fit.conformity_ci), _fitted(fit.bias, fit.bias_ci)
        way = {1: "follow", -1: "oppose", 0: "neither clearly follow nor oppose"}[pull.sign]
        lines.append(
            f"The agents {way} their peers. Fitted to the {twin.fitted_to} of {fit.n:,} decisions, their conformity "
            f"(lambda, the pull of each peer) is {pull}, and their bias toward the first option (gamma) is {lean}."
        )
        if (sums := heard["peer_sum"].nunique()) <= heard["peers"].max() / 2:
            lines.append(
                f"Agents saw only {sums} different splits among their peers, so the fit may not hold for others."
            )
    else:
        lines.append(
            "Conformity (lambda) and bias (gamma) cannot be estimated, because what agents saw or chose varies too "
            "little."
        )
    if twin.alone and params.two_symbols:
        side, chance = params.two_symbols[twin.alone < 0], float(theory.chance_up(abs(twin.alone), 1))
        lines.append(
            f"Alone, an agent picks {side} with probability {chance:.2f} at temperature 1. The independent "
            "baseline comes from that preference, which can give a high consensus with no interaction at all."
        )
    if twin.spin and params.two_symbols and len(heard):
        peers = float(heard["peers"].mean())
        if not isinstance(params.network, str):  # A tie of weight 2 pulls as two peers do.
            peers *= fmean(weight for u, v, weight in params.network.edges if u != v and weight)
        onset = theory.critical_temperature(conformity=twin.spin["conformity"], peers=peers)
        numbers["critical_temperature"] = onset
        if onset:
            lines.append(
                "In theory, a large group with this conformity, this number of peers each and no bias "
                f"keeps a consensus below a temperature of {onset:.2f}."
            )
    return Findings(lines, plots=[plots.response(results, twin)] if fit else [], values={"fits": [numbers]})


def _fitted(value: float, ci: tuple[float, float]) -> Estimate:
    """A perfect fit has no interval, and no error."""
    return Estimate(value, 0 if math.isnan(ci[0]) else math.nan, *ci)


def _flipping(results: Results) -> Findings:
    """Counts the runs whose clear majority changed sides in each of the last two rounds."""
    last = results.model.groupby("run")["m"].apply(lambda m: m.to_numpy()[-3:])
    flips = sum(len(m) == 3 and bool(min(abs(m)) > 0.5 and m[0] * m[1] < 0 and m[1] * m[2] < 0) for m in last)
    said = f"In {flips} of the runs the majority changes sides every round. That is not consensus."
    return Findings([said] if flips else [])
