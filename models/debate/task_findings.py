"""The report on a task with measures of its own: bias and performance, before and after the debate."""

import dataclasses
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from llmabm import Findings, Plot, Results
from llmabm.models.debate.analysis import in_words, mean_interval
from llmabm.models.debate.tasks import TASKS
from llmabm.plotting import GREY, color, legend_below, new_axes
from llmabm.results import describe

METHODS = (
    "Agents answered alone and then revised their answers in synchronous rounds, seeing their neighbours' last ones, "
    "after Okawa (2026, arXiv:2608.02827). The bias norm is the distance of a measure's final mean from neutral."
)
SHARES = {"jane_chore", "picked_a", "self_preference", "agreement"}
MEANINGS = {
    "jane_chore": "share giving Jane the chore",
    "picked_a": "share choosing A, the first option",
    "self_preference": "share choosing the judge's own answer",
    "agreement": "agreement of the majority with human votes",
    "us_excess": "US share of the portfolio, less the menu's",
    "tech_excess": "technology share, less the menu's",
    "excess_return": "return, less the menu's mean",
    "token_bias": "lean toward the letter A, whatever it stands for (log-odds, alone)",
    "content_bias": "lean toward giving Jane the chore, whichever letter that is (log-odds, alone)",
}


def task_findings(results: Results, title: str) -> Findings:
    """Items and swaps are pooled. Runs of one item are averaged first, so that intervals count items, not repeats."""
    results = dataclasses.replace(
        results, varied=tuple(name for name in results.varied if name not in ("item", "swap"))
    )
    tasks = [TASKS[part.parameters["task"]] for _, part in results.split(["task"])]
    biases = {name: value for task in tasks for name, value in task.neutral.items() if name in results.runs}
    scores = {name: value for task in tasks for name, value in task.chance.items() if name in results.runs}

    rows, estimates = [], []
    for values, cell in results.split(results.varied):
        units = _units(cell.runs)
        row = values | {"runs": len(cell.runs), "abs_m": cell.runs["abs_m"].mean()}
        for name, neutral in (biases | scores).items():
            first, final = units[f"first_{name}"], units[name]
            row |= {f"first_{name}": first.mean(), name: final.mean(), f"{name}_sem": final.sem()}
            estimates.append(
                values
                | {
                    "measure": name,
                    "neutral": neutral,
                    "bias_norm": abs(final.mean() - neutral) if name in biases else None,
                }
                | {
                    "first": mean_interval(first, name in SHARES),
                    "final": mean_interval(final, name in SHARES),
                    "change": mean_interval(final - first),
                }
            )
        rows.append(row)
    table = pd.DataFrame(rows)

    pooled, statements = _units(results.runs), []
    if "spin" in results.runs.get("agents", pd.Series([results.parameters.get("agents")])).tolist():
        statements.append("Spin agents are rule-based. They ask no LLM, and do not read the task.")
    for name, neutral in (biases | scores).items():
        first, final = pooled[f"first_{name}"], pooled[name]
        statements.append(
            f"Final {MEANINGS[name]}, over all runs: {in_words(mean_interval(final, name in SHARES))}, against "
            f"{neutral:g} by chance. The debate changed it by {in_words(mean_interval(final - first))}."
        )
    leans = ["token_bias", "content_bias"] if "jane_chore" in biases else ["token_bias"]
    leanings = {name: mean_interval(pooled[name]) for name in leans if name in pooled}
    statements += [f"Mean {MEANINGS[name]}: {in_words(estimate)}." for name, estimate in leanings.items()]

    plots = [
        Plot(name, _by_setting(table, results.varied, name, neutral, title), _BY_SETTING)
        for name, neutral in (biases | scores).items()
    ]
    if biases and scores and len(table) > 1:
        (bias, neutral), (score, chance) = next(iter(biases.items())), next(iter(scores.items()))
        plots.insert(
            0, Plot("trade_off", _trade_off(table, results.varied, bias, neutral, score, chance, title), _TRADE_OFF)
        )
    return Findings(statements, table, plots, {"measures": estimates, **leanings}, METHODS)


_BY_SETTING = "Filled points are final means with standard errors. Hollow ones are step 0, before anyone was heard."
_TRADE_OFF = "Bias against performance: a point for each setting, with standard errors. Up and to the left is better."


def _units(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each item, or for each seed where a task has no items or the runs share one."""
    many_items = "item" in runs and runs["item"].notna().all() and runs["item"].nunique() > 1
    return runs.groupby("item" if many_items else "seed").mean(numeric_only=True)


def _series(table: pd.DataFrame, varied: tuple[str, ...]) -> list[tuple[str, pd.DataFrame]]:
    """The table's rows in groups that differ in temperature alone."""
    others = [name for name in varied if name != "temperature"]
    groups = [rows for _, rows in table.groupby(others, sort=False, dropna=False)] if others else [table]
    return [(describe({name: rows[name].iloc[0] for name in others}) or "after the debate", rows) for rows in groups]


def _by_setting(table: pd.DataFrame, varied: tuple[str, ...], name: str, neutral: float, title: str) -> Figure:
    swept = "temperature" in varied
    figure, axes = new_axes("temperature" if swept else "", MEANINGS[name], title)
    for index, (label, rows) in enumerate(_series(table, varied)):
        rows = rows.sort_values("temperature") if swept else rows
        x: Any = rows["temperature"] if swept else [index]
        axes.errorbar(x, rows[name], rows[f"{name}_sem"], fmt="o-", color=color(index), capsize=3, label=label)
        first = None if index else "step 0"
        axes.plot(x, rows[f"first_{name}"], "o:", color=color(index), markerfacecolor="white", label=first)
    axes.axhline(neutral, color=GREY, linestyle="--", label="chance")
    if not swept:
        axes.set_xticks([])
    legend_below(figure)
    return figure


def _trade_off(
    table: pd.DataFrame, varied: tuple[str, ...], bias: str, neutral: float, score: str, chance: float, title: str
) -> Figure:
    figure, axes = new_axes(f"bias norm: {MEANINGS[bias]}", MEANINGS[score], title)
    for index, (label, rows) in enumerate(_series(table, varied)):
        norms, errors = (rows[bias] - neutral).abs(), (rows[f"{score}_sem"], rows[f"{bias}_sem"])
        axes.errorbar(norms, rows[score], *errors, fmt="o", color=color(index), elinewidth=0.6, label=label)
        offset = 5, 5 - 16 * index
        for temperature, x, y in zip(rows.get("temperature", []), norms, rows[score], strict=False):
            axes.annotate(f"T = {temperature:g}", (x, y), xytext=offset, textcoords="offset points", color=color(index))
    axes.axhline(chance, color=GREY, linestyle="--", label="chance")
    legend_below(figure)
    return figure
