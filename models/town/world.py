"""The town's ground: places and objects on a Mesa grid, the shortest way between cells, and what can be seen."""

import functools
import random
from dataclasses import dataclass
from typing import Any

import networkx as nx
from mesa.discrete_space import OrthogonalVonNeumannGrid

from llmabm.models.town.layout import WALL, Point, paths


@dataclass(eq=False)
class Thing:
    """An object on the map. ``use`` is what onlookers see someone do with it."""

    name: str
    use: str
    point: Point
    place: str
    condition: str = ""
    """What has happened to it, such as "on fire"."""
    users: int = 0

    @property
    def state(self) -> str:
        return self.condition or ("in use" if self.users else "idle")


class World:
    def __init__(self, layout: dict[str, Any], sight: int, rng: random.Random) -> None:
        self.rows: list[str] = layout["rows"]
        self.sight = sight
        self.grid: Any = OrthogonalVonNeumannGrid((len(self.rows[0]), len(self.rows)), random=rng)
        self._place_at = {tuple(cell): room["place"] for room in layout["rooms"] for cell in room["cells"]}
        self.places: dict[str, Point] = {}
        """Each place with the point at which a visitor arrives: the label of its lowest-numbered room."""
        for room in sorted(layout["rooms"], key=lambda room: self.rows[room["label"][1]][room["label"][0] + 1]):
            self.places.setdefault(room["place"], tuple(room["label"]))
        objects = {tuple(each["point"]): each for each in layout["objects"]}
        self.things = [Thing(each["name"], each["use"], at, self._place_at[at]) for at, each in objects.items()]
        self._paths = paths(self.rows)
        self.in_sight = functools.lru_cache(maxsize=4096)(self._in_sight)

    def route(self, start: Point, goal: Point) -> list[Point]:
        """A shortest walk, without its first cell."""
        return list(nx.shortest_path(self._paths, start, goal))[1:]

    def place_at(self, point: Point) -> str | None:
        return self._place_at.get(point)

    def _in_sight(self, eye: Point) -> frozenset[Point]:
        """The cells within the radius of sight with no wall on the straight line to them."""
        reach = range(-self.sight, self.sight + 1)
        near = ((eye[0] + dx, eye[1] + dy) for dx in reach for dy in reach if dx * dx + dy * dy <= self.sight**2)
        return frozenset(point for point in near if point in self._paths and self._clear(*sorted([eye, point])))

    def _clear(self, a: Point, b: Point) -> bool:
        dx, dy = b[0] - a[0], b[1] - a[1]
        steps = max(abs(dx), abs(dy))
        line = ((a[0] + round(dx * step / steps), a[1] + round(dy * step / steps)) for step in range(1, steps))
        return all(self.rows[y][x] != WALL for x, y in line)
