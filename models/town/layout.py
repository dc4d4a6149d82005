"""Reading a map file: a drawing, its places and its objects. Each error names its line."""

import re
import string
import unicodedata
from pathlib import Path
from typing import Any

import networkx as nx

from llmabm import InputError
from llmabm.tables import read_text

FLOOR, DOOR, WALL, HEDGE, WATER = ".+#*~"
SOLID = WALL + HEDGE + WATER
MOST_CELLS = 250_000
_LEGENDS = {
    "places": (string.ascii_uppercase, "C = the cafe: hall, kitchen"),
    "objects": (string.ascii_lowercase, "s = stove: cooking"),
}
Lines = list[tuple[int, str]]
Point = tuple[int, int]


def read_map(path: Path) -> dict[str, Any]:
    """``rows`` of the drawing, its ``rooms`` with their cells, and its ``objects``. A point is (column, row)."""
    sections = _sections(path)
    places, kinds = (_legend(path, name, sections[name]) for name in _LEGENDS)
    numbers, rows = [number for number, _ in sections["drawing"]], [row for _, row in sections["drawing"]]

    def error(point: Point, problem: str) -> InputError:
        return InputError(f"{path}, line {numbers[point[1]]}, column {point[0] + 1}: {problem}")

    if sum(map(len, rows)) > MOST_CELLS:
        raise InputError(f"{path}: a drawing has at most {MOST_CELLS:,} cells.")
    labels: dict[Point, tuple[str, str]] = {}
    for y, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise error((min(len(row), len(rows[0])), y), f"this row is {len(row)} wide, and the first {len(rows[0])}.")
        for match in re.finditer(r"[A-Z][1-9]|.", row):
            mark, point = match[0], (match.start(), y)
            if len(mark) == 2:
                place, names = places.get(mark[0], ("", ""))[:2]
                room = names.split(",")[int(mark[1]) - 1 :][:1]
                if not (place and room and room[0].strip()):
                    raise error(point, f"[places] has no room {mark[1]} for the letter {mark[0]}.")
                if (place, room[0].strip()) in labels.values():
                    raise error(point, f"the room {mark} is labelled twice.")
                labels[point] = place, room[0].strip()
            elif mark not in FLOOR + DOOR + SOLID and mark not in kinds:
                raise error(point, f"{mark!r} is not one of . + # * ~, an object in [objects] or a label such as C1.")
    for letter, (name, _, number) in places.items():
        if all(place != name for place, _ in labels.values()):
            raise InputError(f"{path}, line {number}: {name} is not in the drawing. Label its first room {letter}1.")

    walkable = paths(rows)
    indoors = walkable.subgraph(point for point in walkable if rows[point[1]][point[0]] != DOOR)
    reachable = nx.node_connected_component(walkable, next(iter(labels)))
    rooms: list[dict[str, Any]] = []
    room_at: dict[Point, dict[str, Any]] = {}
    for point, (place, name) in labels.items():
        if other := room_at.get(point):
            raise error(point, f"no wall or door parts this room from the {other['name']} of {other['place']}.")
        if point not in reachable:
            raise error(point, f"no path joins this room to the {rooms[0]['name']} of {rooms[0]['place']}.")
        cells = sorted(nx.node_connected_component(indoors, point))
        rooms.append({"place": place, "name": name, "label": point, "cells": cells})
        room_at |= dict.fromkeys(cells, rooms[-1])
    objects = []
    for x, y in walkable:
        if rows[y][x] in kinds:
            name, use, _ = kinds[rows[y][x]]
            if (x, y) not in room_at:
                raise error((x, y), f"this {name} is in no labelled room.")
            objects.append({"name": name, "use": use, "point": (x, y)})
    return {"rows": rows, "rooms": rooms, "objects": objects}


def paths(rows: list[str]) -> "nx.Graph[Point]":
    """The cells that can be walked on, each joined to those beside it."""
    graph: nx.Graph[Point] = nx.grid_2d_graph(len(rows[0]), len(rows))
    graph.remove_nodes_from([(x, y) for x, y in graph if rows[y][x] in SOLID])
    return graph


def _sections(path: Path) -> dict[str, Lines]:
    sections: dict[str, Lines] = {name: [] for name in ("drawing", *_LEGENDS)}
    current = None
    for number, line in enumerate(unicodedata.normalize("NFC", read_text(path)).split("\n"), 1):
        text = line.strip()
        if not text or text.startswith(";"):
            continue
        if text.startswith("[") and (name := text.strip("[] ").lower()) in sections:
            current = sections[name]
        elif current is None or text.startswith("["):
            raise InputError(f"{path}, line {number}: expected [drawing], [places] or [objects], not {text[:40]!r}.")
        else:
            current.append((number, text))
    if absent := [name for name in ("drawing", "places") if not sections[name]]:
        raise InputError(f"{path} has nothing under [{absent[0]}].")
    return sections


def _legend(path: Path, section: str, lines: Lines) -> dict[str, tuple[str, str, int]]:
    """Each letter's name, what follows the colon, and its line."""
    letters, example = _LEGENDS[section]
    entries: dict[str, tuple[str, str, int]] = {}
    for number, text in lines:
        match = re.fullmatch(r"(.) ?= ?([^: ][^:]*?) ?: ?(.+)", " ".join(text.split()))
        if not match or match[1] not in letters:
            raise InputError(f"{path}, line {number}: write each line of [{section}] like {example!r}.")
        letter, name, rest = match.groups()
        if letter in entries or name.lower() in [entry[0].lower() for entry in entries.values()]:
            raise InputError(f"{path}, line {number}: the letter {letter} or the name {name!r} is already taken.")
        if section == "places" and name.lower() == "home":
            raise InputError(f"{path}, line {number}: each resident says 'home' for their own, so use another name.")
        entries[letter] = name, rest, number
    return entries
