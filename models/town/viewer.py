"""The town's page: the map, what each resident is doing and saying, and who knows the news."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from llmabm import Parameters
from llmabm.cognition.wording import clock, weekday
from llmabm.models.town.agents import Resident
from llmabm.models.town.model import Town
from llmabm.models.town.plots import ground_colors, place_signs
from llmabm.plotting import color
from llmabm.views import Control, Dot, Line, Scene, Slider, Transcript, View, Viewer

RADIUS, LINES_SHOWN = 1.15, 12
KNOWS, DOES_NOT = color(1), color(0)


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
        return {"n": Slider(1, 25, 1), "hours": Slider(1, 18, 1), "talk": [False, True], "reflection": [False, True]}

    def view(self) -> View:
        town, spreads = self.model, self.model.chronicle.spreads
        knowers = spreads[0].knowers if spreads else {}
        crowds: dict[Any, list[Resident]] = defaultdict(list)
        for each in town.residents:
            crowds[each.point].append(each)
        dots = [
            Dot(
                each.unique_id,
                x + 0.5 + RADIUS * (len(crowd) > 1) * math.cos(math.tau * place / len(crowd)),
                y + 0.5 + RADIUS * (len(crowd) > 1) * math.sin(math.tau * place / len(crowd)),
                KNOWS if each.name in knowers else DOES_NOT,
                "!" * (each.name in knowers),
                each.first_name,
            )
            for (x, y), crowd in crowds.items()
            for place, each in enumerate(crowd)
        ]
        legend = {f"knows the news ({spreads[0].name})": KNOWS, "does not": DOES_NOT} if spreads else {}
        town_map = Scene("The town", dots, self.size, RADIUS, (), self.ground, self.signs, legend, large=True)
        doing = [Line(each.unique_id, each.first_name, _doing(each)) for each in town.residents]
        doing += [Line(None, f"Who knows: {each.name}", ", ".join(each.knowers)) for each in spreads]
        talks = town.datacollector.tables["talks"]
        rows = list(zip(*(talks[name][-LINES_SHOWN:] for name in ("time", "speaker", "words")), strict=True))
        said = [Line(town.resident(name).unique_id, f"{name}, {time[11:16]}", words) for time, name, words in rows]
        panels = town_map, Transcript("Doing", doing), Transcript("Last said", said)
        return View(f"{weekday(town.now)}, {clock(town.now)}", panels)


def _doing(resident: Resident) -> str:
    what = resident.activity.text if resident.activity and resident.awake else resident.appears
    return f"{what} ({resident.place or 'outside'})"
