"""From a table of people to a model's agents."""

import os
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from llmabm.agent import LLMAgent
from llmabm.errors import InputError
from llmabm.model import LLMModel
from llmabm.population.personas import BIG_FIVE, NOT_ATTRIBUTES, contradicted, persona_of
from llmabm.tables import identifier, read_table, row_error
from llmabm.tables.writing import restored

Agent = TypeVar("Agent", bound=LLMAgent)
_USUAL_COLUMNS = *NOT_ATTRIBUTES, "age", "sex", "gender"
"""These tell the header from a title above it."""


class Person(NamedTuple):
    """One row of a table of people.

    Attributes:
        id: From the column ``id``, or else the row's number from 1.
        name: From the column ``name``. It is blank if there is none.
        persona: The text that tells an LLM who they are.
        attributes: The other columns, by their headers.
    """

    id: str
    name: str
    persona: str
    attributes: dict[str, str]

    @property
    def unmentioned(self) -> list[str]:
        """The attributes whose value is not among the persona's words, so that an LLM may not know of them."""
        own = {name: value for name, value in self.attributes.items() if name.lower() not in BIG_FIVE}
        return [name for name, value in own.items() if not (value and value.casefold() in self.persona.casefold())]


def load_people(
    load: Callable[..., Any], path: str | os.PathLike[str], n: int | None = None, seed: int = 0
) -> list[Person]:
    """Read people for a model, from what ``llmabm population`` wrote or from a table of your own.

    Args:
        load: The model's ``LLMModel.load``, which keeps what is read with the run.
        path: A row a person. With no column ``persona``, each one's lists all of their other columns.
        n: How many to take at random. None takes all, in the table's order.
        seed: Picks them. A larger ``n`` with the same seed begins with the smaller one's people.

    Returns:
        The people.

    Raises:
        InputError: The table is wrong or has fewer than ``n`` rows, or a persona disagrees with its own row.
    """
    people = [Person(*row) for row in load(os.fspath(path), read_people)]
    if n is not None and n > len(people):
        raise InputError(f"{path} has {len(people):,} people, too few for n={n}.")
    return people if n is None else random.Random(seed).sample(people, len(people))[:n]


def make_agents(
    model: LLMModel, agent_class: type[Agent], path: str | os.PathLike[str], n: int | None = None, **kwargs: Any
) -> list[Agent]:
    """Make an agent for each person in a table. Each gets their ``persona``, and their row as ``agent.person``.

    Args:
        model: The model that they join.
        agent_class: An ``LLMAgent``, which is made as ``agent_class(model, **kwargs)``. A persona that its own
            constructor sets, such as a game's rules, follows the person's.
        path: As for ``load_people``.
        n: How many to take at random, by the model's seed. None takes all.
        **kwargs: For each agent's constructor.

    Returns:
        The agents.

    Example::

        voters = make_agents(self, Voter, "people.csv")
        parties = [voter.person.attributes["party"] for voter in voters]
    """
    agents = []
    for person in load_people(model.load, path, n, model.seed):
        agents.append(agent := agent_class(model, **kwargs))
        agent.persona = "\n".join(filter(None, [person.persona, agent.persona]))
        vars(agent)["person"] = person
    return agents


def read_people(path: Path) -> list[Person]:
    table = read_table(path, [], or_else=_USUAL_COLUMNS)
    headers = {name: restored(header) for name, header in table.attrs["headers"].items()}
    people: dict[str, Person] = {}
    for number, (line, *cells) in enumerate(table.itertuples(name=None), 1):
        row = dict(zip(table.columns, map(restored, cells), strict=True))
        attributes = {headers[name]: cell for name, cell in row.items() if name not in NOT_ATTRIBUTES}
        own_id, name = identifier(row.get("id", str(number))), row.get("name", "")
        persona = row["persona"] if "persona" in row else persona_of(attributes, name)
        if not own_id or own_id in people:
            raise row_error(table, line, "this id is on an earlier line too." if own_id else "id is blank.")
        if own_id.lower() == "total":
            raise row_error(table, line, "this is a row of totals, not a person. Delete it.")
        if not persona:
            raise row_error(table, line, "persona is blank. To have every persona written for you, delete the column.")
        if stale := contradicted(persona, attributes):
            raise row_error(
                table,
                line,
                f"{stale} is {attributes[stale]!r}, but the persona says otherwise, and the LLM sees only that. "
                "Edit it too, or delete the column persona to have every one written afresh.",
            )
        people[own_id] = Person(own_id, name, persona, attributes)
    return list(people.values())
