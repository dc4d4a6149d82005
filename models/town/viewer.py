"""The town's page: the map, what each resident is doing and saying, and who knows the news."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from llmabm import Parameters
from llmabm.cognition.wording import clock, weekday
from llmabm.models.town.agents import Resident
from llmabm.models.town.model import Town
from llmabm.models.town.plots import MOST_NAMED, ground_colors, place_signs
from llmabm.plotting import GREY, color
from llmabm.views import Control, Dot, Line, Scene, Slider, Transcript, View, Viewer

RADIUS, LINES_SHOWN = 1.15, 12
LEGEND = {"began with news": color(1), "was told some": color(0), "knows none": GREY}


class TownViewer(Viewer):
    model: Town

    def __init__(self, model: Town, build: Callable[..., Any], live: bool) -> None:
        super().__init__(model, build, live)
        colors = ground_colors(model.layout, model.homes)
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
        town, spreads = self.model, self.model.records.spreads
        crowds: dict[Any, list[Resident]] = defaultdict(list)
        for each in town.residents:
            crowds[each.point].append(each)
        heads = Counter(each.place for each in town.residents)
        dots = [
            Dot(
                each.unique_id,
                x + 0.5 + RADIUS * (len(crowd) > 1) * math.cos(math.tau * place / len(crowd)),
                y + 0.5 + RADIUS * (len(crowd) > 1) * math.sin(math.tau * place / len(crowd)),
                *self._news(each),
                each.first_name if heads[each.place] <= MOST_NAMED else "",
            )
            for (x, y), crowd in crowds.items()
            for place, each in enumerate(crowd)
        ]
        dots = _with_labels_apart(dots)
        legend = LEGEND if spreads else {}
        town_map = Scene("The town", dots, self.size, RADIUS, (), self.ground, self.signs, legend, large=True)
        doing = [Line(each.unique_id, each.first_name, _doing(each)) for each in town.residents]
        knowing = [Line(None, f"{_initial(each.name)}: {each.name}", ", ".join(each.knowers)) for each in spreads]
        talks = town.datacollector.tables["talks"]
        rows = list(zip(*(talks[name][-LINES_SHOWN:] for name in ("time", "speaker", "words")), strict=True))
        said = [Line(town.resident(name).unique_id, f"{name}, {time[11:16]}", words) for time, name, words in rows]
        panels = town_map, Transcript("Doing", doing), Transcript("Last said", said), Transcript("Who knows", knowing)
        return View(f"{weekday(town.now)}, {clock(town.now)}", panels)

    def _news(self, resident: Resident) -> tuple[str, str]:
        """A colour, and the initial of each fact that the resident knows."""
        known = [spread for spread in self.model.records.spreads if resident.name in spread.knowers]
        was_told = known and all(spread.knowers[resident.name].teller for spread in known)
        kind = "was told some" if was_told else "began with news" if known else "knows none"
        return LEGEND[kind], "".join(_initial(spread.name) for spread in known[:3])


def _initial(fact: str) -> str:
    return fact[:1].upper()


def _with_labels_apart(dots: list[Dot]) -> list[Dot]:
    """A name goes above its dot where it would fall on the dot or name of someone further down."""

    def crowds(dot: Dot, other: Dot) -> bool:
        return abs(other.x - dot.x) < 4 * RADIUS and (0, 0) < (other.y - dot.y, other.x - dot.x) < (3 * RADIUS, 0)

    return [dot._replace(label_above=any(crowds(dot, other) for other in dots)) for dot in dots]


def _doing(resident: Resident) -> str:
    what = resident.activity.text if resident.activity and resident.awake else resident.appears
    return f"{what} ({resident.place or 'outside'})"
