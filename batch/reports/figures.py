"""Figures as files, with whatever text a user's data put in them."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import Formatter, LogFormatterMathtext, LogitFormatter, NullFormatter, ScalarFormatter

# A fixed salt makes the SVG repeatable, and without math parsing a "$" in a label stays text.
STYLE: Any = {"svg.hashsalt": "llmabm", "text.parse_math": False}
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def as_svg(figure: Figure) -> bytes:
    """Text is drawn as outlines. If the font lacks some of it, such as Chinese, it is left to the viewer's fonts."""
    buffer = io.BytesIO()
    if make_legible(figure):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
        return buffer.getvalue()
    for text in figure.findobj(Text):
        if _lacks_glyphs(text, text.get_text()):
            text.set_path_effects([])  # A halo would turn it into outlines.
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def make_legible(figure: Figure) -> bool:
    """Take out control characters, and the math markup of log axes. Gives whether its fonts have all of its text."""
    texts = [(text, text.get_text()) for text in figure.findobj(Text)]
    for text, words in texts:
        if _CONTROL.search(words):
            text.set_text(_printable(words))
    for axis in figure.findobj(Axis):
        texts += ((axis.label, label) for label in _mend_ticks(axis))
    return not any(_lacks_glyphs(text, _printable(words)) for text, words in texts)


class _PlainTicks(Formatter):
    """Labels the ticks that another formatter would, in plain text."""

    def __init__(self, original: Formatter) -> None:
        self._original = original

    def __call__(self, x: float, pos: int | None = None) -> str:
        label = self._original(x, pos)
        return self.fix_minus(f"{x:g}") if r"\mathdefault" in label else _printable(label)

    def set_locs(self, locs: Any) -> None:
        self._original.set_locs(locs)


def _mend_ticks(axis: Axis) -> Iterator[str]:
    """Yields the labels that may hold a user's text."""
    for formatter, places, replace in (
        (axis.get_major_formatter(), axis.get_majorticklocs, axis.set_major_formatter),
        (axis.get_minor_formatter(), axis.get_minorticklocs, axis.set_minor_formatter),
    ):
        if isinstance(formatter, ScalarFormatter):
            formatter.set_useMathText(False)
        elif isinstance(formatter, LogFormatterMathtext | LogitFormatter):
            replace(_PlainTicks(formatter))
        elif not isinstance(formatter, NullFormatter):
            labels = formatter.format_ticks(list(places()))
            if _CONTROL.search("".join(labels)):
                replace(_PlainTicks(formatter))
            yield from labels


def _printable(words: str) -> str:
    """XML cannot hold most control characters, and no font draws them."""
    return _CONTROL.sub(" ", words)


def _lacks_glyphs(text: Text, words: str) -> bool:
    if words.isascii():
        return False
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    return not all(letter.isascii() or font.get_char_index(ord(letter)) for letter in words)
