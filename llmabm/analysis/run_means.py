"""Means over runs with their 95% intervals, and their curves by step."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from llmabm.intervals import Estimate, t_estimate
from llmabm.plotting import color, draw_path


def means_over_runs(values: "pd.Series[Any]", runs: "pd.Series[Any]", *by: "pd.Series[Any]") -> dict[Any, Estimate]:
    """Each group's mean. The run is the unit, so its values are averaged first. A missing value is left out."""
    of_runs = values.astype(float).groupby([*by, runs], observed=True).mean()
    found = of_runs.groupby(level=list(range(len(by))), observed=True).agg(["mean", "sem", "count"])
    return {key: t_estimate(mean, sem, count - 1) for key, mean, sem, count in found.itertuples()}


def draw_curve(axes: Axes, steps: pd.DataFrame, name: str, label: str, index: int, line: str = "-") -> None:
    """A reporter's mean by step, in a band that is its interval."""
    found = means_over_runs(steps[name], steps["run"], steps["step"])
    draw_path(axes, {step: each for step, each in found.items() if each.n}, label, color(index), f"o{line}")
