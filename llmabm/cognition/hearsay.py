"""Weighing a new claim against what an agent already holds."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from llmabm.cognition.checking import CONTRADICTS, Checker, words_in
from llmabm.cognition.memory import Memory, MemoryStream, cosine
from llmabm.llm.parse import SPACED_LETTER
from llmabm.model.thinking import together

HEARSAY, DOUBT, TALK = "hearsay", "doubt", "talk"
NOT_KNOWLEDGE = DOUBT, TALK, "plan", "reflection"
"""The kinds that do not say what is so. Every other kind but hearsay is first-hand knowledge."""
RUMOUR, ABOUT_ONESELF, FIRST_HAND = range(3)
"""The weights of what one is told of others, of what a person says of themselves, and of what one knows oneself."""
NEAR, ONE_SUBJECT = 0.3, 0.52
"""The cosine above which a memory is looked at, and the mean of those with and without names that shows one subject."""
LEAST_IMPORTANCE = 4
"""Of a memory that is no claim. To have seen Rosa baking is no reason to doubt that she will hold a party."""
MOST_COMPARED = 5
Embed = Callable[[str], Awaitable[Sequence[float]]]


class Weighed(NamedTuple):
    """``against`` is what keeps a claim from being believed. Otherwise ``replaces`` is what it proves wrong."""

    against: list[Memory]
    replaces: list[Memory]


async def weigh(claim: str, speaker: str, own: bool, held: MemoryStream, checker: Checker, embed: Embed) -> Weighed:
    """Of two claims that conflict, the weightier stands. If they weigh the same, so does the later of one speaker's."""
    weight = FIRST_HAND if own else _weight_of_hearsay(claim, speaker)
    nearest = held.nearest(await embed(claim), NEAR, without=NOT_KNOWLEDGE)
    rivals = {
        memory.text: memory
        for memory in nearest
        if memory.text != claim
        and (memory.speaker or (memory.importance or 1) >= LEAST_IMPORTANCE)
        and (_weight(memory) != weight or memory.speaker == speaker)
    }

    async def conflicts(text: str) -> bool:
        """Entailment models take any two different events for a contradiction, so the subject must be the same too."""
        vectors = await together(*map(embed, [text, claim, _without_names(text), _without_names(claim)]))
        nearness = (cosine(*vectors[:2]) + cosine(*vectors[2:])) / 2
        if nearness <= ONE_SUBJECT or await checker.relation(text, claim) != CONTRADICTS:
            return False
        return not (_are_of_two_people(text, claim) and await checker.is_commonplace(text))

    texts = list(rivals)[-MOST_COMPARED:]
    found = [rivals[text] for text, does in zip(texts, await together(*map(conflicts, texts)), strict=True) if does]
    return Weighed([each for each in found if _weight(each) > weight], found)


def _weight(memory: Memory) -> int:
    return _weight_of_hearsay(memory.text, memory.speaker or "") if memory.kind == HEARSAY else FIRST_HAND


def _weight_of_hearsay(claim: str, speaker: str) -> int:
    is_named = speaker and re.search(rf"(?<!{SPACED_LETTER}){re.escape(speaker)}(?!{SPACED_LETTER})", claim)
    return ABOUT_ONESELF if is_named else RUMOUR


def _are_of_two_people(one: str, other: str) -> bool:
    """A claim usually begins with whom it is about. Two people can both be on holiday, but not both win the cup."""
    return not (words_in(one.split()[0]) <= words_in(other) or words_in(other.split()[0]) <= words_in(one))


def _without_names(text: str) -> str:
    """Names weigh so much in an embedding that two accounts of one event would seem unrelated."""
    return " ".join(word for word in text.split() if not word[0].isupper()) or text
