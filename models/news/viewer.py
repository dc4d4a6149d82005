"""The news page: each intervention's curve beside the poll's, the readers, and what they read this year."""

import contextlib
from collections.abc import Callable
from typing import Any

import networkx as nx
import pandas as pd

from llmabm import InputError, Parameters
from llmabm.models.news.agents import ANSWERS
from llmabm.models.news.model import News
from llmabm.models.news.plots import LOOKS
from llmabm.models.news.polls import SHARES
from llmabm.plotting import GREY, color
from llmabm.views import Control, Curve, Dot, Line, Slider, Transcript, View, Viewer, line_chart, network_scene

CONDITIONS = list(LOOKS)
_NAMES = dict(zip(CONDITIONS, ["no intervention", "facts only", "devil's advocate", "countries swapped"], strict=True))
_DOTS: dict[int | None, tuple[str, str]] = {
    1: (color(1), "−−"),
    2: (color(4), "−"),
    3: (color(5), "+"),
    4: (color(0), "++"),
    0: (GREY, "?"),
}


class NewsViewer(Viewer):
    """The other interventions run beside the chosen one, where that needs no new call."""

    model: News
    lesson_file = "lesson.toml"

    def __init__(self, model: News, build: Callable[..., Any], live: bool) -> None:
        super().__init__(model, build, live)
        self.params = model.params
        same = model.params.model_dump(exclude={"intervention", "seed"})
        for name in () if live else CONDITIONS:
            with contextlib.suppress(InputError):
                if name != model.params.intervention and (other := build(News, intervention=name, **same)):
                    self.beside[name] = other
        polls = model.table("polls")
        self.truth = polls[polls["is_truth"].astype(bool) & polls["year"].isin(model.corpus.years)].sort_values("year")

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        return {"intervention": CONDITIONS, "n": Slider(1, 50, 1)}

    def view(self) -> View:
        model = self.model
        if model.params != self.params:  # After a fork, they are no longer the same readers.
            self.beside = {}
        self.step_beside()
        curves, ends = {share: self._curves(share) for share in SHARES}, (model.corpus.years[0], model.corpus.years[-1])
        note = "Faint lines are the other interventions." * bool(self.beside)
        favorable, unfavorable = (
            line_chart(f"{share.capitalize()}, %", curves[share], xlim=ends, ylim=(0, 100), note=note)
            for share in SHARES
        )

        dots = {
            each.node or each.unique_id - 1: Dot(each.unique_id, 0, 0, *_DOTS.get(each.answer.drawn, (GREY, "")))
            for each in model.readers
        }
        legend = {f"{_DOTS[number][1]} {words}": _DOTS[number][0] for words, number in ANSWERS.items()}
        answers = network_scene("This year's answers", model.network or nx.empty_graph(list(dots)), dots, legend)
        articles = model.table("articles").dropna(subset="as_read")
        read = articles[articles["year"] == model.year][["domain", "as_read"]].to_numpy()
        title = f"Read this year ({_NAMES[model.params.intervention]})"
        items = Transcript(title, [Line(None, str(domain), text) for domain, text in read])
        shows = _this_year(curves["unfavorable"], model.year)
        return View(
            f"{model.year}: views of {model.params.subject}", [unfavorable, items, favorable, answers], shows=shows
        )

    def _curves(self, share: str) -> list[Curve]:
        curves = []
        if len(self.truth):
            real, pollster = self.truth[share].astype(float), self.truth["pollster"].iloc[0]
            curves.append(Curve(pollster, list(self.truth["year"]), list(real), "#000000", ""))
        for name, run in ({self.model.params.intervention: self.model} | self.beside).items():
            own = run.table("model")
            years, shares = list(own["year"]), list(own[share].astype(float))
            curves.append(Curve(_NAMES[name], years, shares, *LOOKS[name], faint=run is not self.model))
        curves.append(Curve("no news", list(own["year"]), list(own[f"control_{share}"].astype(float)), GREY, "", ":"))
        return curves


def _this_year(curves: list[Curve], year: int) -> str:
    """One year of a few readers is noisy, so the mean over the years so far comes first."""
    paths = {
        each.label: pd.Series(dict(zip(each.x, each.y, strict=True))).loc[:year].dropna()
        for each in curves
        if not each.faint
    }
    means = "; ".join(f"{name}, {own.mean():.0f}%" for name, own in paths.items() if len(own))
    now = "; ".join(f"{name}, {own[year]:.0f}%" for name, own in paths.items() if year in own.index)
    so_far = f"Unfavorable, on average up to {year}: {means}. " if max(map(len, paths.values())) > 1 else ""
    return f"{so_far}Unfavorable in {year}: {now or 'no answers'}."
