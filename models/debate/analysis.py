"""A debate's numbers: the spin agent fitted to it, and the baselines that stand beside each result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import signal

from llmabm import LLMModel, Results, networks, theory
from llmabm.intervals import estimate, share
from llmabm.models.debate.params import PROMPTED, DebateParameters, headcount
from llmabm.models.debate.tasks import TASKS, Symbols
from llmabm.networks import NETWORKS

# One spin agent describes the same debater under all values of these.
CIRCUMSTANCES = {"temperature", "heterogeneity", "start", "top_p", "rounds", "opposed", "stubborn", "stubborn_on"}
_TWIN_DECISIONS, _FEWEST_TWINS, _MOST_TWINS, _LARGEST_EXACT = 25_000, 5, 300, 1000
_MOST_NETWORKS, _RUNS_A_NETWORK, _ARRAY_DECISIONS = 30, 40, 1_000_000


@dataclass(frozen=True)
class Twin:
    """What theory knows of one kind of debater.

    ``spin`` is the (lambda, gamma) that predictions use: fitted for an LLM, and as set for spin agents.
    ``alone`` is the log-odds of the first of two options with no peers, bias included.
    """

    fit: theory.Fit | None
    fitted_to: str
    spin: tuple[float, float] | None
    alone: float | None
    debate: type[LLMModel]


def settings(results: Results, **changes: Any) -> DebateParameters:
    """The parameters of ``results``; those that vary are at their defaults, unless given in ``changes``."""
    known = {name: value for name, value in results.parameters.items() if name in DebateParameters.model_fields}
    if isinstance(network := known.get("network"), str) and network not in NETWORKS:
        known["network"] = results.loaded(network, networks.read_network, known.pop("directed", False))
    return DebateParameters.model_validate(known | changes)


def two_options(params: DebateParameters) -> tuple[str, ...] | None:
    options = Symbols.options_for(params) if TASKS[params.task] is Symbols else ("A", "B")
    return options if len(options) == 2 and params.task != "invest" else None


def decisions(results: Results) -> pd.DataFrame:
    """The answers given after hearing someone."""
    return results.agents.query("peers > 0").dropna(subset="choice")


def twin_of(results: Results, debate: type[LLMModel]) -> Twin:
    params, runs, heard = settings(results), results.runs.set_index("run"), decisions(results)
    options, fit, fitted_to = two_options(params), None, "choices"
    if len(heard) and heard["lean"].notna().all() and (params.agents == "llm" or not options):
        fit, fitted_to = theory.fit_scores(heard["peer_sum"], heard["lean"], heard["run"].map(runs["seed"])), "log-odds"
    elif options:
        top_p = runs["top_p"] if "top_p" in results.varied else pd.Series(params.top_p, index=runs.index)
        heard = heard[heard["run"].map(top_p) == 1]  # Top-p bends the logistic curve.
        spins, seeds = np.where(heard["choice"] == options[0], 1, -1), heard["run"].map(runs["seed"])
        fit = theory.fit_choices(heard["peer_sum"], spins, heard["own_temperature"], seeds)
    known = params if params.agents == "spin" else fit
    spin = (known.conformity, known.bias) if known else None
    alone = results.agents["alone"]
    shared = options and alone.notna().all() and np.ptp(alone) < 1e-3
    return Twin(fit, fitted_to, spin, float(alone.mean()) + params.bias if shared else None, debate)


def is_exact(params: DebateParameters) -> bool:
    """Whether the number of agents on the first option is a Markov chain."""
    small = (params.n or 0) <= _LARGEST_EXACT
    return bool(params.is_one_group and not params.stubborn and small and two_options(params))


def twin_outcomes(params: DebateParameters, twin: Twin) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The spin twin's possible values of m at each step, and their chances: exact, or from its own runs."""
    assert twin.spin
    spin: dict[str, Any] = dict(zip(["conformity", "bias"], twin.spin, strict=True))
    if is_exact(params) and params.n:
        start = None if params.start is None else headcount(params.start, params.n)
        chances = theory.exact_chain(
            params.n, params.rounds, temperature=params.temperature, top_p=params.top_p, start=start, **spin
        )
        return np.broadcast_to(np.linspace(-1, 1, params.n + 1), chances.shape), chances
    values: dict[str, Any] = params.model_dump(exclude={*PROMPTED, "seed"}) | spin | {"agents": "spin"}
    in_arrays = two_options(params) and not (params.stubborn or params.redraw or params.rewire or params.opposed)
    paths: list[Any] = []
    for seed in range(_MOST_NETWORKS if in_arrays else _MOST_TWINS):
        model: Any = twin.debate(seed=seed, **values)
        model.release()
        work = len(model.agents) * (params.rounds + 1)
        if in_arrays:
            paths += list(_many_runs(model, min(_RUNS_A_NETWORK, 1 + _ARRAY_DECISIONS // work)))
        else:
            model.run_model()
            paths.append(model.datacollector.model_vars["m"])
        if seed + 1 >= _FEWEST_TWINS and (seed + 1) * work >= _TWIN_DECISIONS:
            break
    m = np.sort(np.transpose(paths), axis=1)
    return m, np.full(m.shape, 1 / len(paths))


def _many_runs(twin: Any, runs: int) -> NDArray[np.float64]:
    """Paths of m on a spin debate's own network and temperatures, many times faster than its agents would give them."""
    params, n = twin.params, len(twin.debaters)
    counts = theory.simulate(
        twin.graph,
        params.rounds,
        temperature=[debater.temperature for debater in twin.debaters],
        start=None if params.start is None else headcount(params.start, n),
        replicates=runs,
        **params.model_dump(include={"conformity", "bias", "top_p", "seed"}),
    )
    return 2 * counts.T / n - 1


def ising_consensus(params: DebateParameters, twin: Twin) -> float:
    """The mean final |m| of the spin twin."""
    if twin.spin is None:
        return np.nan
    m, chances = twin_outcomes(params, twin)
    return float(chances[-1] @ np.abs(m[-1]))


def independent_consensus(params: DebateParameters, n: int, twin: Twin) -> float:
    """The exact mean |m| of the same agents if each answered alone."""
    if twin.alone is None or params.stubborn:
        return np.nan
    chances = theory.chance_up(twin.alone, params.temperatures(n), params.top_p)
    return float(_count_distribution(chances) @ np.abs(np.linspace(-1, 1, n + 1)))


def _count_distribution(chances: NDArray[np.float64]) -> NDArray[np.float64]:
    """How many of some independent events happen. Halving keeps a large group from costing its size squared."""
    if len(chances) > _LARGEST_EXACT:
        one, other = map(_count_distribution, np.array_split(chances, 2))
        return np.asarray(signal.fftconvolve(one, other))
    counts = np.ones(1)
    for chance in chances:
        counts = np.convolve(counts, [1 - chance, chance])
    return counts


def smooth_baselines(results: Results, twin: Twin) -> pd.DataFrame:
    """Both baselines at many temperatures between the lowest and highest that were run."""
    swept = results.runs["temperature"]
    points = [settings(results, temperature=value) for value in np.linspace(swept.min(), swept.max(), 40)]
    rows = [(p.temperature, ising_consensus(p, twin), independent_consensus(p, p.n or 0, twin)) for p in points]
    return pd.DataFrame(rows, columns=["temperature", "ising", "independent"])


def cell_row(cell: Results, twin: Twin) -> dict[str, float]:
    """The runs of one setting, and their baselines."""
    params, runs = settings(cell), cell.runs
    independent = independent_consensus(params, cell.agents["agent"].nunique(), twin)
    if np.isnan(independent) and params.start is None and not params.opposed:  # Then step 0 is a measure of it.
        independent = cell.model.query("step == 0")["m"].abs().mean()
    row = {"runs": len(runs), "m": runs["m"].mean(), "abs_m": runs["abs_m"].mean(), "sem": runs["abs_m"].sem()}
    row |= {"ising": ising_consensus(params, twin), "independent": independent}
    return row | {name: runs[name].mean() for name in ("polarisation", "assortativity") if name in runs}


def mean_interval(values: "pd.Series[float]", is_share: bool = False) -> dict[str, Any]:
    """The mean with a 95% interval, which is None where the values say nothing of their spread."""
    values = values.dropna()
    if len(values) < 2:
        return {"mean": values.mean(), "ci": None, "n": len(values)}
    is_yes_or_no = is_share and values.isin([0, 1]).all()
    found = share(values) if is_yes_or_no else estimate(list(values))
    found = found.within(0, 1) if is_share else found
    return {"mean": values.mean(), "ci": None if np.isnan(found.low) else [found.low, found.high], "n": len(values)}


def gap(results: Results, name: str, first: Any, second: Any, measure: str) -> dict[str, Any]:
    """``measure`` at one value of a parameter less that at another, paired by seed."""
    by_seed = results.runs.pivot_table(index="seed", columns=name, values=measure)
    return {"between": [first, second], **mean_interval(by_seed[first] - by_seed[second])}


def in_words(estimate: dict[str, Any], digits: int = 2) -> str:
    if estimate["ci"] is None:
        return f"{estimate['mean']:.{digits}f} ({'no interval' if estimate['n'] < 2 else 'the same in every run'})"
    low, high = estimate["ci"]
    return f"{estimate['mean']:.{digits}f} (95% interval {low:.{digits}f} to {high:.{digits}f})"


def flipping(results: Results) -> int:
    """The number of runs whose clear majority changed sides in each of the last two rounds."""
    last = results.model.groupby("run")["m"].apply(lambda m: m.to_numpy()[-3:])
    return sum(len(m) == 3 and bool(min(abs(m)) > 0.5 and m[0] * m[1] < 0 and m[1] * m[2] < 0) for m in last)
