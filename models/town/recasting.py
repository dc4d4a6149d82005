"""A population's people in the cast's place. They take its homes, hours and acquaintances, and nothing else of it."""

import itertools
import random
import re
from collections.abc import Sequence

from llmabm import InputError
from llmabm.models.town.cast import Row, first_name
from llmabm.population import Person
from llmabm.tables import column_name

NO_JOB, RELATION = "a local", "acquaintance"
"""These take the place of the cast's own words."""


def with_own_first_names(people: Sequence[Person], n: int) -> list[Person]:
    """``n`` at random, who are the same in every run. Residents go by their first names, so those must differ."""
    if not all(person.name for person in people):
        raise InputError("A town's people need names. Make the population with --names en_US, or add a column name.")
    found: dict[str, Person] = {}
    for person in random.Random(0).sample(people, len(people)):
        found.setdefault(first_name(person.name).casefold(), person)
    if len(found) < n:
        raise InputError(f"n is {n}, but the population has only {len(found)} people with different first names.")
    return list(found.values())[:n]


def recast(cast: Sequence[Row], facts: Sequence[Row], people: Sequence[Person]) -> tuple[list[Row], list[Row]]:
    """Whoever takes a resident's place holds that resident's facts, and has their own name in them."""
    names = {role["name"]: person.name for role, person in zip(cast, people, strict=False)}
    words = names | {first_name(old): first_name(new) for old, new in names.items()}
    any_name = re.compile(rf"\b({'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})\b")
    roles = []
    for place, (person, role) in enumerate(zip(people, itertools.cycle(cast))):
        jobs = (
            value for name, value in person.attributes.items() if value and column_name(name) in ("job", "occupation")
        )
        known = [names[name] for name in role["ties"] if name in names and place < len(cast)]
        own = {"name": person.name, "persona": person.persona, "job": next(jobs, NO_JOB), "work": ""}
        roles.append(role | own | {"ties": dict.fromkeys(known, RELATION)})
    renamed = [
        fact | {part: any_name.sub(lambda name: words[name[0]], fact[part]) for part in ("holder", "memory", "topic")}
        for fact in facts
        if fact["holder"] in names
    ]
    return roles, renamed
