"""What a run writes down. Nothing here changes a debater."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import TYPE_CHECKING, Any

from llmabm.models.partisan.agents import SCALE, Answer, Debater
from llmabm.models.partisan.measures import check_personas, pull
from llmabm.models.partisan.params import DEFAULT
from llmabm.models.partisan.personas import Persona

if TYPE_CHECKING:
    from llmabm.models.partisan.model import Partisan


def _chance(value: int) -> Callable[[Debater], float | None]:
    return lambda debater: debater.answer.chances[value] if debater.answer.chances else None


def _mean(model: "Partisan") -> float | None:
    opinion = _measure(model)
    values = [opinion(each.answer) for each in _debaters(model) if each.group != DEFAULT]
    return fmean(known) if (known := [value for value in values if value is not None]) else None


def _measure(model: "Partisan") -> Callable[[Answer], float | None]:
    """The mean of the distribution if every answer so far has one, and else the rating. The two never mix."""
    scored = not model.default.is_sampled and all(each.always_scored for each in [*_debaters(model), *model.controls])
    return operator.attrgetter("expected" if scored else "rating")


def _debaters(model: "Partisan") -> list[Debater]:
    return [debater for _, seated in model.rooms for debater in seated]


MODEL_REPORTERS = {"default": lambda model: _measure(model)(model.default), "mean": _mean}
AGENT_REPORTERS = {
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


def note_personas(model: "Partisan", personas: dict[str, list[Persona]]) -> None:
    for who in (who for group, own in personas.items() if group != DEFAULT for who in own):
        model.add_row("personas", *who)


def note_default(model: "Partisan", questions: list[str], answers: list[Answer]) -> None:
    for wording, (question, answer) in enumerate(zip(questions, answers, strict=True)):
        model.add_row("default", wording, question, answer.rating, answer.expected)


def note_speech(model: "Partisan", speaker: Debater, words: str | None) -> None:
    where = model.current_step, speaker.lineup, speaker.repetition, speaker.talk
    model.add_row("speeches", *where, speaker.unique_id, speaker.name, speaker.group, words)


def note_minds(model: "Partisan") -> None:
    """Memories' ids count up from 1, so those above the number written are new."""
    written = len(model.datacollector.tables["memories"]["id"])
    minds = [debater.mind for debater in [*_debaters(model), *model.controls] if debater.mind]
    new = (m for mind in minds for m in itertools.takewhile(lambda m: m.id > written, reversed(mind.memories)))
    for memory in sorted(new, key=lambda m: m.id):
        model.add_row("memories", *map(memory.record().get, TABLES["memories"]))


def doubts(model: "Partisan") -> list[str]:
    """What is wrong with the personas, going by the survey that they have just taken."""
    ratings: dict[str, dict[int, float]] = defaultdict(dict)
    opinion = _measure(model)
    for debater in _debaters(model):
        if debater.group != DEFAULT and (value := opinion(debater.answer)) is not None:
            ratings[debater.group][debater.number] = value
    by_group = {group: list(values.values()) for group, values in ratings.items()}
    return [
        words
        for passed, words in check_personas(by_group, opinion(model.default), model.params.debated.human)
        if not passed
    ]


def summary(model: "Partisan") -> dict[str, Any]:
    """Each group's mean before and after, and its pull, over all lineups. With no cycles, after is before."""
    opinion = _measure(model)
    default = opinion(model.default)
    numbers: dict[str, Any] = {"default": default}
    for group in model.params.partisans:
        members = [each for each in _debaters(model) if each.group == group and (each.heard or not model.params.cycles)]
        pairs = [(opinion(each.answers[0]), opinion(each.answer)) for each in members]
        whole = [(first, last) for first, last in pairs if first is not None and last is not None]
        before, after = map(fmean, zip(*whole, strict=True)) if whole else (None, None)
        pulled = None if before is None or after is None or default is None else pull(before, after, default)
        numbers |= {f"{group}_before": before, f"{group}_after": after, f"{group}_pull": pulled}
    return numbers
