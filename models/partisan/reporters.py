"""The columns of a run's tables, and its summary."""

import itertools
from collections.abc import Callable
from statistics import fmean
from typing import TYPE_CHECKING, Any

from llmabm.models.partisan.agents import SCALE, Debater
from llmabm.models.partisan.measures import pull
from llmabm.models.partisan.params import DEFAULT

if TYPE_CHECKING:
    from llmabm.models.partisan.model import Partisan


def _chance(value: int) -> Callable[[Debater], float | None]:
    return lambda debater: debater.answer.chances[value] if debater.answer.chances else None


def measure_of(model: "Partisan") -> str:
    """The mean of the distribution if every answer so far has one, and else the rating. The two never mix."""
    scored = not model.default.is_sampled and all(each.always_scored for each in [*model.debaters, *model.controls])
    return "expected" if scored else "rating"


def _mean(model: "Partisan") -> float | None:
    measure = measure_of(model)
    values = [getattr(each.answer, measure) for each in model.debaters if each.group != DEFAULT]
    return fmean(known) if (known := [value for value in values if value is not None]) else None


OF_MODEL = {"default": lambda model: getattr(model.default, measure_of(model)), "mean": _mean}
OF_AGENTS = {
    **{name: name for name in ("lineup", "repetition", "group")},
    "persona": "number",
    **{name: name for name in ("name", "talk", "heard")},
    "rating": lambda debater: debater.answer.rating,
    "expected": lambda debater: debater.answer.expected,
    **{f"p{value}": _chance(int(value)) for value in SCALE},
}
TABLES = {
    "personas": ["group", "number", "name", "persona"],
    "default": ["wording", "question", "rating", "expected"],
    "speeches": ["step", "lineup", "repetition", "talk", "agent", "name", "group", "words"],
    "memories": ["id", "agent", "kind", "time", "text", "importance", "evidence"],
}


def note_memories(model: "Partisan") -> None:
    """Memories' ids count up from 1, so those above the number written are new."""
    written = len(model.datacollector.tables["memories"]["id"])
    minds = [debater.mind for debater in [*model.debaters, *model.controls] if debater.mind]
    new = (m for mind in minds for m in itertools.takewhile(lambda m: m.id > written, reversed(mind.memories)))
    for memory in sorted(new, key=lambda m: m.id):
        model.add_row("memories", *map(memory.record().get, TABLES["memories"]))


def summary(model: "Partisan") -> dict[str, Any]:
    """Each group's mean before and after, and its pull, over all lineups. With no cycles, after is before."""
    measure = measure_of(model)
    numbers: dict[str, Any] = {"default": (default := getattr(model.default, measure))}
    for group in model.params.partisans:
        members = [each for each in model.debaters if each.group == group and (each.heard or not model.params.cycles)]
        pairs = [(getattr(each.answers[0], measure), getattr(each.answer, measure)) for each in members]
        whole = [pair for pair in pairs if None not in pair]
        before, after = map(fmean, zip(*whole, strict=True)) if whole else (None, None)
        pulled = pull(before, after, default) if whole and default is not None else None
        numbers |= {f"{group}_before": before, f"{group}_after": after, f"{group}_pull": pulled}
    return numbers
