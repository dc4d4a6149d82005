"""Panels as pictures."""

import base64
import io
import re
import threading
import weakref

import matplotlib
from matplotlib.figure import Figure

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
        figures = {each.title: each.draw() for each in drawable}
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
