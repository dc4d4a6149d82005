"""What the town's page and its report both show: the map, and who told whom of a fact."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from llmabm.cognition.wording import clock, weekday
from llmabm.models.town.cast import first_name
from llmabm.models.town.layout import DOOR, HEDGE, WALL, WATER
from llmabm.plotting import GREY, color
from llmabm.views import Dot, Scene, spread_out

_GROUND = {WALL: "#6b5d50", HEDGE: "#4f8a55", WATER: "#8cc4e6", DOOR: "#c89b5c"}
_STREET, _GRASS, _HOME, _PUBLIC, _OBJECT = "#e9e6df", "#cfe6bd", "#fbf3df", "#ffffff", "#b9a88f"
_WHOLE, _SOURCE, _GARBLED = map(color, range(3))
MOST_NAMED = 6
HANDS = "the source", "first hand", "second hand", "third hand", "fourth hand", "fifth hand"


class Telling(NamedTuple):
    """How a fact first reached a resident. ``chain`` has the first names that it came through, from its source on."""

    agent: int
    chain: list[str]
    time: datetime
    text: str
    is_whole: bool

    @property
    def route(self) -> str:
        tellers = len(self.chain) - 1
        hand = HANDS[tellers] if tellers < len(HANDS) else f"{tellers} tellings"
        how = hand if self.is_whole else f"{hand}, garbled"
        return f"{' → '.join(self.chain)} ({how}, {weekday(self.time)} {clock(self.time)})"

    @property
    def look(self) -> dict[str, Any]:
        shade = _GARBLED if not self.is_whole else _WHOLE if len(self.chain) > 1 else _SOURCE
        return {"color": shade, "mark": str(len(self.chain) - 1 or "★")}


def traced(knowers: Iterable[tuple[str, str | None, int, datetime, str, bool]]) -> list[Telling]:
    """From each knower's name, teller and id, and the time, text and wholeness of what they heard, in its order."""
    found: dict[object, Telling] = {}
    for name, teller, agent, time, text, is_whole in knowers:
        before = found[teller].chain if teller in found else []
        found[name] = Telling(agent, [*before, first_name(name)], time, text, is_whole)
    return list(found.values())


def reach(tellings: list[Telling], topic: str, residents: int, whole: int, garbled: int, say_so: int | None) -> str:
    """``say_so`` counts those who said yes when they were last asked, and is None before then."""
    longest = max(tellings, key=lambda each: len(each.chain), default=None)
    chain = f" The longest chain is {longest.route}." if longest and len(longest.chain) > 1 else ""
    asked = "" if say_so is None else f" When asked, {say_so} say that they know of it."
    return f"{whole} of {residents} residents hold the news of {topic} whole, and {garbled} garbled.{asked}{chain}"


def tree(tellings: list[Telling]) -> Scene:
    """Each stands level with the first whom they told, one column to the left."""
    order = {each.chain[-1]: place for place, each in enumerate(tellings)}
    gap, row = 140 / max([3, *(len(each.chain) for each in tellings)]), -1
    dots: dict[str, Dot] = {}
    for each in sorted(tellings, key=lambda each: [order[name] for name in each.chain]):
        *tellers, name = each.chain
        row += not tellers or tellers[-1] != next(reversed(dots))
        dots[name] = Dot(each.agent, 10 + gap * (len(tellers) + 0.5), 6 + 13 * row, label=name, **each.look)
    pairs = [map(dots.__getitem__, each.chain[-2:]) for each in tellings if len(each.chain) > 1]
    ties = [(teller.x, teller.y, hearer.x, hearer.y) for teller, hearer in pairs]
    note = "The news moves from left to right. A number counts the tellings."
    return Scene("Who told whom", list(dots.values()), (160, max(50, 13 * row + 18)), 3.2, ties, note=note)


def empty_map(layout: Mapping[str, Any], homes: set[str], radius: float = 1.15) -> Scene:
    rows, places = layout["rows"], dict[str, list[Any]]()
    colors = [[_GROUND.get(mark, _STREET) for mark in row] for row in rows]
    for room in layout["rooms"]:
        places.setdefault(room["place"], []).extend(room["cells"])
        outdoors = any(HEDGE in rows[y][max(0, x - 1) : x + 2] for x, y in room["cells"])
        for x, y in room["cells"]:
            colors[y][x] = _GRASS if outdoors else _HOME if room["place"] in homes else _PUBLIC
    ground: list[tuple[float, float, float, float, str]] = []
    for y, row in enumerate(colors):
        for shade, (first, *rest) in itertools.groupby(range(len(row)), row.__getitem__):
            ground.append((first, y, 1 + len(rest), 1, shade))
    ground += [(x + 0.2, y + 0.2, 0.6, 0.6, _OBJECT) for x, y in (thing["point"] for thing in layout["objects"])]
    signs = []
    for place, cells in places.items():
        xs, ys = zip(*cells, strict=True)
        signs.append(((min(xs) + max(xs) + 1) / 2, min(ys) - 0.5, place))
    return Scene("The town", [], (len(rows[0]), len(rows)), radius, (), ground, signs, large=True)


def with_people(town: Scene, layout: Mapping[str, Any], people: list[tuple[int, str, int, int, str | None]]) -> Scene:
    """Each is an id, a name, a point and a place. A crowd goes unnamed, and stands in rows within its place."""
    dots = {agent: Dot(agent, x + 0.5, y + 0.5, GREY, label=first_name(name)) for agent, name, x, y, _ in people}
    radius = town.radius
    for place, heads in Counter(place for *_, place in people).items():
        if heads > MOST_NAMED:
            cells = [cell for room in layout["rooms"] if room["place"] == place for cell in room["cells"]]
            spots, gap = _in_rows(heads, cells) if cells else ([], math.inf)
            radius = min(radius, gap / 2)
            for number, agent in enumerate(agent for agent, *_, own in people if own == place):
                x, y = spots[number] if spots else dots[agent][1:3]
                dots[agent] = Dot(agent, x, y, GREY)
    return replace(town, dots=spread_out(list(dots.values()), radius, town.size[1]), radius=radius)


def _in_rows(heads: int, cells: list[Any]) -> tuple[list[tuple[float, float]], float]:
    """Spots as far apart as the cells' rectangle allows, and the least gap between two."""
    xs, ys = zip(*cells, strict=True)
    width, height = max(xs) + 1 - min(xs), max(ys) + 1 - min(ys)
    columns = max(range(1, heads + 1), key=lambda count: min(width / count, height / math.ceil(heads / count)))
    across, down = width / columns, height / math.ceil(heads / columns)
    spots = [(min(xs) + across * (k % columns + 0.5), min(ys) + down * (k // columns + 0.5)) for k in range(heads)]
    return spots, min(across, down)


def with_knowers(town: Scene, tellings: list[Telling]) -> Scene:
    looks = {each.agent: each.look for each in tellings}
    legend = {"★ began with it": _SOURCE, "1, 2, 3: heard it at first, second or third hand": _WHOLE}
    legend |= {"first heard it garbled": _GARBLED} if not all(each.is_whole for each in tellings) else {}
    dots = [dot._replace(**looks.get(dot.agent or 0, {})) for dot in town.dots]
    return replace(town, dots=dots, legend=legend | {"has not heard": GREY})
