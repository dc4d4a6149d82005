"""The parts of a page. Each is of one moment, and must not change when the model steps on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.figure import Figure

from llmabm.views.scene_figure import scene_figure


class Dot(NamedTuple):
    """A circle in a ``Scene``, most often an agent.

    Attributes:
        agent: The ``unique_id`` of the agent that a click inspects, or None.
        x: Its centre's distance from the left, in the units of the scene's ``size``.
        y: Its centre's distance from the top.
        color: Its fill, such as "#0072b2".
        mark: A few characters, written inside.
        label: Text beside it, such as a name.
        label_above: Whether the label is above it, and not below.
    """

    agent: int | None
    x: float
    y: float
    color: str
    mark: str = ""
    label: str = ""
    label_above: bool = False


@dataclass(frozen=True)
class Scene:
    """Dots on a plane, with y downward. Under them lie ties, and under those any ground and its signs.

    Attributes:
        title: Its heading, and its key in ``figures``.
        dots: Later ones lie on top.
        size: The plane's width and height, in any unit. All places and lengths are in that unit.
        radius: That of every dot.
        ties: Lines, as the x and y of one end and then of the other.
        ground: Rectangles, as x, y, width, height and colour.
        signs: Texts, as x, y and the words.
        legend: From each label to its colour.
        large: Whether it takes the page's whole width.
        note: A sentence on how to read it.
    """

    title: str
    dots: Sequence[Dot]
    size: tuple[float, float] = (160, 100)
    radius: float = 5
    ties: Sequence[tuple[float, float, float, float]] = ()
    ground: Sequence[tuple[float, float, float, float, str]] = ()
    signs: Sequence[tuple[float, float, str]] = ()
    legend: Mapping[str, str] = field(default_factory=dict)
    large: bool = False
    note: str = ""

    def draw(self) -> Figure:
        """Make a figure of it, so that a report can show what the page does."""
        return scene_figure(self)


@dataclass(frozen=True, eq=False)
class Chart:
    """A matplotlib figure that is drawn only if it is shown. Return one chart again to draw it once.

    Attributes:
        title: Its heading, and its key in ``figures``.
        draw: Makes the figure. It is called when the chart is first shown, perhaps steps later, so give it a copy
            of the data.
        large: Whether it takes the page's whole width.
        note: A sentence on how to read it.
    """

    title: str
    draw: Callable[[], Figure]
    large: bool = False
    note: str = ""


class Line(NamedTuple):
    """One entry of a ``Transcript``.

    Attributes:
        agent: The ``unique_id`` of the agent that a click inspects, or None.
        speaker: The name or heading before the words. It may be empty.
        words: Plain text, which is never rendered as HTML.
    """

    agent: int | None
    speaker: str
    words: str


@dataclass(frozen=True)
class Transcript:
    """A panel of text, such as what agents have said.

    Attributes:
        title: Its heading.
        lines: From top to bottom.
        large: Whether it takes the page's whole width.
        note: A sentence on how to read it.
    """

    title: str
    lines: Sequence[Line]
    large: bool = False
    note: str = ""


Panel = Scene | Chart | Transcript
"""Any part of a page."""


@dataclass(frozen=True)
class View:
    """What a page shows of a model at one step.

    Attributes:
        headline: A line above the panels, such as "Step 3".
        panels: Scenes, charts and transcripts, in order.
        rule_based: Whether the model's own agents ask no LLM. The page's badge then says so.
        shows: What the run shows so far, in a sentence or two.
        event: What has just happened, such as "talk". The page has a button that jumps to the next such step.
        variants: Other views of this step by name, such as one for each fact, for the visitor to choose among.
        variant_label: What that choice is of.
    """

    headline: str
    panels: Sequence[Panel]
    rule_based: bool = False
    shows: str = ""
    event: str = ""
    variants: Mapping[str, "View"] = field(default_factory=dict)
    variant_label: str = "Show"
