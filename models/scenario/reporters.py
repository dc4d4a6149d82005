"""The columns of a scenario's tables."""

import functools
import statistics
from collections.abc import Sequence
from typing import Any

import mesa

from llmabm.models.scenario.agents import Player
from llmabm.models.scenario.form import Script
from llmabm.models.scenario.formulas import Formula, key, value_of
from llmabm.models.scenario.mistakes import Mistake


def collector_for(script: Script, players: Sequence[Player]) -> mesa.DataCollector:
    of_model: dict[str, Any] = {name: functools.partial(_measure, name, each) for name, each in script.measures.items()}
    of_model |= {each.id: functools.partial(_mean_answer, each.id) for each in script.questions if each.range}
    for question in script.questions:
        for option in question.options:
            of_model.setdefault(f"{question.id}_{key(option)}", functools.partial(_share_of, question.id, option))
    for resource in map(key, script.resources):
        for pot in (key(each.name) for each in script.pots):
            of_model[f"{pot}_{resource}"] = functools.partial(_in_pot, pot, resource)
        of_model[f"total_{resource}"] = functools.partial(_total, resource)
    of_model["unmatched"] = lambda model: model.unmatched / model.intents if model.intents else None

    of_players: dict[str, Any] = {"name": "name"}
    of_players |= {each: lambda player, own=each: player.holdings[key(own)] for each in script.resources}
    of_players |= {each.id: lambda player, own=each.id: player.answers.get(own) for each in script.questions}
    taken = {"run", "step", "agent", *map(key, of_players)}
    for name in dict.fromkeys(name for each in players for name in each.attributes if key(name) not in taken):
        of_players[name] = lambda player, own=name: player.attributes.get(own)
    return mesa.DataCollector(of_model, of_players, tables={"events": ["step", "text", "seen_by"]})


def _measure(name: str, formula: Formula, model: Any) -> float | None:
    """A share of nothing has no value yet."""
    try:
        value = value_of(formula, model.values(), ("measures", name))
    except Mistake as mistake:
        if isinstance(mistake.__cause__, ZeroDivisionError):
            return None
        raise
    return int(value) if isinstance(value, bool) else value


def _total(resource: str, model: Any) -> int:
    return int(model.books.total(resource))


def _answers(question: str, model: Any) -> list[Any]:
    return [answer for each in model.players if (answer := each.answers.get(question)) is not None]


def _mean_answer(question: str, model: Any) -> float | None:
    return statistics.fmean(answers) if (answers := _answers(question, model)) else None


def _share_of(question: str, option: str, model: Any) -> float | None:
    return answers.count(option) / len(answers) if (answers := _answers(question, model)) else None


def _in_pot(pot: str, resource: str, model: Any) -> int:
    return int(model.books.held[pot][resource])
