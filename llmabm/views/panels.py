"""The parts of a page. Each is of one moment, and must not change when the model steps on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Dot(NamedTuple):
    """``agent`` is the id that a click inspects, if any. ``mark`` is written inside, and ``label`` beside it."""

    agent: int | None
    x: float
    y: float
    color: str
    mark: str = ""
    label: str = ""
    label_above: bool = False


@dataclass(frozen=True)
class Scene:
    """Dots on a plane of ``size``, with y downward. Under them lie ties, and under those any ground and its signs."""

    title: str
    dots: Sequence[Dot]
    size: tuple[float, float] = (160, 100)
    radius: float = 5
    ties: Sequence[tuple[float, float, float, float]] = ()
    ground: Sequence[tuple[float, float, float, float, str]] = ()
    """Rectangles, as x, y, width, height and colour."""
    signs: Sequence[tuple[float, float, str]] = ()
    legend: Mapping[str, str] = field(default_factory=dict)
    large: bool = False
    """A large panel takes the whole width."""


@dataclass(frozen=True, eq=False)
class Chart:
    """``draw`` is called when the chart is first shown, perhaps steps later. Return one chart again to draw it once."""

    title: str
    draw: Callable[[], "Figure"]
    large: bool = False


class Line(NamedTuple):
    agent: int | None
    speaker: str
    words: str


@dataclass(frozen=True)
class Transcript:
    title: str
    lines: Sequence[Line]
    large: bool = False


Panel = Scene | Chart | Transcript


@dataclass(frozen=True)
class View:
    """``rule_based`` says that the model's own agents ask no LLM."""

    headline: str
    panels: Sequence[Panel]
    rule_based: bool = False
