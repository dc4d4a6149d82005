"""``llmabm fit``: the spin agent that behaves like the agents in some traces."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from llmabm import InputError, theory
from llmabm.batch.traces import TRACES, Traces, counts_from, read_source, traces_from
from llmabm.theory.forecast import LARGEST_GROUP


def fit_source(
    source: Path,
    *,
    temperature: float | None,
    positive: str | None,
    where: Mapping[str, str],
    edges: Path | None = None,
    directed: bool = False,
    peers: float | None = None,
    first: int | None = None,
    horizon: int = 8,
) -> dict[str, Any]:
    """One fit, or under "fits" one for each group in a table of counts."""
    for name, value in {"temperature": temperature, "peers": peers, "first": first, "horizon": horizon}.items():
        if value is not None and not 0 < value < 10_000:
            raise InputError(f"--{name} must lie above 0 and below 10,000, not {value}.")
    table = read_source(source, where)
    are_traces = set(TRACES) <= set(table.columns)
    idle = {"peers": peers} if are_traces else {"edges": edges, "first": first}
    idle |= {} if edges else {"directed": directed}
    if given := [name for name, value in idle.items() if value]:
        raise InputError(
            f"--{given[0]} would do nothing with these {'traces' if are_traces else 'counts'} and options."
        )
    if are_traces:
        return _fit_traces(traces_from(table, positive, edges, directed), temperature, first, horizon)
    if positive not in (None, "A", "B"):
        raise InputError("For counts, --positive is A or B.")
    sign = -1 if positive == "B" else 1
    fits = [group | _fit_counts(sign * rows, temperature or 1.0, peers) for group, rows in counts_from(table)]
    return fits[0] if len(fits) == 1 else {"fits": fits}


def in_words(result: dict[str, Any]) -> list[str]:
    if "fits" in result:
        return [line for fit in result["fits"] for line in [*in_words(fit), ""]]
    lines = []
    for name, value in result.items():
        if name == "notes":
            lines += value
        elif f"{name}_ci" in result and value is not None:
            lines.append("{}: {:.4g} (95% interval {:.4g} to {:.4g})".format(name, value, *result[f"{name}_ci"]))
        elif name == "goodness_of_fit" and value:
            lines.append(
                "goodness of fit: chi-squared {chi2:.1f} on {df} degrees of freedom, p = {p:.3g}".format(**value)
            )
        elif name == "lock_in" and value:
            chance = "{probability:.2f} (90% interval {interval[0]:.2f} to {interval[1]:.2f})".format(**value)
            lines.append(f"chance of lock-in {value['horizon']} rounds on, averaged over runs: {chance}")
        elif isinstance(value, str) or name == "n":
            lines.append(f"{'decisions' if name == 'n' else name}: {value}")
    return lines


def _fit_traces(traces: Traces, temperature: float | None, first: int | None, horizon: int) -> dict[str, Any]:
    rows, notes = traces.rows, list(traces.notes)
    if first is not None:
        rows = rows[rows["step"] <= rows.groupby("run")["step"].transform("min") + first]
    if recorded := [name for name in ("own_temperature", "temperature") if name in rows]:
        if temperature is not None and not np.allclose(rows.get("temperature", temperature), temperature):
            notes.append("The temperatures on record were used, and not --temperature.")
        rows = rows.assign(temperature=rows[recorded[0]])
    elif temperature is None:
        raise InputError("Give the --temperature that the agents ran at: lambda and gamma are relative to it.")
    else:
        rows = rows.assign(temperature=temperature)
    if "top_p" in rows and (rows["top_p"] < 1).any():
        notes.append("Some runs had a top-p below 1, which makes agents look more conformist than they are.")
    heard = rows[rows["peers"] > 0]
    if heard.empty:
        raise InputError("No agent in these traces answered after hearing another. Steps must count up by 1.")
    shared_seeds = "seed" in rows and rows["seed"].nunique() < rows["run"].nunique()
    result = _estimate(heard["peer_sum"], heard["spin"], heard["temperature"], heard["seed"] if shared_seeds else None)
    result["lock_in"] = _forecast(rows, heard, horizon)
    if result["lock_in"] is None:
        notes.append(
            f"A forecast needs one temperature, and whole groups of up to {LARGEST_GROUP} who all hear each other."
        )
    return result | {"positive": traces.positive, "notes": result["notes"] + notes}


def _fit_counts(rows: pd.DataFrame, temperature: float, peers: float | None) -> dict[str, Any]:
    """Counts give J and h of P(A) = (1 + tanh(J m0 + h)) / 2, where J = lambda x peers / T and h = gamma / 2T."""
    result = _estimate(rows["m0"] * (peers or 1), rows["spin"], temperature, None)
    for name, source, scale in ("J", "conformity", (peers or 1) / temperature), ("h", "bias", 0.5 / temperature):
        known = result["identifiable"]
        result[name] = result[source] * scale if known else None
        result[f"{name}_ci"] = [end * scale for end in result[f"{source}_ci"]] if known else None
    if peers is None and result["identifiable"]:
        result["notes"].append("Conformity is for all peers together. With --peers it is for each.")
    return result


def _estimate(sums: Any, spins: Any, temperature: Any, clusters: Any) -> dict[str, Any]:
    fit = theory.fit_choices(sums, spins, temperature, clusters)
    if fit is None:
        note = "Not identifiable: the choices are unanimous, or a threshold on the peers' sum separates them."
        nothing = dict.fromkeys(["conformity", "bias", "conformity_ci", "bias_ci", "goodness_of_fit"])
        return nothing | {"n": len(spins), "identifiable": False, "notes": [note]}
    test = theory.goodness_of_fit(fit, sums, spins, temperature)
    notes = ["The choices depart from the Ising rule, so these numbers are a summary only."] * bool(
        test and test.p < 0.01
    )
    extra = {"identifiable": True, "goodness_of_fit": test and dataclasses.asdict(test), "notes": notes}
    return dataclasses.asdict(fit) | extra


def _forecast(rows: pd.DataFrame, heard: pd.DataFrame, horizon: int) -> dict[str, Any] | None:
    """Each run's chance of lock-in, ``horizon`` rounds after its last step here."""
    last = rows[rows["step"] == rows.groupby("run")["step"].transform("max")].groupby("run", sort=False)["spin"]
    n = int(last.size().max())
    whole = heard[heard["peers"] == n - 1]
    # Every agent must follow the one rule, which a stubborn one, who hears nobody, does not.
    later = (rows["step"] > rows.groupby("run")["step"].transform("min")).sum()
    everyone = (whole.groupby("run")["agent"].nunique() == n).mean() > 0.9
    complete = (
        (last.size() == n).all()
        and everyone
        and len(whole) >= 0.9 * later
        and whole["peer_sum"].isin(range(1 - n, n, 2)).all()
    )
    if not (complete and n <= LARGEST_GROUP and heard["temperature"].nunique() == 1):
        return None
    forecast = theory.forecast_lock_in(n, horizon, whole["peer_sum"], whole["spin"])
    ups = (last.sum() + n) // 2
    chance, low, high = (column[ups.to_numpy(dtype=int)] for column in forecast)
    by_run = dict(zip(map(str, ups.index), chance.tolist(), strict=True))
    return {"horizon": horizon, "probability": chance.mean(), "interval": [low.mean(), high.mean()], "by_run": by_run}
