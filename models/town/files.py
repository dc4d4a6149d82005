"""The three files that make a town. Each is the user's if a parameter names one, and otherwise our own."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from llmabm import InputError
from llmabm.models.town.cast import Row, read_cast, read_facts
from llmabm.models.town.layout import read_map
from llmabm.models.town.recasting import recast, with_own_first_names
from llmabm.population import load_people

OWN_FILES = Path(__file__).with_name("world")
"""The folder of the built-in map.txt, cast.csv and facts.csv. Copy it to start a town of your own."""


def read_world(params: Mapping[str, Any], load: Callable[..., Any]) -> tuple[Row, list[Row], list[Row]]:
    """The map, the cast and the facts. ``load`` is ``LLMModel.load``, or ``Results.loaded``."""

    def read(own: str, reader: Callable[..., Any], *args: Any) -> Any:
        name = Path(own).stem
        if params.get(name) is not None:
            return load(params[name], reader, *args)
        try:
            return reader(OWN_FILES / own, *args)
        except InputError as error:
            problem = str(error).replace(str(OWN_FILES / own), own)
            raise InputError(f"The town's own {problem} To go with your other files, set {name}=FILE too.") from None

    layout = read("map.txt", read_map)
    places = list(dict.fromkeys(room["place"] for room in layout["rooms"]))
    cast = read("cast.csv", read_cast, places)
    names = [role["name"] for role in cast]
    facts = [] if params.get("facts") == "none" else read("facts.csv", read_facts, names, places)
    if params.get("population"):
        people = with_own_first_names(load_people(load, params["population"]), params["n"])
        cast, facts = recast(cast, facts, people)
    return layout, cast, facts
