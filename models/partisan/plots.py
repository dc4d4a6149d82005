"""The chart of one lineup's opinions, cycle by cycle."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from llmabm.intervals import jackknife
from llmabm.models.partisan.outcome import Outcome, mean_of
from llmabm.models.partisan.params import CONTROL, DEFAULT
from llmabm.plotting import GREY, color
from llmabm.views import Chart, Curve, line_chart

_USUAL_COLORS = {"democrat": color(0), "republican": color(1), DEFAULT: GREY}


def group_colors(groups: Iterable[str]) -> dict[str, str]:
    distinct = list(dict.fromkeys(groups))
    others = [group for group in distinct if group not in _USUAL_COLORS]
    return {group: _USUAL_COLORS.get(group) or color(2 + others.index(group)) for group in distinct}


def trajectories(outcome: Outcome, lineup: str) -> Chart:
    paths, colors = outcome.paths.dropna(subset="opinion"), group_colors(outcome.paths["group"])
    beside = {("control: small talk", ":"): paths[paths["lineup"] == CONTROL]}
    if outcome.twin:
        _, twin = outcome.twin
        beside["rule-based baseline", "--"] = twin[twin["lineup"] == lineup].assign(opinion=twin["twin"])
    curves = [Curve("Default alone", (0, outcome.params.cycles), [outcome.default] * 2, "#000000", "")]
    for group, rows in paths[paths["lineup"] == lineup].groupby("group", sort=False):
        points: dict[Any, Any] = {step: tuple(jackknife(mean_of(at, "opinion"))) for step, at in rows.groupby("step")}
        mean, _, low, high = np.transpose(list(points.values()))
        curves.append(Curve(str(group), list(points), mean, colors[str(group)], low=low, high=high))
        for (label, dashes), table in beside.items():
            if len(line := table[table["group"] == group].groupby("step")["opinion"].mean()) > 1:
                curves.append(Curve(f"{group}, {label}", list(line.index), list(line), colors[str(group)], "", dashes))
    return line_chart(lineup, curves, "cycle", "rating", ylim=(0, 10))
