"""The spin agent that behaves like the agents in a table, with its test and forecast."""

import dataclasses
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from llmabm.errors import InputError
from llmabm.tables import from_frame
from llmabm.theory.fitting import fit_choices, goodness_of_fit
from llmabm.theory.forecast import LARGEST_GROUP, forecast_lock_in
from llmabm.theory.traces import ALIASES, COUNTS, TRACES, counts_from, traces_from


def fit_traces(
    traces: pd.DataFrame,
    positive: str | None,
    *,
    temperature: float | None = None,
    network: "nx.Graph[Any] | None" = None,
    first: int | None = None,
    horizon: int = 8,
) -> dict[str, Any]:
    """Fit conformity and bias to debates between two options, and forecast lock-in.

    Args:
        traces: A row an answer, with ``step``, ``agent``, ``choice``, and ``run`` if there are several.
        positive: The choice that counts as +1.
        temperature: What the agents ran at. A folder's traces hold their own.
        network: Who hears whom, with the agents as nodes. By default, everyone hears everyone.
        first: Use only this many rounds of each run.
        horizon: How many rounds ahead to forecast.

    Returns:
        ``conformity`` and ``bias`` with their ``_ci``, ``n``, ``identifiable``, ``goodness_of_fit``, ``lock_in``,
        ``positive`` and ``notes``. What cannot be estimated is None, and a note says why.

    Raises:
        InputError: A row or an argument is wrong, or no agent answered after hearing another.
    """
    _check_sizes(temperature=temperature, first=first, horizon=horizon)
    rows, notes = traces_from(from_frame(traces, TRACES, ALIASES), positive, network)
    if first is not None:
        rows = rows[rows["step"] <= rows.groupby("run")["step"].transform("min") + first]
    if recorded := [name for name in ("own_temperature", "temperature") if name in rows]:
        if temperature is not None and not np.allclose(rows.get("temperature", temperature), temperature):
            notes.append("The temperatures on record were used, and not --temperature.")
        rows = rows.assign(temperature=rows[recorded[0]])
    elif temperature is None:
        raise InputError("Give the agents' temperature (--temperature): conformity and bias are relative to it.")
    else:
        rows = rows.assign(temperature=temperature)
    if "top_p" in rows and (rows["top_p"] < 1).any():
        raise InputError("A top-p below 1 would make agents look more conformist than they are. Fit runs with top_p=1.")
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
    return result | {"positive": positive, "notes": result["notes"] + notes}


def fit_counts(
    counts: pd.DataFrame, positive: str = "A", *, temperature: float = 1.0, peers: float | None = None
) -> list[dict[str, Any]]:
    """Fit conformity and bias to how often each of two options was chosen at each mean opinion.

    Args:
        counts: ``m0`` (from -1 to 1), ``count_a`` and ``count_b``. Other columns part the rows into groups:
            those of text, and those of numbers whose values each hold for several ``m0``, such as a size.
        positive: "A" or "B": the option that counts as +1.
        temperature: What the agents ran at.
        peers: How many peers each agent saw. Without it, conformity is for all of them together.

    Returns:
        For each group, those columns as text and what ``fit_traces`` gives, with ``J`` and ``h`` in place of a
        forecast. A column with the name of a result, such as ``n``, is given as ``group_n``.

    Raises:
        InputError: A row or an argument is wrong.

    >>> counts = pd.DataFrame({"m0": [-1, 0, 1], "count_a": [12, 50, 88], "count_b": [88, 50, 12]})
    >>> round(fit_counts(counts)[0]["J"], 1)
    1.0
    """
    _check_sizes(temperature=temperature, peers=peers)
    if positive not in ("A", "B"):
        raise InputError("For counts, the positive option is A or B.")
    sign, groups = -1 if positive == "B" else 1, counts_from(from_frame(counts, COUNTS))
    fits = []
    for group, rows, notes in groups:
        fit = _fit_counts(sign * rows, temperature, peers)
        if (own := group.get("temperature")) and own.replace(",", ".") != f"{temperature:g}":
            notes.append(f"Conformity and bias are for a temperature of {temperature:g}. J and h hold at any.")
        fit["notes"] += notes
        fits.append({f"group_{name}" if name in fit else name: value for name, value in group.items()} | fit)
    return fits


def _check_sizes(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < 10_000:
            raise InputError(f"{name} must lie above 0 and below 10,000, not {value}.")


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
    fit = fit_choices(sums, spins, temperature, clusters)
    if fit is None:
        note = "Not identifiable: the choices are unanimous, or a threshold on the peers' sum separates them."
        nothing = dict.fromkeys(["conformity", "bias", "conformity_ci", "bias_ci", "goodness_of_fit"])
        return nothing | {"n": len(spins), "identifiable": False, "notes": [note]}
    test = goodness_of_fit(fit, sums, spins, temperature)
    departs = test and test.p < 0.01
    notes = ["The choices depart from the Ising rule, so these numbers are a summary only."] if departs else []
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
    is_complete = (last.size() == n).all() and everyone and len(whole) >= 0.9 * later
    is_unweighted = whole["peer_sum"].isin(range(1 - n, n, 2)).all()
    if not (is_complete and is_unweighted and n <= LARGEST_GROUP and heard["temperature"].nunique() == 1):
        return None
    forecast = forecast_lock_in(n, horizon, whole["peer_sum"], whole["spin"])
    ups = (last.sum() + n) // 2
    chance, low, high = (column[ups.to_numpy(dtype=int)] for column in forecast)
    by_run = dict(zip(map(str, ups.index), chance.tolist(), strict=True))
    return {"horizon": horizon, "probability": chance.mean(), "interval": [low.mean(), high.mean()], "by_run": by_run}
