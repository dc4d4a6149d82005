"""Finding the number that a claim is about in a folder's tables, and giving the claim its verdict."""

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from llmabm.analysis import arms
from llmabm.analysis.claims import Claim, TestedClaim
from llmabm.analysis.verdicts import FEWEST_UNITS, Verdict, verdict_of
from llmabm.effects import contrasts
from llmabm.effects.units import level_among, level_text
from llmabm.errors import InputError, counted, unknown
from llmabm.intervals import FEWEST_AGREEING, Estimate, estimate, paired_shares, share
from llmabm.results import Results, at_last_step, numeric


def check_settings(
    claim: Claim, varied: Mapping[str, Sequence[Any]], shared: Mapping[str, Any], agent_reporters: Collection[str]
) -> None:
    """Raises ``InputError`` unless these settings have the values that the claim is about."""
    wanted = list(claim.where.items())
    if claim.factor and (claim.factor in varied or claim.factor not in agent_reporters):
        wanted += [(claim.factor, claim.level), (claim.factor, claim.control)]
    for name, value in wanted:
        if name not in varied and name not in shared:
            raise unknown("setting", name, [*varied, *shared])
        if name == claim.factor and name not in varied:
            raise InputError(f"These runs do not vary {name}.")
        level_among([level_text(each) for each in varied.get(name) or [shared[name]]], value, name)


def measured(claim: Claim, results: Results) -> Estimate:
    """The number that a claim is about. Raises ``InputError`` if these runs cannot give it."""
    check_settings(claim, results.values, results.parameters, results.agents.columns)
    for name, value in claim.where.items():
        if name in results.varied:
            parts = {level_text(part.parameters[name]): part for _, part in results.split([name])}
            results = parts[level_among(list(parts), value, name)]
    compares_agents = bool(claim.factor) and claim.factor not in results.varied
    factors = arms.factors_in(results.tables.get(arms.OUTCOMES, pd.DataFrame()))
    if compares_agents and arms.names_arms(claim.factor, factors):
        return _between_arms(claim, results.of_one_setting())
    if not claim.factor and claim.outcome not in results.runs:
        estimates: Mapping[str, Estimate] = results.model_class.estimates(results) if results.model_class else {}
        if claim.outcome in estimates:
            return estimates[claim.outcome]
    runs = results.runs if claim.outcome in results.runs and not compares_agents else _agents_means(claim, results)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # `n` says how many runs were used.
        return _effect(claim, runs, results.varied) if claim.factor else _mean(claim, runs)


def averaged_over(claim: Claim, results: Results) -> tuple[str, ...]:
    """The varied settings whose values a claim takes together. Those of named conditions go by "condition"."""
    runs = results.runs
    varied = [name for name in results.varied if runs[name].nunique(dropna=False) > 1]
    if "condition" in varied:
        by_condition = runs.groupby("condition")
        varied = [name for name in varied if name == "condition" or by_condition[name].nunique(False).max() > 1]
    return tuple(name for name in varied if name != claim.factor and name not in claim.where)


def judged(claim: Claim, results: Results, obstacle: str = "", added_after_runs: bool = False) -> TestedClaim:
    """``obstacle`` is any reason, apart from the estimate, why no verdict can be given."""
    try:
        found = measured(claim, results)
    except InputError as error:
        found, obstacle = Estimate(math.nan, math.nan, math.nan, math.nan, n=0), str(error)
    verdict = Verdict.CANNOT_TELL if obstacle else verdict_of(found, claim.expect, claim.matters, claim.than)
    reason = (obstacle or _why_not(claim, found)) if verdict is Verdict.CANNOT_TELL else ""
    reason = " ".join(filter(None, [reason, _never_varied(claim, results)]))
    return TestedClaim(claim, verdict, found, reason, added_after_runs, averaged_over(claim, results))


def _never_varied(claim: Claim, results: Results) -> str:
    """A prefill that fits one option alone gives such runs, and more of them would not help."""
    values = results.runs.get(claim.outcome)
    if claim.factor not in results.varied or values is None or values.isna().any() or values.nunique() > 1:
        return ""
    return (
        f"Every run ended with {claim.outcome}={values.iloc[0]}. Check your prompts and prefills before you add runs."
    )


