"""Panels as pictures."""

import base64
import io
import re
import textwrap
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


def figures_of(view: View, *about: str) -> dict[str, Figure]:
    """Each scene and chart, with its title and its note. ``about`` says what they are all of."""
    drawable = {panel.title: panel for panel in view.panels if isinstance(panel, Scene | Chart)}
    with _DRAWING, matplotlib.rc_context(STYLE):
        figures = {title: panel.draw() for title, panel in drawable.items()}
        for title, figure in figures.items() if about else ():
            is_titled = any(axes.get_title() == title for axes in figure.axes)
            above = [*([] if is_titled else [title]), *filter(None, dict.fromkeys(about)), view.headline]
            figure.text(0.5, 1.01, "\n".join(textwrap.fill(each, 70) for each in above), ha="center", va="bottom")
            figure.text(0.5, -0.01, textwrap.fill(drawable[title].note, 80), ha="center", va="top", size="small")
        for figure in figures.values():
            make_legible(figure)
    return figures


def vector_files(view: View, *about: str) -> dict[str, bytes]:
    with _DRAWING, matplotlib.rc_context(STYLE | {"savefig.bbox": "tight"}):
        figures = enumerate(figures_of(view, "", *about).items(), 1)
        return {f"{number}-{file_name(title)}.svg": as_svg(figure) for number, (title, figure) in figures}


def file_name(words: str) -> str:
    return re.sub(r"\W+", "-", words.lower())[:40].strip("-")
