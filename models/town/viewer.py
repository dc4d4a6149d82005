"""The town's page: the map, what each resident is doing and saying, and who knows the news."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from llmabm import Parameters
from llmabm.cognition.wording import clock, weekday
from llmabm.models.town.agents import Resident
from llmabm.models.town.cast import first_name
from llmabm.models.town.measures import Spread
from llmabm.models.town.model import Town
from llmabm.models.town.plots import MOST_NAMED, ground_colors, place_signs
from llmabm.plotting import GREY, color
from llmabm.views import Control, Dot, Line, Panel, Scene, Slider, Transcript, View, Viewer

RADIUS, LINES_SHOWN = 1.15, 12
LEGEND = {
    "★ began with it": color(1),
    "1, 2, 3: heard it at first, second or third hand": color(0),
    "has not heard": GREY,
}
HANDS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"]


class TownViewer(Viewer):
    model: Town
    lesson_file = "lesson.toml"

    def __init__(self, model: Town, build: Callable[..., Any], live: bool) -> None:
        super().__init__(model, build, live)
        colors = ground_colors(model.layout, model.homes)
        self.lines_said = 0
        self.traces: dict[tuple[str, int], list[Panel]] = {}
        self.size = len(colors[0]), len(colors)
        self.ground: list[tuple[float, float, float, float, str]] = []
        for y, row in enumerate(colors):
            for shade, cells in itertools.groupby(range(len(row)), row.__getitem__):
                first, *rest = cells
                self.ground.append((first, y, 1 + len(rest), 1, shade))
        self.ground += [(x + 0.2, y + 0.2, 0.6, 0.6, "#b9a88f") for x, y in (t.point for t in model.world.things)]
        self.signs = [((left + right + 1) / 2, y + 0.5, name) for name, left, right, y in place_signs(model.layout)]

    @classmethod
    def controls(cls, params: Parameters) -> dict[str, Control]:
        return {"n": Slider(1, 25, 1), "hours": Slider(1, 48, 1), "talk": [False, True], "reflection": [False, True]}

    def view(self) -> View:
        """There is a variant for each fact."""
        town, tables = self.model, self.model.datacollector.tables
        doing = [Line(each.unique_id, each.first_name, _doing(each)) for each in town.residents]
        rows = zip(
            *(tables["talks"][name][-LINES_SHOWN:] for name in ("time", "speaker", "hearer", "words")), strict=True
        )
        said = [
            Line(town.resident(name).unique_id, f"{first_name(name)} to {first_name(hearer)}, {time[11:16]}", words)
            for time, name, hearer, words in rows
        ]
        rest: list[Panel] = [Transcript("Last said", said), Transcript("Doing", doing)]
        rows = zip(
            *(tables["failures"][name][-LINES_SHOWN:] for name in ("time", "name", "what", "reason")), strict=True
        )
        if failed := [
            Line(town.resident(name).unique_id, f"{name}, {time[11:16]}, {what}", why) for time, name, what, why in rows
        ]:
            note = "The LLM gave no usable reply, so the resident went without. These are the latest."
            rest.append(Transcript(f"Failures: {len(tables['failures']['name'])}", failed, note=note))

        headline, places = f"{weekday(town.now)}, {clock(town.now)}", self._places()
        event, self.lines_said = (
            "talk" if len(tables["talks"]["words"]) > self.lines_said else "",
            len(tables["talks"]["words"]),
        )
        variants = {}
        for spread in town.records.spreads:
            chains = _chains(spread)
            panels = [self._map(places, chains), *self._trace(spread, chains), *rest]
            variants[spread.name] = View(headline, panels, shows=_reach(spread, chains, len(town.residents)))
        first = next(iter(variants.values()), None) or View(headline, [self._map(places, {}), *rest])
        return View(headline, first.panels, False, first.shows, event, variants, "Follow the news of")

    def _places(self) -> dict[str, Dot]:
        town = self.model
        crowds: dict[Any, list[Resident]] = defaultdict(list)
        for each in town.residents:
            crowds[each.point].append(each)
        heads = Counter(each.place for each in town.residents)
        dots = [
            Dot(
                each.unique_id,
                x + 0.5 + RADIUS * (len(crowd) > 1) * math.cos(math.tau * place / len(crowd)),
                y + 0.5 + RADIUS * (len(crowd) > 1) * math.sin(math.tau * place / len(crowd)),
                GREY,
                "",
                each.first_name if heads[each.place] <= MOST_NAMED else "",
            )
            for (x, y), crowd in crowds.items()
            for place, each in enumerate(crowd)
        ]
        names = (each.name for crowd in crowds.values() for each in crowd)
        return dict(zip(names, _with_labels_apart(dots, self.size[1]), strict=True))

    def _map(self, places: Mapping[str, Dot], chains: Mapping[str, list[str]]) -> Scene:
        dots = [_marked(dot, chains[name]) if name in chains else dot for name, dot in places.items()]
        return Scene("The town", dots, self.size, RADIUS, (), self.ground, self.signs, LEGEND if chains else {}, True)

    def _trace(self, spread: Spread, chains: Mapping[str, list[str]]) -> list[Panel]:
        """The tree of tellings, and the line that told each. They change only when someone new has heard."""
        if (key := (spread.name, len(chains))) not in self.traces:
            ids = {name: self.model.resident(name).unique_id for name in chains}
            lines = [
                Line(ids[name], _route(chains[name], memory.time), memory.text)
                for name, (memory, _) in reversed(spread.knowers.items())
            ]
            note = "What each remembers hearing, with the latest first."
            self.traces[key] = [_tree(chains, ids), Transcript("The line that told them", lines, note=note)]
        return self.traces[key]


def _chains(spread: Spread) -> dict[str, list[str]]:
    """For each who knows, everyone that the fact came through, from its source to them."""
    chains: dict[str, list[str]] = {}
    for name, (_, teller) in spread.knowers.items():
        chains[name] = [*chains.get(teller or "", []), name]
    return chains


def _hand(chain: list[str]) -> str:
    tellings = len(chain) - 1
    return (
        "the source"
        if not tellings
        else f"{HANDS[tellings - 1]} hand"
        if tellings <= len(HANDS)
        else f"{tellings} tellings"
    )


def _route(chain: list[str], time: datetime) -> str:
    return f"{' → '.join(map(first_name, chain))} ({_hand(chain)}, {weekday(time)} {clock(time)})"


def _marked(dot: Dot, chain: list[str]) -> Dot:
    return dot._replace(color=color(len(chain) == 1), mark=str(len(chain) - 1) if len(chain) > 1 else "★")


def _reach(spread: Spread, chains: Mapping[str, list[str]], residents: int) -> str:
    reach = f"{len(chains)} of {residents} residents know of {spread.fact['topic']}."
    if len(longest := max(chains.values(), key=len, default=[])) > 1:
        reach += f" The longest chain ends at {_hand(longest)}: {' → '.join(map(first_name, longest))}."
    return (
        reach
        if spread.invited is None
        else f"{reach} Of the {len(spread.invited)} who knew in time, {len(spread.invited & spread.came)} came."
    )


def _tree(chains: Mapping[str, list[str]], ids: Mapping[str, int]) -> Scene:
    """Each stands level with the first whom they told, one column to the left."""
    order = {name: place for place, name in enumerate(chains)}
    gap, row, spots = 140 / max(3, *map(len, chains.values()), 0), -1, dict[str, tuple[float, float]]()
    previous: list[str] = []
    for chain in sorted(chains.values(), key=lambda chain: [order[name] for name in chain]):
        row += not previous or chain[:-1] != previous
        spots[chain[-1]], previous = (10 + gap * (len(chain) - 0.5), 6 + 13 * row), chain
    dots = [_marked(Dot(ids[name], *spots[name], "", "", first_name(name)), chain) for name, chain in chains.items()]
    ties = [(*spots[chain[-2]], *spots[name]) for name, chain in chains.items() if len(chain) > 1]
    return Scene(
        "Who told whom", dots, (160, max(50, 13 * row + 18)), 3.2, ties, note="The news moves from left to right."
    )


def _with_labels_apart(dots: list[Dot], height: float) -> list[Dot]:
    """A name goes above or below its dot, wherever it stays on the map and covers less of other dots and names."""

    def label_y(dot: Dot) -> float:
        return dot.y + RADIUS * (-1.7 if dot.label_above else 1.7)

    def clutter(dot: Dot) -> tuple[bool, float]:
        others = [other for other in dots if other.agent != dot.agent]
        spots = [(other.x, other.y, 2.5) for other in others]
        spots += [(other.x, label_y(other), 4) for other in others if other.label]
        covered = sum(
            max(0, reach * RADIUS - abs(x - dot.x)) * max(0, 1.5 * RADIUS - abs(y - label_y(dot)))
            for x, y, reach in spots
        )
        return not 0 < label_y(dot) < height, covered

    for place in 2 * [place for place, dot in enumerate(dots) if dot.label]:
        dots[place] = min((dots[place]._replace(label_above=above) for above in (False, True)), key=clutter)
    return dots


def _doing(resident: Resident) -> str:
    what = resident.activity.text if resident.activity and resident.awake else resident.appears
    return f"{what} ({resident.place or 'outside'})"
