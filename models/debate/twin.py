"""The spin agent that is fitted to a debate, and the baselines that stand beside each result."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from llmabm import Results, networks, theory
from llmabm.models.debate.params import PROMPTED, DebateParameters, headcount

_TWIN_DECISIONS, _FEWEST_TWINS, _MOST_TWINS, _LARGEST_EXACT = 25_000, 5, 300, 1000
_MOST_NETWORKS, _RUNS_A_NETWORK, _ARRAY_DECISIONS = 30, 40, 1_000_000


@dataclass(frozen=True)
class Twin:
    """What theory knows of one kind of debater.

    ``spin`` is the ``conformity`` and ``bias`` that predictions use: fitted for an LLM, and as set for spin agents.
    ``alone`` is the log-odds of the first of two options with no peers, bias included.
    """

    fit: theory.Fit | None
    fitted_to: str
    spin: dict[str, Any] | None
    alone: float | None


def settings(results: Results) -> DebateParameters:
    """The parameters of ``results``. Those that vary are at their defaults."""
    known = {name: value for name, value in results.parameters.items() if name in DebateParameters.model_fields}
    if isinstance(network := known.get("network"), str) and network not in networks.NETWORKS:
        known["network"] = results.loaded(network, networks.read_network, known.pop("directed", False))
    return DebateParameters.model_validate(known)


def decisions(results: Results) -> pd.DataFrame:
    """The answers given after hearing someone."""
    return results.agents.query("peers > 0").dropna(subset="choice")


def twin_of(results: Results) -> Twin:
    params, runs, heard = settings(results), results.runs.set_index("run"), decisions(results)
    options, fit, fitted_to = params.two_symbols, None, "choices"
    if len(heard) and heard["lean"].notna().all() and (params.agents == "llm" or not options):
        fit, fitted_to = theory.fit_scores(heard["peer_sum"], heard["lean"], heard["run"].map(runs["seed"])), "log-odds"
    elif options:
        top_p = runs["top_p"] if "top_p" in results.varied else pd.Series(params.top_p, index=runs.index)
        heard = heard[heard["run"].map(top_p) == 1]  # Top-p bends the logistic curve.
        spins, seeds = np.where(heard["choice"] == options[0], 1, -1), heard["run"].map(runs["seed"])
        fit = theory.fit_choices(heard["peer_sum"], spins, heard["own_temperature"], seeds)
    known = params if params.agents == "spin" else fit
    spin = {"conformity": known.conformity, "bias": known.bias} if known else None
    alone = results.agents["alone"]
    shared = options and alone.notna().all() and np.ptp(alone) < 1e-3
    return Twin(fit, fitted_to, spin, float(alone.mean()) + params.bias if shared else None)


def spin_outcomes(
    cell: Results, spin: dict[str, Any], *, from_same_starts: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The spin twin's possible values of m at each step, and their chances: exact, or from its own runs.

    With ``from_same_starts``, an exact twin begins where each run began, even if the agents chose that themselves.
    """
    params = settings(cell)
    if params.is_one_group and params.two_symbols and not params.stubborn and (n := params.n or 0) <= _LARGEST_EXACT:
        first = cell.model.query("step == 0")["m"]
        starts = Counter(headcount((m + 1) / 2, n) if from_same_starts else None for m in first)
        noise = params.model_dump(include={"temperature", "top_p"})
        chains = [theory.exact_chain(n, params.rounds, start=start, **noise, **spin) for start in starts]
        chances = np.average(chains, axis=0, weights=list(starts.values()))
        return np.broadcast_to(np.linspace(-1, 1, n + 1), chances.shape), chances
    values: dict[str, Any] = params.model_dump(exclude={*PROMPTED, "seed"}) | spin | {"agents": "spin"}
    paths: list[Any] = []
    for seed in range(_MOST_NETWORKS if params.suits_arrays else _MOST_TWINS):
        model = cell.model_class(seed=seed, **values)
        model.release()
        work = len(model.agents) * (params.rounds + 1)
        if params.suits_arrays:
            runs = min(_RUNS_A_NETWORK, 1 + _ARRAY_DECISIONS // work)
            paths += list(spin_paths(model, spin, runs, from_same_start=params.start is not None))
        else:
            model.run_model()
            paths.append(model.datacollector.model_vars["m"])
        if seed + 1 >= _FEWEST_TWINS and (seed + 1) * work >= _TWIN_DECISIONS:
            break
    m = np.sort(np.transpose(paths), axis=1)
    return m, np.full(m.shape, 1 / len(paths))


def spin_paths(model: Any, spin: dict[str, Any], runs: int, *, from_same_start: bool) -> NDArray[np.float64]:
    """Paths of m for spins on a debate's own network and temperatures, many times faster than agents would go."""
    n = len(model.debaters)
    counts = theory.simulate(
        model.graph,
        temperature=[debater.temperature for debater in model.debaters],
        start=headcount((model.first_measures["m"] + 1) / 2, n) if from_same_start else None,
        replicates=runs,
        **model.params.model_dump(include={"rounds", "top_p", "seed"}),
        **spin,
    )
    return 2 * counts.T / n - 1


def baselines(cell: Results, twin: Twin) -> dict[str, float]:
    """The mean final |m| of the spin twin, and of the same agents if each answered alone."""
    params, ising, independent = settings(cell), np.nan, np.nan
    if twin.spin:
        m, chances = spin_outcomes(cell, twin.spin, from_same_starts=params.start is not None)
        ising = chances[-1] @ np.abs(m[-1])
    if twin.alone is not None and not params.stubborn:
        n = cell.agents["agent"].nunique()
        counts = theory.independent_counts(theory.chance_up(twin.alone, params.temperatures(n), params.top_p))
        independent = float(counts @ np.abs(np.linspace(-1, 1, n + 1)))
    elif params.start is None and not params.opposed:  # Then step 0 is a measure of it.
        independent = cell.model.query("step == 0")["m"].abs().mean()
    return {"ising": ising, "independent": independent}
