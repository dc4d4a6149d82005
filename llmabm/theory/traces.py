"""From a table of traces or of counts to decisions, each with what the agent had heard."""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from llmabm.errors import InputError
from llmabm.tables import MISSING, column_name, numbers, row_error

TRACES, COUNTS = ["step", "agent", "choice"], ["m0", "count_a", "count_b"]
MOST_COUNTED = 10_000_000
ALIASES = {"round": "step", "agent_id": "agent", "agentid": "agent", "run_id": "run", "runid": "run"}


@dataclass(frozen=True)
class Traces:
    """A row for each answer, with its run, step, agent, spin, and the peers and peer_sum that came before it.

    Rows from a run folder also have their own_temperature, seed and top_p.
    """

    rows: pd.DataFrame
    positive: str
    notes: list[str]


def traces_from(table: pd.DataFrame, positive: str | None, network: "nx.Graph[Any] | None") -> Traces:
    """Each agent heard the others' choices of the step before: those of all, of ``network``, or as a folder records."""
    path = table.attrs["path"]
    answered = ~table["choice"].str.lower().isin(MISSING)
    labels = sorted(table["choice"][answered].unique())
    if len(labels) > 2 or len({label.casefold() for label in labels}) < len(labels):
        raise InputError(f"A fit needs two options, each spelled one way, but {path} has {labels[:6]}.")
    if positive is None or (len(labels) == 2 and positive not in labels):
        raise InputError(f"Say which choice counts as +1, with positive= or --positive. {path} has {labels}.")
    rows = pd.DataFrame({"run": table.get("run", "0"), "step": numbers(table, "step"), "agent": table["agent"]})
    for wrong, problem in [
        ((rows[["run", "agent"]] == "").any(axis=1), "the run or agent is blank."),
        (rows["step"] % 1 != 0, "the step is not a whole number."),
        (rows.duplicated(), "this run, step and agent appear twice."),
    ]:
        if wrong.any():
            raise row_error(table, wrong.idxmax(), problem)
    rows["spin"] = np.where(table["choice"] == positive, 1, -1) * answered

    notes = [] if answered.all() else [f"{(~answered).sum():,} missing answers were left out."]
    for name in {"own_temperature", "temperature"} & set(table.columns):
        if table[name].nunique() > 1:  # One --temperature cannot stand for several.
            rows[name] = numbers(table, name)
    if "varied" in table.attrs:
        for name in {"own_temperature", "temperature", "seed", "top_p"} & set(table.columns):
            rows[name] = numbers(table, name)
        varied = [name for name in table.attrs["varied"] if name != "temperature"]
        mixed = [name for name in varied if table[column_name(name)].nunique() > 1]
        if mixed:
            notes.append(f"Runs with different {', '.join(mixed)} were pooled. Pick some with --where.")
    if "varied" in table.attrs and {"peers", "peer_sum", "first_option"} <= set(table.columns) and network is None:
        sign = np.where(table["first_option"] == positive, 1, -1)
        rows = rows.assign(
            peers=numbers(table, "peers"), peer_sum=sign * numbers(table, "peer_sum", allow_missing=True)
        )
    else:
        rows = rows.join(_heard_by_all(rows) if network is None else _heard_on(rows, network))
    return Traces(rows[answered], positive, notes)


def counts_from(table: pd.DataFrame) -> list[tuple[dict[str, str], pd.DataFrame]]:
    """For each group of rows that share their text columns, a row a decision with its m0 and spin."""
    counts = pd.DataFrame({name: numbers(table, name, allow_missing=name != "m0") for name in COUNTS})
    made = counts[COUNTS[1:]]
    for wrong, problem in [
        (counts["m0"].abs() > 1, "m0 must lie from -1 to 1."),
        (((made < 0) | (made % 1 > 0)).any(axis=1), "a count must be a whole number from 0 up."),
        (made.isna().sum(axis=1) == 1, "only one of the two counts is given."),
    ]:
        if wrong.any():
            raise row_error(table, wrong.idxmax(), problem)
    if made.sum().sum() > MOST_COUNTED:
        raise InputError(f"{table.attrs['path']} counts over {MOST_COUNTED:,} decisions. Pick some with --where.")
    others = table.drop(columns=COUNTS)
    names = [name for name in others if not others[name].str.fullmatch(r"[-+\d.,e]*").all()]
    groups = []
    for _, part in table.groupby(names, sort=False) if names else [((), table)]:
        m0, ups, downs = counts.loc[part.index].fillna(0).to_numpy().T
        repeats = np.concatenate([ups, downs]).astype(int)
        decisions = {"m0": np.tile(m0, 2).repeat(repeats), "spin": np.repeat([1, -1], len(m0)).repeat(repeats)}
        groups.append(({str(name): part[name].iloc[0] for name in names}, pd.DataFrame(decisions)))
    return groups


def _heard_by_all(rows: pd.DataFrame) -> pd.DataFrame:
    last = rows.assign(step=rows["step"] + 1, peer_sum=rows["spin"], peers=rows["spin"].abs())
    everyone, own = (
        rows.join(last.groupby(keys)[["peers", "peer_sum"]].sum(), on=keys)[["peers", "peer_sum"]].fillna(0)
        for keys in (["run", "step"], ["run", "step", "agent"])
    )
    return everyone - own


def _heard_on(rows: pd.DataFrame, network: "nx.Graph[Any]") -> pd.DataFrame:
    graph = nx.relabel_nodes(network, str)
    if strangers := set(graph) - set(rows["agent"]):
        raise InputError(f"The network names the agent {min(strangers)!r}, who is not in the traces.")
    ties = pd.DataFrame(
        list(graph.to_directed().edges(data="weight", default=1)), columns=["speaker", "agent", "weight"]
    )
    said = rows[["run", "step", "agent", "spin"]].rename(columns={"agent": "speaker"}).merge(ties, on="speaker")
    said = said.assign(step=said["step"] + 1, peers=said["spin"].abs(), peer_sum=said["spin"] * said["weight"])
    keys = ["run", "step", "agent"]
    return rows.join(said.groupby(keys)[["peers", "peer_sum"]].sum(), on=keys)[["peers", "peer_sum"]].fillna(0)
