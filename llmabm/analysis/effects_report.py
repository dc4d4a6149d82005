"""The part of a report that sets conditions against each other."""

import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from llmabm.analysis.findings import Findings, Plot
from llmabm.effects import Effect, contrasts, corrected, forest_plot, interactions
from llmabm.effects.units import level_among, level_text
from llmabm.errors import InputError
from llmabm.results import describe, numeric
from llmabm.tables import column_name

MOST_CONTRASTS, MOST_ROWS_DRAWN, PANELS = 600, 30, 3
METHOD = (
    "Each effect is a mean difference between runs that share a seed, with an interval of 95%: the paired t, or an "
    "exact one for an outcome with two values. Runs that all differ alike get a sign test and no interval. The "
    "levels of other varied settings count equally. Holm's correction counts every contrast in the table. Runs needed "
    "are for a power of 80% at the effect that was seen, which is rough where the interval is wide."
)

Effects = dict[str, dict[str, Effect]]
"""For each outcome, its effects by their labels."""


def outcomes_of(runs: pd.DataFrame, settings: Sequence[str]) -> list[str]:
    return [name for name in numeric(runs, {"run", "seed", *settings}) if runs[name].nunique() > 1]


def sweep_effects(
    runs: pd.DataFrame, vary: Mapping[str, list[Any]], settings: Sequence[str], title: str, only: str = ""
) -> Findings:
    """Each value of each varied setting against its first, and each two's interaction; or ``only`` those of one."""
    factors = {name: values for name, values in vary.items() if len(values) > 1}
    outcomes, effects, left_out = outcomes_of(runs, settings), dict[str, dict[str, Effect]](), []
    if runs["seed"].nunique() < 2 or not factors:
        return Findings()
    for outcome in outcomes:
        if sum(map(len, effects.values())) >= MOST_CONTRASTS:
            left_out.append(outcome)
            continue
        table = runs[[outcome, "seed", *factors]]
        table.attrs["varied"] = list(factors)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # The table gives each one's pairs.
                paired = ((label, each) for label, each in _of_outcome(table, outcome, factors, only) if each.n)
                own = dict(itertools.islice(paired, MOST_CONTRASTS))
        except InputError:  # Such as a value that is infinite, or that no two conditions both have.
            own = {}
        if own:
            effects[outcome] = own
        else:
            left_out.append(outcome)
    note = f"The table of effects leaves out {', '.join(left_out)}. `llmabm effects` takes any one."
    return _table_and_plot(effects, title) + Findings([note] if left_out else [])


def _table_and_plot(effects: Effects, title: str) -> Findings:
    about = [{"outcome": outcome, "contrast": label} for outcome, own in effects.items() for label in own]
    if not about:
        return Findings()
    fixed = list(zip(about, corrected([each for own in effects.values() for each in own.values()]), strict=True))
    table = pd.DataFrame([names | effect_row(each) for names, each in fixed], dtype=object)
    drawn = {name: dict(itertools.islice(own.items(), MOST_ROWS_DRAWN)) for name, own in list(effects.items())[:PANELS]}
    caption = f"Effects. {METHOD} A filled dot has a p-value under 0.05."
    caption += " The table has more." if sum(map(len, drawn.values())) < len(about) else ""
    plots, values = [Plot("effects", forest_plot(drawn), caption)], [names | each.as_dict() for names, each in fixed]
    return Findings(plots=plots, values={"effects": values}, more_tables={title: table})


def level_label(level: Any) -> str:
    return " × ".join(map(str, level)) if isinstance(level, tuple) else str(level)


def effect_row(effect: Effect) -> dict[str, Any]:
    row = {"n": effect.n, "effect (95% interval)": str(effect), "p": effect.p}
    row |= {} if effect.p_corrected is None else {"corrected p": effect.p_corrected}
    return row | {"runs needed": effect.runs_needed, "detectable": effect.detectable, "method": effect.method}


def table_findings(outcome: str, effects: Sequence[Effect]) -> Findings:
    """The page of ``llmabm effects --out``."""
    labelled = {level_label(each.level): each for each in effects}
    method = "Each effect is a mean less the control's, with an interval of 95% by the method that the table names."
    table = pd.DataFrame([{"level": label, **effect_row(each)} for label, each in labelled.items()], dtype=object)
    return Findings([], table, [Plot("effects", forest_plot({outcome: labelled}), method)], {}, method)


def contrast_label(factor: str, level: Any, values: Sequence[Any]) -> str:
    """The first of ``values`` is the control."""
    label = f"{factor}={_short(level, values)} vs {_short(values[0], values)}"
    return label.removeprefix("condition=")


def _short(level: Any, values: Sequence[Any]) -> str:
    """Values that look alike once they are shortened are numbered."""
    texts, shown = [level_text(value) for value in values], [describe({"": value}, 30)[1:] for value in values]
    place = texts.index(level_among(texts, level, "the factor"))
    return shown[place] if shown.count(shown[place]) == 1 else f"{shown[place]} (value {place + 1})"


def _of_outcome(
    table: pd.DataFrame, outcome: str, factors: Mapping[str, list[Any]], only: str
) -> Iterator[tuple[str, Effect]]:
    if len({column_name(name) for name in table.columns}) < len(table.columns):
        raise InputError("Two columns differ by case alone.")
    for factor in [only] if only else factors:
        others = [name for name in factors if name != factor]
        for each in contrasts(table, outcome, factor, factors[factor][0], "seed", others):
            yield contrast_label(factor, each.level, factors[factor]), each
    for both in (both for both in itertools.combinations(factors, 2) if only in ("", *both)):
        others = [name for name in factors if name not in both]
        for each in interactions(table, outcome, {name: factors[name][0] for name in both}, "seed", others):
            levels = zip(both, each.level, strict=True)
            yield " × ".join(f"{name}={_short(level, factors[name])}" for name, level in levels), each
