"""Two runs side by side, in which a colour or a height must mean the same in both."""

from dataclasses import replace

from llmabm.plotting import COLORS, GREY
from llmabm.views.charts import LineChart
from llmabm.views.panels import Panel, Scene, View
from llmabm.views.scenes import ShadedScene


def on_common_scales(first: View, second: View) -> list[View]:
    """Panels that share a title get the same axes and colours."""
    ones, others = list(first.panels), list(second.panels)
    places = {panel.title: place for place, panel in enumerate(others)}
    for place, one in enumerate(ones):
        if (match := places.get(one.title)) is not None:
            ones[place], others[match] = _matched(one, others[match])
    return [replace(first, panels=ones), replace(second, panels=others)]


def _matched(one: Panel, other: Panel) -> tuple[Panel, Panel]:
    if isinstance(one, LineChart) and isinstance(other, LineChart) and (a := one.lines) and (b := other.lines):
        return (
            one.with_lines(a._replace(x=a.x.covering(b.x), y=a.y.covering(b.y))),
            other.with_lines(b._replace(x=b.x.covering(a.x), y=b.y.covering(a.y))),
        )
    if isinstance(one, ShadedScene) and isinstance(other, ShadedScene):
        ends = min(one.ends[0], other.ends[0]), max(one.ends[1], other.ends[1])
        return one.shaded(ends), other.shaded(ends)
    if isinstance(one, Scene) and isinstance(other, Scene):
        return one, _in_colors_of(one, other)
    return one, other


def _in_colors_of(first: Scene, second: Scene) -> Scene:
    """A kind that only the second has keeps its colour, unless the first uses that for another."""
    taken = set(first.legend.values())
    spare = (each for each in COLORS if each not in taken and each not in second.legend.values())
    legend = {
        kind: first.legend.get(kind) or (next(spare, GREY) if shade in taken else shade)
        for kind, shade in second.legend.items()
    }
    new = dict(zip(second.legend.values(), legend.values(), strict=True))
    dots = [dot._replace(color=new.get(dot.color, dot.color)) for dot in second.dots]
    return replace(second, dots=dots, legend=legend)
