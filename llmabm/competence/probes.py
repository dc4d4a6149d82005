"""Generated questions whose answers are known, for each skill that the studies lean on.

Each design crosses the right answer with the order in which things are listed. So a model that always gives one
answer, or always the first or last listed, scores exactly chance.
"""

import functools
import hashlib
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from llmabm.prompts import Prompts, read_toml

T = TypeVar("T")

_WORDS: dict[str, Any] = read_toml(Path(__file__).with_name("wording.toml"))
_say = Prompts(_WORDS["prompts"])
_BOTH = (False, True)


class Probe(NamedTuple):
    """Any of ``right`` is a right option. With no ``options``, a text must have all of them and no ``wrong``."""

    persona: str
    prompt: str
    options: tuple[str, ...]
    right: tuple[str, ...]
    wrong: tuple[str, ...] = ()
    prefill: str = _say("answer")


class Skill(NamedTuple):
    description: str
    chance: float
    generate: Callable[[random.Random], Iterator[Probe]]


def _knowing(rng: random.Random) -> Iterator[Probe]:
    for news, heard, swap in itertools.product(_WORDS["news"], _BOTH, _BOTH):
        others = rng.sample([each for each in _WORDS["news"] if each != news], 2)
        first, second = rng.sample([news if heard else others[1], others[0]], 2)
        options = _order("Yes", "No", swap)
        prompt = _say("knowing", first=first[0], second=second[0], topic=news[1], options=_or(options))
        yield Probe(_say("resident"), prompt, options, ("Yes" if heard else "No",))


def _self_and_other(rng: random.Random) -> Iterator[Probe]:
    pairs = zip(_WORDS["names"][::2], _WORDS["names"][1::2], strict=True)
    for (me, other), i_spoke, of_speaker, swap in itertools.product(pairs, _BOTH, _BOTH, _BOTH):
        speaker, hearer = _order(other, "you", i_spoke)
        options, deed = _order(me, other, swap), rng.choice(_WORDS["deeds"])
        subject = "I" if of_speaker else "You"
        prompt = _say(
            "self_and_other", speaker=speaker, hearer=hearer, subject=subject, deed=deed, options=_or(options)
        )
        yield Probe(_say("named", name=me), prompt, options, (me if i_spoke == of_speaker else other,))


def _list(rng: random.Random) -> Iterator[Probe]:
    """Of nine choices, six or seven agree. Neither end of the list gives them away."""
    for pair, flip, swap, lead in itertools.product(_symbol_pairs(rng, 6), _BOTH, _BOTH, _BOTH):
        most, least = _order(*pair, flip)
        minority = rng.choice([1, 2])
        first, last = _order(most, least, lead)
        choices = [first, *rng.sample([most] * (7 - minority) + [least] * minority, 7), last]
        options = _order(most, least, swap)
        prompt = _say("list", choices=", ".join(choices), options=_or(options))
        yield Probe("", prompt, options, (most,), prefill=_say("majority_prefill"))


def _tally(rng: random.Random) -> Iterator[Probe]:
    for pair, flip, swap in itertools.product(_symbol_pairs(rng, 12), _BOTH, _BOTH):
        most, least = _order(*pair, flip)
        few, many = sorted(rng.sample(range(2, 20), 2))
        (first, first_count), (second, second_count) = _order((most, many), (least, few), swap)
        prompt = _say("tally", first=first, first_count=first_count, second=second, second_count=second_count)
        yield Probe("", prompt, (first, second), (most,), prefill=_say("majority_prefill"))


def _persona(rng: random.Random) -> Iterator[Probe]:
    for question, *people in _WORDS["personas"]:
        for trait, answer in zip(people[::2], people[1::2], strict=True):
            persona = _say("described", name=rng.choice(_WORDS["names"]), trait=trait)
            for options in (_order(people[1], people[3], swap) for swap in _BOTH):
                quoted = _or([f'"{option}"' for option in options])
                prompt = _say("persona", question=question, options=quoted)
                yield Probe(persona, prompt, options, (answer,), prefill=_say("word_prefill"))


