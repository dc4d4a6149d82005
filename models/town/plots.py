"""The report's figures of how news and acquaintance spread."""

import networkx as nx
import pandas as pd
from matplotlib.ticker import MaxNLocator

from llmabm import Plot
from llmabm.models.town.cast import first_name
from llmabm.plotting import color, legend_below, new_axes


def diffusion(model: pd.DataFrame, interviews: pd.DataFrame, facts: list[str], n: int) -> Plot:
    figure, axes = new_axes("hours since 6:00 on the first day", "residents")
    hours = (pd.to_datetime(model["time"]) - pd.Timestamp(model["time"].iloc[0])).dt.total_seconds() / 3600
    for index, fact in enumerate(facts):
        axes.step(hours, model[f"know_{fact}"], where="post", color=color(index), label=f"{fact}: whole")
        if (garbled := model[f"garbled_{fact}"]).any():
            axes.step(hours, garbled, ":", where="post", color=color(index), label=f"{fact}: garbled")
        if len(asked := interviews[interviews["fact"] == fact]):
            confirmed = model["time"].map(asked["says"].eq(True).groupby(asked["time"]).sum())
            marker, label = "osD^"[index % 4], f"{fact}: say that they know"
            axes.plot(hours, confirmed, marker, color=color(index), fillstyle="none", clip_on=False, label=label)
    axes.set_ylim(0, n * 1.04)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure)
    return Plot("diffusion", figure, "Lines count who holds each fact. Marks count who says so when asked.")


def network(names: list[str], pairs: pd.DataFrame, start: str) -> Plot:
    figure, axes = new_axes("", "")
    graph: nx.Graph[str] = nx.empty_graph(names)
    spots, is_new = nx.circular_layout(graph), pairs["time"] > start
    for label, shade, chosen in ("from the start", "#b5b5b5", ~is_new), ("met in the run", color(0), is_new):
        axes.plot([], [], color=shade, label=f"{label} ({chosen.sum()})")
        edges = pairs.loc[chosen, ["one", "other"]].to_numpy().tolist()
        nx.draw_networkx_edges(graph, spots, edges, edge_color=shade, ax=axes)
    for name, (x, y) in spots.items():
        axes.plot(x, y, "o", color="#333333", markersize=5)
        axes.text(1.14 * x, 1.11 * y, first_name(name), ha="center", va="center", fontsize=8)
    axes.set(aspect="equal", xlim=(-1.25, 1.25), ylim=(-1.18, 1.18))
    axes.set_axis_off()
    legend_below(figure)
    return Plot("network", figure, "Pairs who know each other: by a tie in the cast, or by sharing a talk.")
