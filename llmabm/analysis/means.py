"""Means over runs with their 95% intervals, and their curves by step."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from llmabm.analysis.interval_plots import draw_path
from llmabm.intervals import Estimate, t_estimate
from llmabm.plotting import color

MOST_MARKERS = 40


def means_over_runs(values: "pd.Series[Any]", runs: "pd.Series[Any]", *by: "pd.Series[Any]") -> dict[Any, Estimate]:
    """Each group's mean. The run is the unit, so its values are averaged first. A missing value is left out."""
    of_runs = values.astype(float).groupby([*by, runs], observed=True).mean()
    found = of_runs.groupby(level=list(range(len(by))), observed=True).agg(["mean", "sem", "count"])
    return {key: t_estimate(mean, sem, count - 1) for key, mean, sem, count in found.itertuples()}


def draw_curve(axes: Axes, steps: pd.DataFrame, name: str, label: str, index: int, line: str = "-") -> None:
    """A reporter's mean by step, in a band that is its interval. The band closes where there is none."""
    found = means_over_runs(steps[name], steps["run"], steps["step"])
    path = {
        step: replace(each, low=each.value, high=each.value) if math.isnan(each.low) else each
        for step, each in found.items()
        if each.n
    }
    draw_path(axes, path, label, color(index), "o" + line if len(path) <= MOST_MARKERS else line)