def _why_not(claim: Claim, found: Estimate) -> str:
    if found.n is not None and found.n < FEWEST_UNITS:
        return f"It rests on {counted(found.n, 'independent unit')}, such as runs, and a verdict needs {FEWEST_UNITS}."
    if math.isnan(found.low):
        return "There is no interval." if found.se != 0 else "The effect is exactly the one that would matter."
    if claim.expect == "same":
        return f"The interval allows differences both smaller and larger than {claim.matters:g}."
    return f"The interval includes both zero and an effect of {claim.matters:g}, which would matter."


def _between_arms(claim: Claim, results: Results) -> Estimate:
    rows = arms.rows_of(arms.first_run(results.tables[arms.OUTCOMES]), claim.outcome, claim.factor)
    return arms.effect_of(rows, arms.level_named(rows, claim.level), arms.level_named(rows, claim.control))


def _agents_means(claim: Claim, results: Results) -> pd.DataFrame:
    """An agent reporter's mean at each run's last step; for each kind of agent, if the claim compares kinds."""
    agents, kinds = results.agents, [claim.factor] if claim.factor and claim.factor not in results.varied else []
    if claim.outcome not in agents:
        known = {*agents.columns, *([] if kinds else results.runs.columns)} - {"run", "seed", "step", "agent"}
        raise unknown("agent reporter" if kinds else "outcome", claim.outcome, sorted(known - set(results.varied)))
    if claim.outcome not in numeric(agents, set()):
        raise InputError(f"The agents' {claim.outcome} is not a number, or true or false. Report one that is.")
    last = at_last_step(agents)
    means = last.astype({claim.outcome: float}).groupby(["run", *kinds])[claim.outcome].mean().reset_index()
    return means.merge(results.runs[["run", "seed", *results.varied]], on="run")


def _effect(claim: Claim, runs: pd.DataFrame, varied: Sequence[str]) -> Estimate:
    """Runs are paired by seed. The settings that named conditions bring with them are part of those conditions."""
    assert claim.factor
    others = [name for name in varied if name != claim.factor and runs[name].nunique(dropna=False) > 1]
    crossed = [name for name in others if runs.groupby(claim.factor, dropna=False)[name].nunique(False).max() > 1]
    if claim.factor != "condition" and (mixed := [name for name in others if name not in [*crossed, "condition"]]):
        raise InputError(f'{claim.factor} changes together with {mixed[0]}. Make the claim\'s factor "condition".')
    table = runs[[claim.outcome, "seed", claim.factor, *crossed]]
    table.attrs["varied"] = [claim.factor, *crossed]
    effects = {
        level_text(each.level): each
        for each in contrasts(table, claim.outcome, claim.factor, claim.control, "seed", crossed)
    }
    found = effects[level_among(list(effects), claim.level, claim.factor)]
    if found.value == 0 and math.isnan(found.se) and (pairs := found.n or 0) >= FEWEST_UNITS:
        if _is_yes_or_no(runs[claim.outcome]):  # What has not happened in a few runs may yet be common.
            return paired_shares(0, 0, pairs)[0]
        return Estimate(0.0, 0.0 if pairs >= FEWEST_AGREEING else math.nan, math.nan, math.nan, pairs)
    return found


def _mean(claim: Claim, runs: pd.DataFrame) -> Estimate:
    """Runs that share a seed are not independent, so the seed is the unit."""
    outcome = pd.to_numeric(runs[claim.outcome].astype(object), errors="coerce").astype(float)
    if not len(by_seed := outcome.groupby(runs["seed"]).mean(skipna=False).dropna()):
        raise InputError(f"No seed has a number for {claim.outcome} in all of its runs.")
    return share(by_seed) if _is_yes_or_no(by_seed) else estimate(by_seed.tolist())


def _is_yes_or_no(values: "pd.Series[Any]") -> bool:
    return bool(values.dropna().isin([0, 1]).all())
