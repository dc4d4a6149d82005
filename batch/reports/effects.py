"""The part of a report that sets conditions against each other."""

import itertools
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from llmabm import Findings, InputError, Plot
from llmabm.batch.reports.overview import numeric
from llmabm.effects import Effect, contrasts, corrected, forest_plot, interactions
from llmabm.results import describe
from llmabm.tables import column_name

MOST_CONTRASTS, MOST_ROWS_DRAWN, PANELS = 600, 30, 3
METHOD = (
    "Each effect is a mean difference between runs that share a seed, with a paired t interval of 95%. Other varied "
    "settings are averaged over. Holm's correction counts every contrast in the table. Runs needed are for a power of "
    "80% at the effect that was seen, which is rough where the interval is wide."
)

Effects = dict[str, dict[str, Effect]]
"""For each outcome, its effects by their labels."""


def as_cell(value: Any) -> Any:
    """A setting's value as ``results.csv`` holds it."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def outcomes_of(runs: pd.DataFrame, settings: Sequence[str]) -> list[str]:
    return [name for name in numeric(runs, {"run", "seed", *settings}) if runs[name].nunique() > 1]


def sweep_effects(
    runs: pd.DataFrame, vary: Mapping[str, list[Any]], settings: Sequence[str], only: str = ""
) -> Findings:
    """Each value of each varied setting against its first, and each two's interaction; or ``only`` those of one."""
    controls = {name: as_cell(values[0]) for name, values in vary.items() if len(values) > 1}
    outcomes, effects, left_out = outcomes_of(runs, settings), dict[str, dict[str, Effect]](), []
    if runs["seed"].nunique() < 2 or not controls:
        return Findings()
    for outcome in outcomes:
        if sum(map(len, effects.values())) >= MOST_CONTRASTS:
            left_out.append(outcome)
            continue
        table = runs[[outcome, "seed", *controls]]
        table.attrs["varied"] = list(controls)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # The table gives each one's pairs.
                effects[outcome] = dict(itertools.islice(_of_outcome(table, outcome, controls, only), MOST_CONTRASTS))
        except InputError:  # Such as a value that is infinite, or that no two conditions both have.
            left_out.append(outcome)
    found = effects_findings(effects, METHOD)
    if left_out:
        found.statements.append(
            f"The table of effects leaves out {', '.join(left_out)}. `llmabm effects` takes any one."
        )
    return found


def effects_findings(effects: Effects, method: str) -> Findings:
    keys = [(outcome, label) for outcome, own in effects.items() for label in own]
    if not keys:
        return Findings()
    fixed = corrected([effects[outcome][label] for outcome, label in keys])
    rows = [
        {"outcome": outcome, "contrast": label, **effect_row(each)}
        for (outcome, label), each in zip(keys, fixed, strict=True)
    ]
    values = [
        {"outcome": outcome, "contrast": label, **each._asdict()}
        for (outcome, label), each in zip(keys, fixed, strict=True)
    ]
    drawn = {name: dict(itertools.islice(own.items(), MOST_ROWS_DRAWN)) for name, own in list(effects.items())[:PANELS]}
    caption = f"Effects. {method} A filled dot's interval leaves out zero."
    caption += " The table has more." if sum(map(len, drawn.values())) < len(keys) else ""
    plots = [Plot("effects", forest_plot(drawn), caption)]
    return Findings(plots=plots, values={"effects": values}, more_tables={"Effects": pd.DataFrame(rows, dtype=object)})


def level_label(level: Any) -> str:
    return " × ".join(map(str, level)) if isinstance(level, tuple) else str(level)


def effect_row(effect: Effect) -> dict[str, Any]:
    row = {"n": effect.n, "effect (95% interval)": str(effect), "p": effect.p}
    row |= {} if effect.p_corrected is None else {"corrected p": effect.p_corrected}
    return row | {"runs needed": effect.runs_needed, "detectable": effect.detectable}


def contrast_label(factor: str, level: Any, control: Any) -> str:
    return f"{describe({factor: level}, 30)} vs {describe({'': control}, 30)[1:]}".removeprefix("condition=")


def _of_outcome(
    table: pd.DataFrame, outcome: str, controls: Mapping[str, Any], only: str
) -> Iterator[tuple[str, Effect]]:
    if len({column_name(name) for name in table}) < len(table.columns):
        raise InputError("Two columns differ by case alone.")
    for factor, control in [(only, controls[only])] if only else controls.items():
        for each in contrasts(table, outcome, factor, control, "seed", [name for name in controls if name != factor]):
            yield contrast_label(factor, each.level, control), each
    for both in (both for both in itertools.combinations(controls, 2) if only in ("", *both)):
        others = [name for name in controls if name not in both]
        for each in interactions(table, outcome, {name: controls[name] for name in both}, "seed", others):
            yield " × ".join(describe({name: level}, 30) for name, level in zip(both, each.level, strict=True)), each
