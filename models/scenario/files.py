"""From a scenario's file and a run's settings to its script, its parameters and its cast."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from llmabm import InputError
from llmabm.errors import unknown
from llmabm.models.scenario.form import Population, Script, script_of
from llmabm.models.scenario.formulas import key, value_of
from llmabm.models.scenario.mistakes import Mistake, Place, with_lines
from llmabm.models.scenario.params import MOST_PLAYERS, MOST_ROUNDS, ScenarioParams
from llmabm.population import load_people
from llmabm.prompts import read_toml
from llmabm.tables import read_text

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("shipped").glob("*.toml"))}
MOST_BYTES = 300_000


class Member(NamedTuple):
    """One of the cast. ``start`` is the part of the file that says what it holds, and ``place`` where that is."""

    name: str
    persona: str
    attributes: Mapping[str, str]
    start: Any
    place: Place


def load_script(file: str, load: Callable[..., Any]) -> tuple[Script, str]:
    """And the file's text, by which a mistake that shows only during a run still gets its line."""
    source = read_scenario(SHIPPED[file]) if file in SHIPPED else load(file, read_scenario)
    return script_of(source["data"]), source["text"]


def read_scenario(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than a scenario may be, {MOST_BYTES:,} bytes. Keep people in a table.")
    data, text = read_toml(path), read_text(path)
    with with_lines(path, text):
        script_of(data)
    return {"data": data, "text": text}


def parameters_of(script: Script, params: ScenarioParams) -> dict[str, Any]:
    """The file's values, and in their place any that the run sets. A condition sets None for what it leaves alone."""
    given = {name: value for name, value in (params.model_extra or {}).items() if value is not None}
    for name, value in given.items():
        if name not in script.parameters:
            raise unknown("parameter", name, [*script.parameters, *ScenarioParams.model_fields])
        if _kind(value) != (kind := _kind(script.parameters[name])):
            raise InputError(f"Bad parameter {name}={value!r}: in {params.file}, it is {kind}.")
    return script.parameters | given


def refuse_unused(params: ScenarioParams, script: Script) -> None:
    """A sweep over a parameter that nothing reads would report that it has no effect."""
    rest = str(script.model_dump(exclude={"parameters"}))
    for name, value in (params.model_extra or {}).items():
        if value is not None and not re.search(rf"\b{name}\b", rest, re.IGNORECASE):
            raise Mistake(("parameters", name), f"Setting {name} would change nothing, as no text or formula uses it.")


def rounds_of(script: Script, parameters: Mapping[str, Any]) -> int:
    rounds = value_of(script.rounds, parameters, ("rounds",))
    if isinstance(rounds, bool) or rounds != int(rounds) or not 1 <= rounds <= MOST_ROUNDS:
        raise Mistake(("rounds",), f"`rounds` must be a whole number from 1 to {MOST_ROUNDS:,}, not {rounds}.")
    return int(rounds)


def _kind(value: object) -> str:
    kinds = {bool: "true or false", int: "a number", float: "a number", str: "a text"}
    return kinds.get(type(value), "")


def cast_of(script: Script, params: ScenarioParams, load: Callable[..., Any], seed: int, unnamed: str) -> list[Member]:
    """The players that the file names, and then any population's. ``unnamed`` is the template for a lacking name."""
    cast = [Member(each.name, each.persona, {}, each, ("players", n)) for n, each in enumerate(script.players)]
    population = script.population or Population.model_validate({})
    table = params.population or (population.file and os.fspath(Path(params.file).parent / population.file))
    n = params.n or population.n
    if params.n and not (table or script.population):
        raise InputError(f"n is the size of a population, and {params.file} has no [population].")
    if script.population and not (table or n):
        raise Mistake(("population",), "A population needs a `file` of people, their number `n`, or both.")
    people = load_people(load, table, n, seed) if table else []
    names = [each.name or unnamed.format(number=each.id) for each in people]
    uses = Counter(map(key, [*names, *(each.name for each in cast), *(each.name for each in script.pots)]))
    for person, name in zip(people, names, strict=True):
        name = name if uses[key(name)] == 1 else f"{name} {person.id}"
        cast.append(Member(name, person.persona, person.attributes, population, ("population",)))
    for number in range(len(cast) + 1, len(cast) + 1 + (0 if table else n or 0)):
        cast.append(Member(unnamed.format(number=number), "", {}, population, ("population",)))
    if not 0 < len(cast) <= MOST_PLAYERS or len({key(each.name) for each in cast[len(script.players) :]}) < len(people):
        problem = f"A scenario needs 1 to {MOST_PLAYERS} players with different names, and this one has {len(cast):,}."
        raise Mistake(("population",), f"{problem} List them as [[players]], or give a [population] and its `n`.")
    return cast
