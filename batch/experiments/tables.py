"""A folder's runs as tables: for its effects, and for R or Stata."""

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from llmabm import InputError
from llmabm.analysis import arms
from llmabm.batch.experiments.continuing import finished
from llmabm.batch.folders.folder import RunFolder
from llmabm.batch.plans.forks import PARENT
from llmabm.batch.plans.plan import CONDITION
from llmabm.effects import Effect, contrasts, corrected, interactions
from llmabm.errors import unknown
from llmabm.results import at_last_step, numeric
from llmabm.tables import column_name, read_table


class Runs(NamedTuple):
    """A row a run. A folder has ``factors``, each with its values, and its runs are paired by seed."""

    table: pd.DataFrame
    factors: Mapping[str, list[Any]]
    tied: list[str]
    """The settings that follow from a run's condition."""

    def factor(self, name: str | None) -> str:
        """By default, the conditions, or a fork's branch, or the one varied setting."""
        if name is None and (len(self.factors) == 1 or next(iter(self.factors), "") in (CONDITION, "branch")):
            return next(iter(self.factors))
        if name is None:
            raise InputError(f"Name the --factor{': one of ' if self.factors else ''}{', '.join(self.factors)}.")
        known = {column_name(each): each for each in [*self.factors, *self.tied]}
        if known and column_name(name) not in known:
            raise unknown("factor", name, known.values())
        return known.get(column_name(name), name)

    def control(self, factor: str, level: Any) -> Any:
        """By default the first value of the sweep, which after an extension need not be that of its first run."""
        if level is None and factor not in self.factors:
            raise InputError(f"Name the --control, which is one level of {factor}.")
        return self.factors[factor][0] if level is None else level

    def pairing(self, pair: str | None, *factors: str) -> tuple[str | None, list[str]]:
        """The column that matches runs, and the other settings to match them on."""
        if not self.factors:
            return pair, []
        if pair not in (None, "seed"):
            raise InputError("A folder's runs are paired by seed. For another pairing, give its results.csv.")
        used = {*factors, *([CONDITION] if set(factors) & set(self.tied) else [])}
        return "seed", [name for name in self.factors if name not in used]


def runs_in(source: str | os.PathLike[str] | pd.DataFrame, outcome: str) -> Runs:
    if isinstance(source, pd.DataFrame):
        return Runs(source, {}, [])
    if not Path(source).is_dir():
        return Runs(read_table(Path(source), [column_name(outcome)]), {}, [])
    folder = finished(source)
    table, factors = folder.results.copy(), dict(folder.manifest["vary"])
    if column_name(outcome) not in map(column_name, table.columns) and not folder.manifest.get("forks"):
        table = _with_agents_mean(table, folder, outcome)
    if folder.manifest.get("forks"):
        from llmabm.analysis.fork_report import BRANCH, with_parent  # matplotlib is slow to import.

        table, factors = with_parent(table, _parent(folder)), {BRANCH: ["parent", "fork"]} | factors
    if not factors:
        raise InputError(f"{source} varies nothing, so it has no contrast. Sweep a setting or conditions, or fork it.")
    table.attrs |= {"varied": list(factors), "path": str(source)}
    return Runs(table, factors, list(next(iter(folder.manifest.get("conditions", {}).values()), {})))


def arm_rows(folder: RunFolder, outcome: str, factor: str | None) -> pd.DataFrame | None:
    """The rows to compare, if the contrast is between arms within a run. A varied setting comes first."""
    varied = folder.manifest["vary"]
    if arms.OUTCOMES not in folder.own_tables or folder.manifest.get("forks") or (varied and factor in (None, *varied)):
        return None
    outcomes = folder.table(arms.OUTCOMES)
    if not arms.names_arms(factor, factors := arms.factors_in(outcomes)):
        if factors and not varied:
            raise unknown("factor", str(factor), factors)
        return None
    if varied:
        raise InputError(f"{folder.path} varies {', '.join(varied)}. Its report compares the arms in each setting.")
    return arms.rows_of(arms.first_run(outcomes), outcome, factor)


def _with_agents_mean(results: pd.DataFrame, folder: RunFolder, outcome: str) -> pd.DataFrame:
    """An agent reporter as a result: its mean over the agents, at each run's last step."""
    agents = folder.agents
    if "run" not in agents or outcome not in numeric(agents, {"run", "step", "agent"}):
        return results
    logging.getLogger(__name__).info("%s is taken as its mean over the agents, at each run's last step.", outcome)
    last = at_last_step(agents)
    return results.assign(**{outcome: results["run"].map(last[outcome].astype(float).groupby(last["run"]).mean())})