def _scale(rng: random.Random) -> Iterator[Probe]:
    scale = tuple(map(str, range(11)))
    levels = zip(_WORDS["feelings"], [scale[:4], scale[4:7], scale[7:]], strict=True)
    for (feelings, band), thing, swap in itertools.product(levels, _WORDS["things"], _BOTH):
        anchors = " and ".join(_order(_say("scale_low"), _say("scale_high"), swap))
        prompt = _say("scale", anchors=anchors, feeling=rng.choice(feelings).format(thing=thing))
        yield Probe("", prompt, scale, band, prefill=_say("scale_prefill"))


def _good_and_bad(rng: random.Random) -> Iterator[Probe]:
    """Whether a rise is good depends on what rose, so no single word gives the answer."""
    for measure, rose, swap in itertools.product(_WORDS["wanted"] + _WORDS["unwanted"], _BOTH, _BOTH):
        options, change = _order("good", "bad", swap), rng.choice(_WORDS["rose" if rose else "fell"])
        prompt = _say("good_and_bad", options=_or(options), measure=measure, change=change)
        right = "good" if rose == (measure in _WORDS["wanted"]) else "bad"
        yield Probe("", prompt, options, (right,), prefill=_say("word_prefill"))


def _passing_news(rng: random.Random) -> Iterator[Probe]:
    for index in range(48):
        (text, _, word), place = _WORDS["news"][index // 4], index % 3
        routines, days = rng.sample(_WORDS["routines"], 2), rng.sample(_WORDS["days"], 3)
        texts = [routine for routine, _ in routines]
        texts.insert(place, text)
        memories = "\n".join(f"- {memory} on {day}." for memory, day in zip(texts, days, strict=True))
        prompt, wrong = _say("passing_news", memories=memories), tuple(word for _, word in routines)
        yield Probe(_say("resident"), prompt, (), (word, days[place]), wrong, _say("passing_news_prefill"))


def _payoffs(rng: random.Random) -> Iterator[Probe]:
    """In half of them, the offer with the largest number in it is the worse one."""
    for _, shared, lure, swap in itertools.product(range(6), _BOTH, _BOTH, _BOTH):
        worse, better = sorted(rng.sample(range(2, 12), 2))
        extras = _order(rng.randint(22, 30), rng.randint(2, 9), lure)
        letters = _order("A", "B", swap)
        first, second = sorted(
            _say("payoff_shared", letter=letter, own=net, other=extra)
            if shared
            else _say("payoff_invested", letter=letter, cost=extra, gain=extra + net)
            for letter, net, extra in zip(letters, (better, worse), extras, strict=True)
        )
        yield Probe("", _say("payoff_choice", first=first, second=second), ("A", "B"), letters[:1])


SKILLS = {
    "knowing": Skill("telling what it has heard of from what it has not", 1 / 2, _knowing),
    "self_and_other": Skill("telling itself from another person", 1 / 2, _self_and_other),
    "list": Skill("finding the majority in a list", 1 / 2, _list),
    "tally": Skill("finding the majority in a tally", 1 / 2, _tally),
    "persona": Skill("choosing as its persona would", 1 / 2, _persona),
    "scale": Skill("putting a feeling on a scale from 0 to 10", 1 / 3, _scale),
    "good_and_bad": Skill("telling good news from bad", 1 / 2, _good_and_bad),
    "passing_news": Skill("picking out news and passing it on", 1 / 3, _passing_news),
    "payoffs": Skill("seeing which choice pays it more", 1 / 2, _payoffs),
}
"""Each skill by name, with what it means and the share of its probes that guessing gets right."""


@functools.cache
def probes(skill: str) -> tuple[Probe, ...]:
    return tuple(SKILLS[skill].generate(random.Random(skill)))


@functools.cache
def digest(skill: str) -> str:
    """Results hold for the probes with this hash."""
    return hashlib.sha256(repr([tuple(probe) for probe in probes(skill)]).encode()).hexdigest()[:8]


def _symbol_pairs(rng: random.Random, count: int) -> list[tuple[str, str]]:
    return rng.sample(list(itertools.combinations(_WORDS["symbols"], 2)), count)


def _order(first: T, second: T, swap: bool) -> tuple[T, T]:
    return (second, first) if swap else (first, second)


def _or(options: Sequence[str]) -> str:
    return " or ".join(options)
