"""The report on a task with measures of its own: bias and performance, before and after the debate."""

from typing import Any

import pandas as pd

from llmabm import Findings, Plot, Results
from llmabm.intervals import Estimate, as_numbers, estimate, share
from llmabm.models.debate.plots import curves, title
from llmabm.models.debate.tasks import TASKS, Measure
from llmabm.plotting import GREY, color, legend_below, new_axes

METHODS = (
    "Agents answered alone and then revised their answers in synchronous rounds, seeing their neighbours' last ones, "
    "after Okawa (2026, arXiv:2608.02827). The bias norm is the distance of a measure's final mean from neutral."
)
LEANS = {
    "token_bias": "lean toward the letter A, whatever it stands for (log-odds, alone)",
    "content_bias": "lean toward giving Jane the chore, whichever letter that is (log-odds, alone)",
}


def measures_of(results: Results) -> dict[str, Measure]:
    """Those of the runs' tasks. A task that is one fixed question has none."""
    tasks = [TASKS[part.parameters["task"]] for _, part in results.split(["task"])]
    return {name: measure for task in tasks for name, measure in task.reported.items() if name in results.runs}


def estimates(results: Results) -> dict[str, Estimate]:
    """Each measure before and after the debate, and its change. Intervals count items, and not their repeats."""
    units, found = _units(results.runs), {}
    for name, measure in measures_of(results).items():
        first, final = units[f"first_{name}"], units[name]
        found[f"initial_{name}"] = _mean(first, is_share=measure.is_share)
        found[f"final_{name}"] = _mean(final, is_share=measure.is_share)
        found[f"change_in_{name}"] = _mean(final - first)
    if "token_bias" in units:
        found["mean_token_bias"] = _mean(units["token_bias"])
    if "content_bias" in units and "jane_chore" in units:
        found["mean_content_bias"] = _mean(units["content_bias"])
        found["content_less_token_bias"] = _mean(units["content_bias"].abs() - units["token_bias"].abs())
    return found


def analyse(results: Results) -> Findings:
    """Items and swaps are pooled."""
    varied, measures = [name for name in results.varied if name not in ("item", "swap")], measures_of(results)
    cells = list(results.split(varied))
    table = pd.DataFrame([values | _row(cell.runs, measures) for values, cell in cells])
    pooled, statements = estimates(results), []
    if "spin" in results.runs.get("agents", pd.Series([results.parameters.get("agents")])).tolist():
        statements.append("These agents are rule-based. They ask no LLM, and do not read the task.")
    statements += [
        f"Final {measure.meaning}, over all runs: {pooled[f'final_{name}']}, against {measure.chance:g} by chance. "
        f"The debate changed it by {pooled[f'change_in_{name}']}."
        for name, measure in measures.items()
    ]
    statements += [
        f"Mean {words}: {pooled[f'mean_{name}']}." for name, words in LEANS.items() if f"mean_{name}" in pooled
    ]
    series = [(label or "after the debate", rows) for label, rows in curves(results, table, "temperature")]
    plots = [_by_temperature(series, name, measure, title(results)) for name, measure in measures.items()]
    biases = [each for each in measures.items() if each[1].is_bias]
    scores = [each for each in measures.items() if not each[1].is_bias]
    if biases and scores and len(table) > 1:
        plots.insert(0, _trade_off(series, biases[0], scores[0], title(results)))
    each_setting = as_numbers([values | estimates(cell) for values, cell in cells])
    return Findings(statements, table, plots, {"measures": each_setting, **as_numbers([pooled])[0]}, METHODS)


def _units(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each item, or for each seed where a task has no items or the runs share one."""
    many_items = "item" in runs and runs["item"].notna().all() and runs["item"].nunique() > 1
    return runs.groupby("item" if many_items else "seed").mean(numeric_only=True)


def _mean(values: "pd.Series[float]", *, is_share: bool = False) -> Estimate:
    values = values.dropna()
    if is_share and len(values) > 1 and values.isin([0, 1]).all():
        return share(values)
    found = estimate(list(values) or [float("nan")])
    return found.within(0, 1) if is_share else found


def _row(runs: pd.DataFrame, measures: dict[str, Measure]) -> dict[str, float]:
    units, row = _units(runs), {"abs_m": runs["abs_m"].mean()}
    for name in measures:
        row |= {
            f"first_{name}": units[f"first_{name}"].mean(),
            name: units[name].mean(),
            f"{name}_sem": units[name].sem(),
        }
    return {"runs": len(runs)} | {name: round(value, 12) + 0.0 for name, value in row.items()}  # 0, and not 1.9e-18.


def _by_temperature(series: list[tuple[str, pd.DataFrame]], name: str, measure: Measure, title: str) -> Plot:
    is_swept = "temperature" in series[0][1]
    figure, axes = new_axes("temperature" if is_swept else "", measure.meaning, title)
    for index, (label, rows) in enumerate(series):
        x: Any = rows["temperature"] if is_swept else [index]
        axes.errorbar(x, rows[name], rows[f"{name}_sem"], fmt="o-", color=color(index), capsize=3, label=label)
        first = None if index else "step 0"
        axes.plot(x, rows[f"first_{name}"], "o:", color=color(index), markerfacecolor="white", label=first)
    axes.axhline(measure.chance, color=GREY, linestyle="--", label="chance")
    if not is_swept:
        axes.set_xticks([])
    legend_below(figure)
    caption = "Filled points are final means with standard errors. Hollow ones are step 0, before anyone was heard."
    return Plot(name, figure, caption)


def _trade_off(
    series: list[tuple[str, pd.DataFrame]], across: tuple[str, Measure], up: tuple[str, Measure], title: str
) -> Plot:
    (bias, of_bias), (score, of_score) = across, up
    figure, axes = new_axes(f"bias norm: {of_bias.meaning}", of_score.meaning, title)
    for index, (label, rows) in enumerate(series):
        norms, errors = (rows[bias] - of_bias.chance).abs(), (rows[f"{score}_sem"], rows[f"{bias}_sem"])
        axes.errorbar(norms, rows[score], *errors, fmt="o", color=color(index), elinewidth=0.6, label=label)
        offset = 5, 5 - 16 * index
        for temperature, x, y in zip(rows.get("temperature", []), norms, rows[score], strict=False):
            axes.annotate(f"T = {temperature:g}", (x, y), xytext=offset, textcoords="offset points", color=color(index))
    axes.axhline(of_score.chance, color=GREY, linestyle="--", label="chance")
    legend_below(figure)
    caption = "Bias against performance: a point for each setting, with standard errors. Up and to the left is better."
    return Plot("trade_off", figure, caption)
