"""A debate's numbers: the spin agent fitted to it, and the baselines that stand beside each result."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from llmabm import Results, theory
from llmabm.models.debate.parameters import SPIN, DebateParameters

# One spin agent describes the same debater under all values of these.
CIRCUMSTANCES = ("temperature", "heterogeneity", "start", "top_p", "rounds")
_GRAPHS, _SPINS_PER_GRAPH, _LARGEST_EXACT = 40, 2000, 300


@dataclass(frozen=True)
class Twin:
    """What theory knows of one kind of debater.

    ``spin`` is the (lambda, gamma) that predictions use: fitted for an LLM, and as set for spin agents.
    ``alone`` is the log-odds of O with no peers, bias included.
    """

    fit: theory.Fit | None
    fitted_to: str
    spin: tuple[float, float] | None
    alone: float | None


def settings(results: Results, **changes: Any) -> DebateParameters:
    """The parameters of ``results``; those that vary are at their defaults, unless given in ``changes``."""
    known = {name: value for name, value in results.parameters.items() if name in DebateParameters.model_fields}
    return DebateParameters(**known | changes)


def twin_of(results: Results) -> Twin:
    params = settings(results)
    seeds = results.runs.set_index("run")["seed"]
    heard = results.agents.query("peers > 0").dropna(subset="choice")
    if params.agents == "llm" and len(heard) and heard["lean"].notna().all():
        fit, fitted_to = (theory.fit_scores(heard["peer_sum"], heard["lean"], heard["run"].map(seeds)), "log-odds")
    else:
        heard = heard[heard["run"].map(_column(results, "top_p")) == 1]  # Top-p bends the logistic curve.
        spins = heard["choice"].map(SPIN)
        fit = theory.fit_choices(heard["peer_sum"], spins, heard["own_temperature"], heard["run"].map(seeds))
        fitted_to = "choices"
    known = params if params.agents == "spin" else fit
    spin = (known.conformity, known.bias) if known else None
    alone = results.agents["alone"].dropna()
    return Twin(fit, fitted_to, spin, float(alone.mean()) + params.bias if len(alone) else None)


def outcomes(params: DebateParameters, conformity: float, bias: float, start: int | None) -> NDArray[np.float64]:
    """``result[t, k]``: the chance that k spin agents hold O at step t. Exact where it can be, else simulated."""
    shared: dict[str, Any] = {"conformity": conformity, "bias": bias, "top_p": params.top_p, "start": start}
    if params.rho == 1 and params.heterogeneity == 0 and params.n <= _LARGEST_EXACT:
        return theory.exact_chain(params.n, params.rounds, temperature=params.temperature, **shared)
    stream, rng = random.Random(0), np.random.default_rng(0)
    graphs = 1 if params.rho == 1 else max(1, min(_GRAPHS, _SPINS_PER_GRAPH // params.n))
    shared |= {"temperature": params.temperatures(), "seed": rng}
    shared["replicates"] = max(20, _GRAPHS * _SPINS_PER_GRAPH // (params.n * graphs))
    counts = np.hstack([theory.simulate(params.graph(stream), params.rounds, **shared) for _ in range(graphs)])
    return np.array([np.bincount(step, minlength=params.n + 1) / len(step) for step in counts])


def m_values(n: int) -> NDArray[np.float64]:
    return np.linspace(-1, 1, n + 1)


def ising_consensus(params: DebateParameters, twin: Twin) -> float:
    """The mean final |m| of the spin twin."""
    if twin.spin is None:
        return np.nan
    return float(outcomes(params, *twin.spin, params.starting_on_o)[-1] @ np.abs(m_values(params.n)))


def independent_consensus(params: DebateParameters, twin: Twin) -> float:
    """The exact mean |m| of the same agents if each answered alone."""
    if twin.alone is None:
        return np.nan
    counts = np.ones(1)
    for chance in theory.chance_up(twin.alone, params.temperatures(), params.top_p):
        counts = np.convolve(counts, [1 - chance, chance])
    return float(counts @ np.abs(m_values(params.n)))


def smooth_baselines(results: Results, twin: Twin) -> pd.DataFrame:
    """Both baselines at many temperatures between the lowest and highest that were run."""
    swept = results.runs["temperature"]
    points = [settings(results, temperature=value) for value in np.linspace(swept.min(), swept.max(), 40)]
    rows = [(p.temperature, ising_consensus(p, twin), independent_consensus(p, twin)) for p in points]
    return pd.DataFrame(rows, columns=["temperature", "ising", "independent"])


def cell_row(cell: Results, twin: Twin) -> dict[str, float]:
    """The runs of one setting, and their baselines."""
    params, runs = settings(cell), cell.runs
    independent = independent_consensus(params, twin)
    if np.isnan(independent) and params.start is None:  # In sampled mode, step 0 is the measure of it.
        independent = cell.model.query("step == 0")["m"].abs().mean()
    return {
        "runs": len(runs),
        "m": runs["m"].mean(),
        "abs_m": runs["abs_m"].mean(),
        "sem": runs["abs_m"].std() / np.sqrt(len(runs)),
        "ising": ising_consensus(params, twin),
        "independent": independent,
    }


def gap(results: Results, name: str, first: Any, second: Any, measure: str) -> dict[str, Any] | None:
    """``measure`` at one value of a parameter less that at another, with a 95% interval paired by seed."""
    by_seed = results.runs.pivot_table(index="seed", columns=name, values=measure)
    differences = (by_seed[first] - by_seed[second]).dropna()
    if len(differences) < 2:
        return None
    mean, margin = differences.mean(), stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    interval = [mean - margin, mean + margin] if margin > 1e-12 else None  # Equal pairs say nothing of the spread.
    return {"between": [first, second], "difference": mean, "ci": interval, "pairs": len(differences)}


def flipping(results: Results) -> int:
    """The number of runs whose clear majority changed sides in each of the last two rounds."""
    last = results.model.groupby("run")["m"].apply(lambda m: m.to_numpy()[-3:])
    return sum(len(m) == 3 and bool(min(abs(m)) > 0.5 and m[0] * m[1] < 0 and m[1] * m[2] < 0) for m in last)


def _column(results: Results, name: str) -> "pd.Series[Any]":
    """A parameter's value in each run."""
    runs = results.runs.set_index("run")
    return runs[name] if name in results.varied else pd.Series(results.parameters[name], index=runs.index)
