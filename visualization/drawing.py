"""Panels as pictures."""

import base64
import functools
import io
import re
import threading
import weakref

import matplotlib
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Rectangle
from matplotlib.patheffects import withStroke

from llmabm.batch.reports.figures import STYLE, as_svg, make_legible
from llmabm.views import Chart, Scene, View

DPI = 130
_DRAWING = threading.RLock()  # matplotlib's settings and fonts are shared by all threads.
_DRAWN: weakref.WeakKeyDictionary[Chart, str] = weakref.WeakKeyDictionary()


def picture(chart: Chart) -> str:
    """A data URL."""
    if chart not in _DRAWN:
        with _DRAWING, matplotlib.rc_context(STYLE):
            if make_legible(figure := chart.draw()):
                buffer = io.BytesIO()
                figure.savefig(buffer, format="png", dpi=DPI, pil_kwargs={"compress_level": 1})
                _DRAWN[chart] = data_url("image/png", buffer.getvalue())
            else:
                _DRAWN[chart] = data_url("image/svg+xml", as_svg(figure))
    return _DRAWN[chart]


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def figures_of(view: View) -> dict[str, Figure]:
    drawable = [panel for panel in view.panels if isinstance(panel, Scene | Chart)]
    with _DRAWING, matplotlib.rc_context(STYLE):
        figures = {each.title: each.draw() if isinstance(each, Chart) else _scene_figure(each) for each in drawable}
        for figure in figures.values():
            make_legible(figure)
    return figures


def vector_files(view: View) -> dict[str, bytes]:
    """An SVG for each scene and chart, by its file's name. Each has its title, and the step that it is of."""
    files = {}
    with _DRAWING, matplotlib.rc_context(STYLE | {"savefig.bbox": "tight"}):
        for number, (title, figure) in enumerate(figures_of(view).items(), 1):
            name = re.sub(r"\W+", "-", title.lower(), flags=re.ASCII)[:40].strip("-")
            is_titled = any(axes.get_title() == title for axes in figure.axes)
            figure.text(
                0.5, 1.01, view.headline if is_titled else f"{title}\n{view.headline}", ha="center", va="bottom"
            )
            files[f"{number}-{name}.svg"] = as_svg(figure)
    return files


@functools.lru_cache(maxsize=1024)
def ink_on(color: str) -> str:
    """Black or white, whichever reads better on it."""
    try:
        red, green, blue = to_rgb(color)
    except ValueError:  # A browser knows more ways to write a colour.
        return "white"
    return "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.56 else "white"


def _scene_figure(scene: Scene) -> Figure:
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
        axes.text(x, y, text, fontsize=6, ha="center", va="center", path_effects=halo)
    for dot in scene.dots:
        axes.add_patch(Circle((dot.x, dot.y), scene.radius, color=dot.color, zorder=3))
        axes.text(
            dot.x,
            dot.y,
            dot.mark,
            color=ink_on(dot.color),
            fontsize=8,
            weight="bold",
            ha="center",
            va="center",
            zorder=4,
        )
        offset, edge = (-1.2, "bottom") if dot.label_above else (1.2, "top")
        axes.text(dot.x, dot.y + offset * scene.radius, dot.label, fontsize=8, ha="center", va=edge, path_effects=halo)
    if keys := [Line2D([], [], marker="o", color=shade, linestyle="") for shade in scene.legend.values()]:
        figure.legend(keys, scene.legend, loc="outside lower center", ncols=5, frameon=False)
    return figure
