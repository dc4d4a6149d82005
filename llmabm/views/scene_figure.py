"""A scene as a matplotlib figure, for a report or a download."""

import functools
from typing import TYPE_CHECKING

from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Rectangle
from matplotlib.patheffects import withStroke

if TYPE_CHECKING:
    from llmabm.views.panels import Scene


@functools.lru_cache(maxsize=1024)
def ink_on(color: str) -> str:
    """Black or white, whichever reads better on it."""
    try:
        red, green, blue = to_rgb(color)
    except ValueError:  # A browser knows more ways to write a colour.
        return "white"
    return "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.56 else "white"


def scene_figure(scene: "Scene") -> Figure:
    width, height = scene.size
    figure = Figure(figsize=(7.2, 0.8 + min(7.2, 7.2 * height / width)), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal", title=scene.title)
    axes.set_axis_off()
    ground = [Rectangle((x, y), across, down, color=shade, lw=0.3) for x, y, across, down, shade in scene.ground]
    axes.add_collection(PatchCollection(ground, match_original=bool(ground)))
    axes.add_collection(LineCollection([[tie[:2], tie[2:]] for tie in scene.ties], colors="#b5b5b5", linewidths=0.7))
    halo = [withStroke(linewidth=2, foreground="white")]
    for x, y, text in scene.signs:
        axes.text(x, y, text, fontsize=6, ha="center", va="center", bbox={"color": "white", "pad": 0.8})
    size = min(max(8, 400 * scene.radius / max(scene.size)), 14)
    for dot in scene.dots:
        axes.add_patch(Circle((dot.x, dot.y), scene.radius, fc=dot.color, ec="white", lw=0.5, zorder=3))
        ink = ink_on(dot.color)
        axes.text(dot.x, dot.y, dot.mark, color=ink, fontsize=size, weight="bold", ha="center", va="center", zorder=4)
        offset, edge = (-1.2, "bottom") if dot.label_above else (1.2, "top")
        axes.text(dot.x, dot.y + offset * scene.radius, dot.label, fontsize=8, ha="center", va=edge, path_effects=halo)
    if keys := [Line2D([], [], marker="o", color=shade, linestyle="") for shade in scene.legend.values()]:
        figure.legend(keys, scene.legend, loc="outside lower center", ncols=5, frameon=False)
    return figure
