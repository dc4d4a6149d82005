"""The part of the default report that shows agents' outcomes by their attributes."""

from typing import Any

import pandas as pd

from llmabm.analysis.findings import Findings, Plot
from llmabm.analysis.run_means import means_over_runs
from llmabm.plotting import COLORS, dot_plot
from llmabm.results import Results, at_last_step, calls_of, numeric

MOST_COLUMNS, MOST_VALUES, MOST_PANELS, LONGEST_ANSWER = 6, 8, 4, 80
RECORDED_ONCE = (
    "Each agent has one row, so the report has to guess which agent reporters are outcomes. "
    "To avoid that, call self.datacollector.collect(self) at the end of __init__ too."
)


def agents_outcomes(results: Results, conditions: "pd.Series[Any]") -> Findings:
    """An outcome changes in some agent during a run, and an attribute does not."""
    agents = results.agents[results.agents["run"].isin(conditions.index)]
    if agents.empty or not (names := [name for name in agents.columns if name not in ("run", "step", "agent")]):
        return Findings()
    numbers = numeric(agents, set())
    agents = agents.astype({name: "string" for name in names if name not in numbers})
    last = at_last_step(agents)
    counts = agents.groupby(["run", "agent"])[["step", *names]].nunique(dropna=False).max()
    runs, of_rows = last["run"], last["run"].map(conditions)
    usable = [name for name in names if last[name].notna().any() and not _is_an_id(last[name], runs)]
    outcomes = [name for name in names if counts[name] > 1] or _answers(last[usable], results)
    attributes = [name for name in usable if name not in outcomes]
    if is_guessed := counts["step"] == 1 and len(usable) > 1:
        outcomes, attributes = outcomes or usable, attributes or usable
    outcomes = [name for name in names if name in outcomes or last[name].isna().all()]

    groups = {name: each for name in attributes if (each := _groups(last[name], of_rows)) is not None}
    outcomes = [name for name in outcomes if name in numbers or _is_closed(last[name])]
    found = Findings([RECORDED_ONCE] if is_guessed else [])
    if left_out := ", ".join([*outcomes[MOST_COLUMNS:], *list(groups)[MOST_COLUMNS:]]):
        found += Findings([f"These agent reporters are left out, and are in agents.csv: {left_out}."])
    for outcome in outcomes[:MOST_COLUMNS]:
        own = [groups[name] for name in list(groups)[:MOST_COLUMNS] if name != outcome]
        found += _by_groups(last[outcome], [pd.Series("all agents", last.index), *own], runs, of_rows)
    return found


def _answers(columns: pd.DataFrame, results: Results) -> list[str]:
    """The columns that hold only options which the LLM was offered."""
    with calls_of(results) as store:
        offered = store.options()
    values = {name: pd.Series(columns[name].dropna().unique()).convert_dtypes().astype(str) for name in columns.columns}
    return [name for name, own in values.items() if own.isin(offered).all()]


def _is_an_id(values: "pd.Series[Any]", runs: "pd.Series[Any]") -> bool:
    """No two agents of a run share an id or a name. Two values alone may be roles, such as buyer and seller."""
    is_shared = pd.concat([values, runs], axis=1).dropna().duplicated().any()
    return not (is_shared or values.nunique() <= 2 or pd.api.types.is_float_dtype(values))


def _is_closed(texts: "pd.Series[Any]") -> bool:
    """Whether these are a few short answers, and not free text."""
    is_few = texts.nunique() <= MOST_VALUES and (texts.dropna().str.len() <= LONGEST_ANSWER).all()
    return bool(is_few and (texts.nunique() <= 2 or texts.dropna().duplicated().any()))


def _groups(values: "pd.Series[Any]", conditions: "pd.Series[Any]") -> "pd.Series[Any] | None":
    """Each agent's group by one attribute, as an ordered label. Numbers with many values are cut into thirds."""
    name, values = values.name, values.convert_dtypes()
    if values.groupby(conditions, observed=True).nunique().max() < 2:
        return None
    if values.nunique() <= MOST_VALUES:
        labels = values.astype("category").cat.rename_categories(lambda value: f"{name}={value}")
    elif pd.api.types.is_numeric_dtype(values):
        thirds = pd.cut(values.astype(float).rank(pct=True), [0, 1 / 3, 2 / 3, 1], labels=["low", "middle", "high"])
        ends = values.groupby(thirds, observed=True).agg(["min", "max"]).itertuples()
        labels = thirds.cat.rename_categories(
            {third: f"{third} {name} ({low:g} to {high:g})" for third, low, high in ends}
        )
    else:
        return None
    return labels.cat.add_categories(f"no {name}").fillna(f"no {name}")


def _by_groups(
    outcome: "pd.Series[Any]", groupings: "list[pd.Series[Any]]", runs: "pd.Series[Any]", conditions: "pd.Series[Any]"
) -> Findings:
    name, is_text = str(outcome.name), outcome.dtype == "string"
    are_shares = is_text or pd.api.types.infer_dtype(outcome) == "boolean"
    answers = sorted(outcome.dropna().unique()) if is_text else []
    measures = {f"share: {answer}": outcome == answer for answer in answers} if is_text else {"mean": outcome}
    rows, panels = [], {measure: dict[str, Any]() for measure in measures}
    for groups in groupings:
        means = {measure: means_over_runs(each, runs, groups, conditions) for measure, each in measures.items()}
        sizes = outcome.groupby([groups, conditions], observed=True).agg(["size", "count"])
        for (group, condition), size, count in sizes.itertuples():
            own = {measure: means[measure][group, condition] for measure in measures}
            own = {measure: each.within(0, 1) if are_shares else each for measure, each in own.items()}
            about = {"group": group, **({"condition": condition} if condition else {})}
            rows.append({**about, **own, "agents": size, "missing": size - count})
            for measure in own if condition in conditions.cat.categories[: len(COLORS)] else ():
                panels[measure].setdefault(group, {})[condition] = own[measure]
    table = Findings.of_rows(f"agents_{name}", rows, f"Agents' {name} at the last step")
    if len(rows) < 2 or outcome.isna().all():
        return table
    drawn = list(measures)[-1 if len(measures) == 2 else -MOST_PANELS :]
    caption = f"Agents' {name} at the last step. " + (
        "Each run's agents are averaged first, and lines are 95% intervals over runs."
        if runs.nunique() > conditions.nunique()
        else "One run gives no interval, since its agents may sway each other. A sweep with --runs 5 gives one."
    )
    if len(measures) > MOST_PANELS or conditions.nunique() > len(COLORS):
        caption += " The table has more."
    figure = dot_plot({f"{name}, {measure}": panels[measure] for measure in drawn})
    for axes in figure.axes if are_shares else ():
        axes.set_xlim(-0.05, 1.05)
    return table + Findings(plots=[Plot(f"agents {name}", figure, caption)])
