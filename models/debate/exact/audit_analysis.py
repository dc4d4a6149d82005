"""The audit's report."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from llmabm import Findings, Results, networks, theory
from llmabm.analysis import by_setting
from llmabm.models.debate.exact import audit_plots
from llmabm.models.debate.exact.audit import FEW_PEERS, STANCES, WORDINGS
from llmabm.models.debate.exact.scoring import each_run, lists_of, table_of
from llmabm.theory import Group, ResponseTable

TEMPERATURES = np.geomspace(0.02, 20, 61)
METHODS = (
    "The LLM chose between O and I after seeing lists of peers' choices. Conformity (lambda) and bias (gamma) "
    "describe the line through its mean log-odds against O's lead among the peers. Outcomes are those of a group "
    "that starts evenly split and in which all hear each other. It is locked in when 90% or more end on the option "
    "that led a round before. Standard errors are bootstrapped over the orders that were sampled, and are 0 where "
    "every order was scored."
)


def analyse(results: Results) -> Findings:
    return by_setting(each_run(results), _audit)


def _audit(run: Results) -> Findings:
    rows, n, rounds = run.agents, run.parameters["n"], run.parameters["rounds"]
    unscored = list(rows.loc[rows["lean"].isna(), "condition"].unique())
    rows = rows[~rows["condition"].isin(unscored)]

    def table(condition: str, peers: int) -> ResponseTable:
        return table_of(rows[(rows["condition"] == condition) & rows["peers"].isin([0, peers])])

    scored = rows[rows["peers"] > 0][["condition", "peers"]].drop_duplicates().itertuples(index=False)
    lines = [_line(condition, peers + 1, table(condition, peers), rounds) for condition, peers in scored]
    main = next(line for line in lines if (line["prompt"], line["n"]) == ("plain", n))
    group, plain = Group(n, rounds, start=n // 2), table("plain", n - 1)
    heard = rows[(rows["condition"] == "plain") & (rows["peers"] == n - 1)]
    curves = pd.DataFrame(
        {
            "temperature": temperature,
            "llm": group.outcome(temperature, conformity=1, table=plain)["lock_in"],
            "ising": group.outcome(temperature, conformity=main["lambda"], bias=main["gamma"])["lock_in"],
        }
        for temperature in TEMPERATURES
    )
    # Interventions are tried where the plain group is likelier than not to lock in, if it ever is.
    trial = round(0.8 * main["lock_in_below"], 2) if main["lock_in_below"] else 0.2
    stances = {stance: table(stance, n - 1) for stance in STANCES if stance not in unscored}
    untreated, *treated = remedies = _interventions(group, trial, plain, table("plain", FEW_PEERS), stances)
    best = min(treated, key=lambda remedy: remedy["lock_in"])
    helps = untreated["lock_in"] - best["lock_in"] > max(0.02, 2 * np.hypot(untreated["se"], best["se"]))

    values = {
        "group": main,
        "position_weights": _positions(heard),
        "variance": _variance_shares(heard),
        "worst_ising_forecast": max(curves.to_dict("records"), key=lambda point: abs(point["llm"] - point["ising"])),
        "trial_temperature": trial,
        "interventions": remedies,
        "best_intervention": best["name"] if helps else None,
        "unscored": unscored,
    }
    llm = run.parameters["llm"]
    figures = [
        audit_plots.lock_in(curves, n, llm),
        audit_plots.interventions(pd.DataFrame(remedies), trial, llm),
        audit_plots.response(rows, llm),
        audit_plots.position(values["position_weights"], llm),
    ]
    return Findings(_statements(lines, values, rounds), pd.DataFrame(lines), figures, values, METHODS)


def _statements(lines: list[dict[str, Any]], values: dict[str, Any], rounds: int) -> list[str]:
    main, positions = values["group"], values["position_weights"]
    shares, worst = values["variance"], values["worst_ising_forecast"]
    worded = {line["prompt"]: line for line in lines if line["n"] == FEW_PEERS + 1}
    chances = {remedy["name"]: remedy["lock_in"] for remedy in values["interventions"]}

    def spread(prompts: tuple[str, ...]) -> str:
        found = pd.DataFrame([worded[name] for name in ("plain", *prompts) if name in worded])
        spans = (f"{name} runs from {found[name].min():.2f} to {found[name].max():.2f}" for name in ("lambda", "gamma"))
        return f"at n = {FEW_PEERS + 1}, {' and '.join(spans)}" if len(found) > 1 else "not measured"

    reordered = f"; with I named first, {_chance(line['alone'])}" if (line := worded.get("order_swapped")) else ""
    by_size = ", ".join(f"{line['lambda']:.3f} at n = {line['n']}" for line in lines if line["prompt"] == "plain")
    lock_in = f"is never likelier than not to lock in within {rounds} rounds, at temperatures from 0.02 to 20"
    if main["lock_in_below"]:
        lock_in = (
            f"is likelier than not to lock in below a temperature of {main['lock_in_below']:.2f} (SE "
            f"{main['lock_in_se']:.2f})"
        )
    best = values["best_intervention"]
    statements = [
        f"Bias: alone, the LLM picks O with probability {_chance(main['alone'])}{reordered}. "
        f"Among {main['n'] - 1} peers, its bias toward O (gamma) is {main['gamma']:.2f}.",
        f"Conformity: the pull of each peer (lambda) is {by_size}. The rule-based baseline, the Ising model, takes it "
        "to be the same at every group size n.",
        f"Lock-in: an evenly split group of {main['n']} {lock_in}. To lock in is to end with 90% or more on the "
        "option that led a round before.",
        f"Position: the first peer moves the log-odds by {positions[0]:.2f}, the last by {positions[-1]:.2f}, "
        f"and those between by {positions[1:-1].mean():.2f} on average.",
        f"Labels: {spread(WORDINGS[:3])}. Paraphrases: {spread(WORDINGS[3:])}.",
        f"Rule-based baseline: its straight line explains {shares['line']:.0%} of the variance in log-odds. Curvature "
        f"accounts for {shares['curvature']:.0%} and the peers' order for {shares['order']:.0%}. Its lock-in forecast "
        f"is furthest off at temperature {worst['temperature']:.2f}: {worst['ising']:.2f} against the LLM's "
        f"{worst['llm']:.2f}.",
        f"Interventions: at temperature {values['trial_temperature']:g} the chance of lock-in is "
        f"{chances['no change']:.2f}. "
        + (f"It falls most with {best}, to {chances[best]:.2f}." if best else "None clearly lowers it."),
    ]
    if values["unscored"]:
        statements.append(
            f"These prompts are left out, because the LLM did not score both options: {', '.join(values['unscored'])}."
        )
    return statements


def _line(condition: str, n: int, table: ResponseTable, rounds: int) -> dict[str, Any]:
    conformity, bias = table.spin_twin()
    below = _lock_in_temperature(table, n, rounds)
    return {
        "prompt": condition,
        "n": n,
        "alone": table.log_odds[0, 0][0],
        "lambda": conformity,
        "lambda_se": table.sampling_error(lambda resampled: resampled.spin_twin()[0]),
        "gamma": bias,
        "lock_in_below": below or None,
        "lock_in_se": table.sampling_error(lambda copy: _lock_in_temperature(copy, n, rounds)) if below else None,
    }


def _lock_in_temperature(table: ResponseTable, n: int, rounds: int) -> float:
    """The highest temperature at which an evenly split group locks in half of the time; 0 if there is none."""

    def excess(temperature: float) -> float:
        return theory.lock_in_chance(n, rounds, conformity=1, temperature=temperature, start=n // 2, table=table) - 0.5

    above = None
    for temperature in TEMPERATURES[::-2]:
        if excess(temperature) >= 0:
            return float(brentq(excess, temperature, above, xtol=1e-4) if above else temperature)
        above = temperature
    return 0.0


def _interventions(
    group: Group, temperature: float, plain: ResponseTable, few: ResponseTable, stances: dict[str, ResponseTable]
) -> list[dict[str, Any]]:
    ring, everyone = networks.small_world(group.n, FEW_PEERS, shortcuts=0), networks.complete(group.n)
    mixed = dataclasses.replace(group, graph=everyone, spread=np.linspace(0.5, 1.5, group.n))
    trials = {
        "no change": (group, temperature, plain),
        "temperature up by half": (group, 1.5 * temperature, plain),
        "mixed temperatures (h = 0.5)": (mixed, temperature, plain),
        f"{FEW_PEERS} neighbours on a ring": (dataclasses.replace(group, graph=ring), temperature, few),
        "top-p 0.8": (dataclasses.replace(group, top_p=0.8), temperature, plain),
        **{f"the {stance} prompt": (group, temperature, table) for stance, table in stances.items()},
    }
    return [{"name": name} | _lock_in(*trial) for name, trial in trials.items()]


def _lock_in(group: Group, temperature: float, table: ResponseTable) -> dict[str, float]:
    chance = group.outcome(temperature, conformity=1, table=table)["lock_in"]
    sampling = table.sampling_error(lambda copy: group.outcome(temperature, conformity=1, table=copy)["lock_in"])
    simulation = 0 if group.graph is None else np.sqrt(chance * (1 - chance) / group.replicates)
    return {"lock_in": chance, "se": np.hypot(simulation, sampling)}


def _positions(heard: pd.DataFrame) -> Any:
    """How far the log-odds move when the peer at each position changes from I to O."""
    spins = np.array(lists_of(heard))
    return 2 * np.linalg.lstsq(np.column_stack([spins, np.ones(len(spins))]), heard["lean"].to_numpy())[0][:-1]


def _variance_shares(heard: pd.DataFrame) -> dict[str, float]:
    """The variance of the log-odds in three parts, with each count of peers weighing the same."""
    by_sum = heard["lean"].groupby(np.sum(lists_of(heard), axis=1))
    means = by_sum.mean()
    line = np.polyval(np.polyfit(means.index, means, 1), means.index)
    parts = {"line": np.var(line), "curvature": np.var(means - line), "order": by_sum.var(ddof=0).mean()}
    return {name: float(part / (sum(parts.values()) or 1)) for name, part in parts.items()}


def _chance(log_odds: float) -> str:
    return f"{theory.chance_up(log_odds, 1):.2f}"
