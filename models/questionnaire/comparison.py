"""The part of the report that sets the LLM's answers beside people's."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from llmabm import Findings, InputError, Plot, fidelity
from llmabm.analysis import Verdict, verdict_of, verdict_of_all
from llmabm.effects import Effect
from llmabm.intervals import Estimate, difference
from llmabm.models.questionnaire.estimates import Contrast, contrast_label, effects_in, is_negligible, mean_of, to_draw
from llmabm.models.questionnaire.files import Inputs
from llmabm.plotting import GREY, dot_plot

CLOSE_IN_SDS = 0.2
UNMATCHED = (
    "These people are not matched to the respondents one by one, so a difference may also come from who they are. "
    "If the population holds the same people, set `human_id` for the full audit and the prediction-powered estimate."
)
Cells = Mapping[tuple[str, str, str], pd.DataFrame]
"""The rows of each outcome, factor and level."""


def beside_people(ours: pd.DataFrame, theirs: pd.DataFrame, inputs: Inputs, is_matched: bool) -> Findings:
    cells: list[Any] = [dict(list(each.groupby(["outcome", "factor", "level"], sort=False))) for each in (ours, theirs)]
    in_arms = {(outcome, factor) for outcome, factor, level in cells[0] if level}  # Their other rows were screened out.
    both = [key for key in cells[0] if key in cells[1] and (key[2] or key[:2] not in in_arms)]
    effects = effects_in(ours, inputs), effects_in(theirs, inputs)
    found = _effects(*effects, inputs) + _means({key: cells[0][key] for key in both}, cells[1])
    if not is_matched:
        return found + Findings([UNMATCHED])
    items = {key: _item(key, cells[0][key], cells[1][key]) for key in both}
    combined = [] if inputs.design.within else list(_combined(items, effects[1]))
    return (
        found
        + _audit(list(items.values()), inputs)
        + Findings.of_rows("combined", combined, "Effects, from people and the LLM combined")
    )


def _effects(ours: Mapping[Contrast, Effect], theirs: Mapping[Contrast, Effect], inputs: Inputs) -> Findings:
    pairs = {key: (effect, theirs[key]) for key, effect in ours.items() if key in theirs}
    if not pairs:
        return Findings()
    rows = [
        {
            "outcome": key.outcome,
            "contrast": contrast_label(key),
            "people": human,
            "LLM": own,
            "LLM less people": _less(own, human),
        }
        for key, (own, human) in pairs.items()
    ]
    shown = [(0 if is_negligible(key, own, inputs) else own.sign, human.sign) for key, (own, human) in pairs.items()]
    signs = [own * human for own, human in shown if human]
    extra = sum(bool(own) and not human for own, human in shown)
    statement = (
        f"Among people, {len(signs)} of these {len(pairs)} effects have p under 0.05. The LLM has {signs.count(1)} of "
        f"those in the same direction and {signs.count(-1)} in the other, and misses {signs.count(0)}. It has {extra} "
        "that people do not show."
    )
    plots = [
        _plot(question, {label: pairs[key] for label, key in own.items()}) for question, own in to_draw(pairs).items()
    ]
    table = Findings.of_rows("effects_beside_people", rows, "Effects, beside people's")
    return Findings([statement], plots=plots) + table


def _plot(question: str, pairs: Mapping[str, tuple[Effect, Effect]]) -> Plot:
    rows = {label: {"people": human, "LLM": own} for label, (own, human) in pairs.items()}
    figure = dot_plot({f"effect on {question}": rows})
    figure.axes[0].axvline(0, color=GREY, linewidth=1)
    return Plot(f"beside people {question}", figure, "Each effect among people and among the LLM's respondents.")


def _means(ours: Cells, theirs: Cells) -> Findings:
    rows, verdicts = [], []
    for key, own in ours.items():
        human, spread = theirs[key], theirs[key]["drawn"].std()
        error = difference(own["value"].to_numpy(float), human["value"].to_numpy(float))
        verdicts.append(
            verdict_of(error.times(1 / spread), "same", CLOSE_IN_SDS) if spread > 0 else Verdict.CANNOT_TELL
        )
        row = {
            "outcome": _name(key),
            "n of people": len(human),
            "people": mean_of(human),
            "LLM": mean_of(own),
            "error": error,
        }
        rows.append(row | {"people's SD": spread, "LLM's SD": own["drawn"].std(), "close": verdicts[-1]})
    counts = ", ".join(f"{verdict} {verdicts.count(verdict)}" for verdict in Verdict)
    claim = f"The claim that the LLM's means are within {CLOSE_IN_SDS} SDs of people's"
    statement = f"{claim}: {verdict_of_all(verdicts)}. By outcome and arm: {counts}."
    return Findings([statement] * bool(rows)) + Findings.of_rows("means_beside_people", rows, "Means, beside people's")


def _audit(items: list[fidelity.Item], inputs: Inputs) -> Findings:
    """The survey study's. Its remedy is for real where the population has people who were not asked."""
    is_any_unasked = any(item.table["human"].isna().mean() > 0.1 for item in items)
    audit = fidelity.assess(items, inputs.attributes.replace("", np.nan), unasked=is_any_unasked)
    statements = [line for line in audit.statements if not line.startswith("Polarisation")]
    tables = {"The audit, respondent by respondent": pd.DataFrame(audit.table), **audit.more_tables}
    return Findings(statements, None, audit.plots, {"audit": audit.values}, audit.methods, tables)


def _item(key: tuple[str, str, str], own: pd.DataFrame, human: pd.DataFrame) -> fidelity.Item:
    table = own.set_index("unit").rename(columns={"drawn": "synthetic", "value": "predicted"})
    table = table[["synthetic", "predicted"]].assign(human=human.set_index("unit")["drawn"], weight=1.0)
    low, high = min(own["drawn"].min(), human["drawn"].min()), max(own["drawn"].max(), human["drawn"].max())
    if "=" in key[0]:
        return fidelity.Item(_name(key), table, 0, 1, is_share=True)
    return fidelity.Item(_name(key), table, low, max(high, low + 1))


def _combined(
    items: Mapping[tuple[str, str, str], fidelity.Item], alone: Mapping[Contrast, Effect]
) -> Iterator[dict[str, Any]]:
    """Each arm's mean is prediction-powered. An arm with too few people, or with nobody who was not asked, has none."""
    for key, effect in alone.items():
        try:
            tables = (items[key.outcome, key.factor, level].table for level in (key.level, key.control))
            level, control = (fidelity.prediction_powered(each["human"], each["predicted"]) for each in tables)
        except (InputError, KeyError):
            continue
        row = {"outcome": key.outcome, "contrast": contrast_label(key), "people alone": effect}
        yield row | {"combined": _less(level.combined, control.combined)}


def _less(first: Estimate, second: Estimate) -> Estimate:
    """Of two independent estimates, by joining their intervals. One that never varies adds nothing to the width."""
    below, above = (
        [0 if each.se == 0 else abs(end - each.value) for each, end in zip((first, second), ends, strict=True)]
        for ends in ((first.low, second.high), (first.high, second.low))
    )
    value = first.value - second.value
    return Estimate(value, math.hypot(first.se, second.se), value - math.hypot(*below), value + math.hypot(*above))


def _name(key: tuple[str, str, str]) -> str:
    outcome, factor, level = key
    return f"{outcome}, {factor} {level}" if level else outcome
