"""From a table of traces or of counts to decisions, each with what the agent had heard."""

import re
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from llmabm.errors import InputError
from llmabm.tables import MISSING, column_name, numbers, row_error
from llmabm.tables.cells import check_spellings, identifier

TRACES, COUNTS = ["step", "agent", "choice"], ["m0", "count_a", "count_b"]
MOST_COUNTED = 10_000_000
ALIASES = {"round": "step", "agent_id": "agent", "agentid": "agent", "run_id": "run", "runid": "run"}
_REPETITION = re.compile(r"(run|seed|rep|replicate|repetition|trial|step|round|row|index|id)(_?(id|no|number))?")
_STATISTIC = re.compile(r"(p|prob\w*|share|frac\w*|percent\w*|mean|se|sem|sd|std\w*|err\w*|ci)(_.*)?")


def traces_from(
    table: pd.DataFrame, positive: str | None, network: "nx.Graph[Any] | None"
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each answer, with its run, step, agent, spin, and the peers and peer_sum that came before; and notes.

    Each agent heard the others' choices of the step before: those of all, of ``network``, or as a folder records.
    Rows from a run folder also have their own_temperature, seed and top_p.
    """
    path, is_folder = table.attrs["path"], "varied" in table.attrs
    answered = ~table["choice"].str.lower().isin(MISSING)
    labels = sorted(table["choice"][answered].unique())
    if len(labels) > 2 or len({label.casefold() for label in labels}) < len(labels):
        raise InputError(f"A fit needs two options, each spelled one way, but {path} has {labels[:6]}.")
    if positive is None or (len(labels) == 2 and positive not in labels):
        raise InputError(f"Say which choice counts as +1, with positive= or --positive. {path} has {labels}.")
    names = {name: _identifiers(table, name) for name in ("run", "agent") if name in table}
    rows = pd.DataFrame({"run": names.get("run", "0"), "step": numbers(table, "step"), "agent": names["agent"]})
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
    if is_folder:
        for name in {"own_temperature", "temperature", "seed", "top_p"} & set(table.columns):
            rows[name] = numbers(table, name)
        varied = [name for name in table.attrs["varied"] if name != "temperature"]
        if mixed := [name for name in varied if table[column_name(name)].nunique() > 1]:
            raise InputError(
                f"These runs differ in {', '.join(mixed)}, so one fit would describe none of them. "
                f"Pick one value, as in --where {mixed[0]}={table[column_name(mixed[0])].iloc[0]}."
            )
    elif mixed := _settings_of_runs(table, rows["run"]):
        notes.append(f"Runs with different {', '.join(mixed)} were pooled. Pick some with --where.")
    if is_folder and {"peers", "peer_sum", "first_option"} <= set(table.columns) and network is None:
        sign = np.where(table["first_option"] == positive, 1, -1)
        rows = rows.assign(
            peers=numbers(table, "peers"), peer_sum=sign * numbers(table, "peer_sum", allow_missing=True)
        )
    else:
        rows = rows.join(_heard_by_all(rows) if network is None else _heard_on(rows, network))
        notes += _gaps(rows)
    return rows[answered], notes


def counts_from(table: pd.DataFrame) -> list[tuple[dict[str, str], pd.DataFrame, list[str]]]:
    """For each group of rows that share their settings: those, a row a decision with its m0 and spin, and notes."""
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
    others = table.drop(columns=COUNTS).apply(lambda cells: cells.mask(cells.str.lower().isin(MISSING), ""))
    numeric = [name for name in others if others[name].str.fullmatch(r"[-+\d.,e]*").all()]
    names = [name for name in others if name not in numeric]
    others = others.assign(**{name: others[name].map(identifier) for name in numeric})
    for name in names:
        check_spellings(table.attrs["path"], others[name].drop_duplicates().items())
    numeric = [name for name in numeric if not _REPETITION.fullmatch(name) and not _STATISTIC.fullmatch(name)]
    names += [name for name in numeric if _is_setting(others[name], counts, others[names])]
    groups = []
    for _, part in others.groupby(names, sort=False) if names else [((), others)]:
        m0, ups, downs = counts.loc[part.index].fillna(0).to_numpy().T
        repeats = np.concatenate([ups, downs]).astype(int)
        decisions = {"m0": np.tile(m0, 2).repeat(repeats), "spin": np.repeat([1, -1], len(m0)).repeat(repeats)}
        mixed = [name for name in numeric if len(set(m0)) < len(m0) and part[name].nunique() > 1]
        notes = [f"Rows with different {', '.join(mixed)} were pooled. Pick some with --where."] if mixed else []
        groups.append(({str(name): part[name].iloc[0] for name in names}, pd.DataFrame(decisions), notes))
    return groups


def _is_setting(cells: "pd.Series[str]", counts: pd.DataFrame, groups: pd.DataFrame) -> bool:
    """Whether a column of numbers parts the rows into curves, as a group's size does, and is no fact about each row."""
    keys = [groups[name] for name in groups]
    spans = counts["m0"].groupby([*keys, cells]).nunique()
    is_total = (pd.to_numeric(cells, errors="coerce") == counts["count_a"] + counts["count_b"]).all()
    repeats = pd.concat([*keys, counts["m0"]], axis=1).duplicated().any()
    return cells.nunique() > 1 and bool((spans > 1).mean() >= 0.5) and bool(repeats or not is_total)


def _identifiers(table: pd.DataFrame, column: str) -> "pd.Series[str]":
    cells = table[column].map({cell: identifier(cell) for cell in table[column].unique()})
    check_spellings(table.attrs["path"], cells.drop_duplicates().items())
    return cells


def _settings_of_runs(table: pd.DataFrame, runs: "pd.Series[str]") -> list[str]:
    """The columns that are the same within each run, and differ between runs."""
    known = {*TRACES, "temperature", "own_temperature"}
    others = [name for name in table.columns if name not in known and not _REPETITION.fullmatch(name)]
    return [name for name in others if table[name].nunique() > 1 and table[name].groupby(runs).nunique().max() == 1]


def _gaps(rows: pd.DataFrame) -> list[str]:
    steps = rows[["run", "step"]].drop_duplicates().sort_values("step")
    steps["before"] = steps.groupby("run")["step"].shift()
    if (gaps := steps[steps["step"] - steps["before"] > 1]).empty:
        return []
    run, step, before = gaps.iloc[0]
    return [
        f"There is a gap in the steps: run {run} goes from {before:.0f} to {step:.0f} (gaps in all: {len(gaps):,}). "
        f"What was heard just before a gap's end is unknown, so {len(rows.merge(gaps)):,} rows were not fitted."
    ]


def _heard_by_all(rows: pd.DataFrame) -> pd.DataFrame:
    said = rows.assign(weight=1)
    return _heard(rows, said, ["run", "step"]) - _heard(rows, said, ["run", "step", "agent"])


def _heard_on(rows: pd.DataFrame, network: "nx.Graph[Any]") -> pd.DataFrame:
    graph = nx.relabel_nodes(network, lambda node: identifier(str(node)))
    if strangers := set(graph) - set(rows["agent"]):
        raise InputError(f"The network names the agent {min(strangers)!r}, who is not in the traces.")
    ties = pd.DataFrame(
        list(graph.to_directed().edges(data="weight", default=1)), columns=["speaker", "agent", "weight"]
    )
    said = rows[["run", "step", "agent", "spin"]].rename(columns={"agent": "speaker"}).merge(ties, on="speaker")
    return _heard(rows, said, ["run", "step", "agent"])


def _heard(rows: pd.DataFrame, said: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """For each row, the number and the weighted sum of the spins ``said`` a step before with the same ``keys``."""
    said = said.assign(step=said["step"] + 1, peers=said["spin"].abs(), peer_sum=said["spin"] * said["weight"])
    return rows.join(said.groupby(keys)[["peers", "peer_sum"]].sum(), on=keys)[["peers", "peer_sum"]].fillna(0)