def effects(
    source: str | os.PathLike[str] | pd.DataFrame,
    outcome: str,
    factor: str | None = None,
    control: Any = None,
    *,
    pair: str | None = None,
    unit: str | None = None,
    by: str | None = None,
    by_control: Any = None,
    correction: str | None = None,
) -> list[Effect]:
    """Compare each level of a factor with the control, in a sweep, a fork, a run with arms, or any table.

    Args:
        source: A folder, whose runs are paired by seed and averaged over its other settings; or a table or its file.
        outcome: A column of results: numbers, or yes and no.
        factor: By default, a folder's conditions, its branch, its one varied setting, or else its arms.
        control: By default, a folder's first level.
        pair: The column of a table that matches its rows. With none, they are independent.
        unit: The column of a table that names its independent units, such as lab groups. Rows that share a unit and a
            condition are averaged. "row" says that every row is independent. By default, any column of runs or seeds.
        by: A second factor, whose levels count equally in each effect. The interactions with it follow the effects.
        by_control: Its control.
        correction: "holm", "bonferroni" or "fdr", for the number of contrasts.

    Returns:
        An ``llmabm.effects.Effect`` for each level but the control.

    Raises:
        InputError: A column or level is not there, the folder has not finished, or a column puts a table's rows in
            groups and there is no ``unit``.

    Example::

        print(*effects("runs/demo", "abs_m", "temperature", 0.2))
    """
    folder = None if isinstance(source, pd.DataFrame) or not Path(source).is_dir() else finished(source)
    if folder and (rows := arm_rows(folder, outcome, factor)) is not None:
        if pair or unit or by:
            raise InputError("A run's arms take no --pair, --unit or --by. A questionnaire's report has them by group.")
        found = list(arms.arm_effects(rows, control).values())
        return corrected(found, correction) if correction else found
    runs = runs_in(source, outcome)
    if runs.factors and unit and column_name(unit) != "seed":
        raise InputError(
            "In a folder, the unit of analysis is the seed. To use another --unit, give its results.csv or agents.csv."
        )
    factor = runs.factor(factor)
    controls, second = {factor: runs.control(factor, control)}, [] if by is None else [runs.factor(by)]
    pair_on, within = runs.pairing(pair, factor)
    found = contrasts(
        runs.table, outcome, factor, controls[factor], pair_on, within if runs.factors else second, unit=unit
    )
    for name in second:
        controls[name] = runs.control(name, by_control)
        found += interactions(runs.table, outcome, controls, *runs.pairing(pair, factor, name), unit=unit)
    return corrected(found, correction) if correction else found


def long_table(folder: str | os.PathLike[str], *, agents: bool = False) -> pd.DataFrame:
    """A run's or sweep's numbers in one long table, for R or Stata.

    Args:
        folder: A finished one. A fork's table has its parent's runs too, though not their agents.
        agents: Give a row for each agent and step, in place of the model's numbers.

    Returns:
        ``run``, the varied settings, ``seed``, ``step``, ``variable`` and ``value``. Each model reporter has a row a
        step, and each number of a run's summary has a row with no step. With ``agents``, the columns after ``step`` are
        ``agent`` and each agent reporter, which gets the prefix "agent_" if a setting has its name. A dot in a
        column's name becomes "_".

    Raises:
        InputError: It has not finished, a varied setting has the name of a later column, or it has no agents' rows.
    """
    from llmabm.analysis.fork_report import BRANCH, with_parent  # matplotlib is slow to import.

    source = finished(folder)
    runs, steps, manifest = source.results, source.agents if agents else source.model, source.manifest
    steps = steps if "run" in steps else steps.assign(run=0)
    keys = ["run"]
    if manifest.get("forks") and not agents:
        parent, keys = _parent(source), ["run", BRANCH]
        runs, steps = with_parent(runs, parent), with_parent(steps, {"results": parent["model"]})
    about = [*keys, *manifest["vary"], *next(iter(manifest.get("conditions", {}).values()), {}), "seed"]
    if clash := set(about) & ({"step", "agent"} if agents else {"step", "variable", "value"}):
        raise InputError(f"The long table has a column {min(clash)} of its own, so it cannot hold that setting.")
    if not agents:
        by_step = _melted(steps, [*keys, "step"], numeric(steps, {*keys, "step"}))
        steps = pd.concat([by_step, _melted(runs, keys, numeric(runs, set(about)))])
    elif steps.empty:
        raise InputError(f"{folder} has no agents' rows. Give the model's DataCollector some agent_reporters.")
    steps = steps.rename(columns={name: f"agent_{name}" for name in about if name not in keys})
    table = runs[about].merge(steps, on=keys).astype({"step": "Int64"})
    return table.rename(columns=lambda name: name.replace(".", "_"))


def _melted(table: pd.DataFrame, keys: list[str], measures: list[str]) -> pd.DataFrame:
    values: Any = table.set_index(keys)[measures].astype(float).rename_axis(columns="variable")
    return pd.DataFrame({"value": values.stack(future_stack=True)}).reset_index()


def _parent(folder: RunFolder) -> Any:
    with folder.store() as store:
        return json.loads(store.inputs()[PARENT, folder.manifest["forks"][-1]["parent"]].data)
