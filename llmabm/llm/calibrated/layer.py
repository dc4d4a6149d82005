"""A learned layer on a local LLM's hidden states and scores."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from llmabm.llm.calibrated.correction import Array, place_terms
from llmabm.llm.calibrated.listing import Lettered, Wording
from llmabm.llm.protocol import Message, ScoreRequest

DEPTH = 0.8
"""How far up the LLM's layers its states are read. The last layers hold the next word, and less of the meaning."""
TERMS = "everyone", "groups", "scores", "persona", "first", "second", "last"
SURE_IF_NAMED, SURE = 0.5, 0.95
"""The chance above which a persona is of a group. An LLM guesses by stereotype, so an unnamed group needs more."""

Groups = Mapping[str, Sequence[str]]
"""The groups of each attribute."""
Ask = Callable[[Sequence[ScoreRequest]], Sequence[Array]]


class Reading(NamedTuple):
    """What the LLM makes of one question and one persona. Only ``own`` needs a pass for each pair of them."""

    states: Array
    """[option, mean or end, dimension], as the LLM gives each option as its reply."""
    anyone: Array
    """The letters' log-probabilities with no persona."""
    own: Array
    """Those with the persona."""
    membership: Array
    """1 for each group that the persona is of, and 0 for the rest."""


class Layer(NamedTuple):
    """``probes`` has a row that reads an option's appeal to everyone from its states, and then one for each group."""

    probes: Array
    weights: Array
    """For each of ``TERMS``."""

    def logits(self, reading: Reading) -> Array:
        return terms(reading, self.probes) @ self.weights


def terms(reading: Reading, probes: Array) -> Array:
    """A row an option, and a column for each of ``TERMS``."""
    everyone = reading.states[:, 0] @ probes[0]
    groups = reading.states[:, 1] @ (reading.membership @ probes[1:])
    scores = reading.anyone, reading.own - reading.anyone
    return np.column_stack([everyone, groups, *scores, place_terms(len(everyone))])


def read(questions: Sequence[Lettered], groups: Groups, score: Ask, states: Ask) -> list[Reading]:
    """``score`` gives log-probabilities, and ``states`` hidden states. Both are given many requests twice."""
    found = states([each.in_words() for each in questions])
    anyone = score([each.by_letter(as_anyone=True) for each in questions])
    own = score([each.by_letter() for each in questions])
    personas = {each.persona: each.wording for each in questions}
    membership = {persona: _membership(persona, groups, wording, score) for persona, wording in personas.items()}
    return list(map(Reading, found, anyone, own, (membership[each.persona] for each in questions)))


def _membership(persona: str, groups: Groups, wording: Wording, score: Ask) -> Array:
    """The LLM is asked, so that a persona can be in any words."""
    if not (persona and groups):
        return np.zeros(sum(map(len, groups.values())))
    asked = (
        Lettered(
            (Message("user", wording.which_group.format(persona=persona, attribute=attribute)),),
            (*own, wording.no_group),
            "",
            wording,
        ).by_letter()
        for attribute, own in groups.items()
    )
    found = []
    for own, logprobs in zip(groups.values(), score(list(asked)), strict=True):
        chances = np.exp(logprobs - np.logaddexp.reduce(logprobs))
        for group, chance in zip(own, chances[:-1], strict=True):
            found.append(chance > (SURE_IF_NAMED if group.casefold() in persona.casefold() else SURE))
    return np.array(found, dtype=float)
