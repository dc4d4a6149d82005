"""The news page: each intervention's curve beside the poll's, the readers, and what they read this year."""

import contextlib
import functools
import typing
from collections.abc import Callable
from typing import Any

import networkx as nx
import pandas as pd
from matplotlib.figure import Figure

from llmabm import InputError, NotRecorded, Parameters
from llmabm.interventions import Intervention
from llmabm.models.news.agents import ANSWERS
from llmabm.models.news.model import News
from llmabm.models.news.plots import COLORS, MARKERS
from llmabm.models.news.polls import SHARES
from llmabm.plotting import GREY, color, legend_above, small_axes
from llmabm.views import Chart, Control, Dot, Line, Panel, Slider, Transcript, View, Viewer, network_scene

CONDITIONS = list(typing.get_args(Intervention))
_NAMES = dict(zip(CONDITIONS, ["no intervention", "facts only", "devil's advocate", "counterfactual"], strict=True))
_LOOKS: dict[int | None, tuple[str, str]] = {
    1: (color(1), "−−"),
    2: (color(4), "−"),
    3: (color(5), "+"),
    4: (color(0), "++"),
    0: (GREY, "?"),
}


class NewsViewer(Viewer):
    """The other interventions run beside the chosen one, where that needs no new call."""

    model: News

    def __init__(self, model: News, build: Callable[..., Any], live: bool) -> None:
        super().__init__(model, build, live)
        self.others: dict[str, News] = {}
        same = model.params.model_dump(exclude={"intervention", "seed"})
        for name in () if live else CONDITIONS:
            with contextlib.suppress(InputError):
                if name != model.params.intervention and (other := build(News, intervention=name, **same)):
                    self.others[name] = other
        polls = model.datacollector.get_table_dataframe("polls")
        self.truth = polls[polls["is_truth"].astype(bool) & polls["year"].isin(model.corpus.years)].sort_values("year")

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        return {"intervention": CONDITIONS, "n": Slider(1, 50, 1)}

    def view(self) -> View:
        model = self.model
        for name, other in list(self.others.items()):
            try:
                while other.current_step < model.current_step:
                    other.step()
            except NotRecorded:
                del self.others[name]
        runs = {model.params.intervention: model} | self.others
        series = {name: each.datacollector.get_model_vars_dataframe() for name, each in runs.items()}
        panels: list[Panel] = [
            Chart(f"{s.capitalize()}, %", functools.partial(self._curves, series, s)) for s in SHARES
        ]

        dots = {
            each.node or each.unique_id - 1: Dot(each.unique_id, 0, 0, *_LOOKS.get(each.answer.drawn, (GREY, "")))
            for each in model.readers
        }
        legend = {words: _LOOKS[number][0] for words, number in ANSWERS.items()}
        panels.append(network_scene("This year's answers", model.network or nx.empty_graph(list(dots)), dots, legend))
        articles = model.datacollector.get_table_dataframe("articles").dropna(subset="as_read")
        read = articles[articles["year"] == model.year][["domain", "as_read"]].to_numpy()
        title = f"Read this year ({_NAMES[model.params.intervention]})"
        panels.append(Transcript(title, [Line(None, str(domain), text) for domain, text in read]))
        return View(f"{model.year}: views of {model.params.subject}", panels)

    def _curves(self, series: dict[str, pd.DataFrame], share: str) -> Figure:
        figure, axes = small_axes("", "")
        if len(self.truth):
            real, pollster = self.truth[share].astype(float), self.truth["pollster"].iloc[0]
            axes.plot(self.truth["year"], real, color="black", linewidth=2.5, label=pollster)
        for name, own in series.items():
            style: dict[str, Any] = {"color": COLORS[name], "marker": MARKERS[name], "markersize": 3, "linewidth": 1.2}
            axes.plot(own["year"], own[share].astype(float), label=_NAMES[name], **style)
        axes.plot(own["year"], own[f"control_{share}"].astype(float), ":", color=GREY, label="no news")
        years = self.model.corpus.years
        axes.set(xlim=(years[0] - 0.5, years[-1] + 0.5), ylim=(0, 100))
        legend_above(axes)
        figure.subplots_adjust(top=0.85, bottom=0.1, left=0.09)
        return figure
