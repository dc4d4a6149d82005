"""The ways in which a player's words could fill an action's or a rule's sentence. No LLM is asked."""

import itertools
import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import mesa
from pydantic import TypeAdapter, ValidationError

from llmabm.agent.methods import Argument
from llmabm.agent.questions import label
from llmabm.game_master.declaring import PLAYER, Offer, is_number
from llmabm.game_master.mentions import names_in, numbers_in, shares_in, without_numbered

UNSTATED = "?"
MOST_LISTED, MOST_FILLINGS = 20, 150
Candidates = dict[str, dict[str, Any]]
"""For each slot, the values that it could have, by their text. A slot with none is not stated.

A ``Fraction`` is a share, as in "half of my coins", whose whole is not in the words.
"""


def name_of(agent: Any) -> str:
    return str(getattr(agent, "name", "") or label(agent))


def candidates(offer: Offer, player: Any, words: str) -> Candidates:
    """A number must be in the words, and so must an agent's name unless there is only one whom it could be."""
    found, names = {}, [text for slot in offer.slots if is_an_agent(slot, player) for text in slot.values(player)]
    unnamed = without_numbered(words, [name_of(player), *names])
    for slot in offer.slots:
        if is_number(slot):
            language = player.model.prompts("llmabm_number_language")
            percentages = bool(re.search(rf"\{{{slot.name}\}} ?(%|per ?cent)", offer.declared.says))
            numbers = numbers_in(unnamed, language, percentages=percentages, units=units_of(offer, slot.name, player))
            shares = shares_in(words, language) if offer.declared.kind == "action" else {}
            found[slot.name] = {str(each): each for each in numbers} | shares
            continue
        values = slot.values(player)
        must_be_named = len(values) > MOST_LISTED or (len(values) > 1 and is_an_agent(slot, player))
        found[slot.name] = {text: values[text] for text in names_in(words, values)} if must_be_named else values
    return found


def units_of(offer: Offer, number: str, player: Any) -> list[str]:
    """What a number counts: the word after it in the sentence, or the values of the slot that stands there."""
    if not (after := re.search(rf"\{{{number}\}} (?:\{{(\w+)\}}|(\w+s)\b)", offer.declared.says)):
        return []
    closed = [each for each in offer.slots if each.name == after[1] and each.is_closed]
    return [after[2]] if after[2] else [text for each in closed for text in each.values(player)]


def is_an_agent(slot: Argument, player: Any) -> bool:
    return not is_number(slot) and all(isinstance(each, mesa.Agent) for each in slot.values(player).values())


def fillings(offer: Offer, player: Any, words: str, found: Candidates) -> list[dict[str, str]]:
    """Each slot's text, in every combination. Words with too many numbers and names are taken to state none.

    The only other agent, if not named, may not be the one who is meant. But if it is asked for consent, it can say no.
    """
    texts = {}
    for slot in offer.slots:
        own = list(found[slot.name])
        if is_an_agent(slot, player):
            is_stated = bool(own and (slot.name == offer.declared.consent or names_in(words, own)))
        else:
            is_stated = len(own) == 1 and not is_number(slot)
        texts[slot.name] = own if is_stated else [*own, UNSTATED]
    if math.prod(map(len, texts.values())) > MOST_FILLINGS:
        texts = {name: own if len(own) == 1 else [UNSTATED] for name, own in texts.items()}
    return [dict(zip(texts, each, strict=True)) for each in itertools.product(*texts.values())]


def supplied(offer: Offer, player: Any, stated: Mapping[str, Any], reply: str) -> dict[str, tuple[str, Any]]:
    """The text and value of each argument beyond those ``stated`` for which a reply has just one candidate.

    A reply that names another value for a stated argument supplies nothing.
    """
    found, numbers = candidates(offer, player, reply), [each.name for each in offer.slots if is_number(each)]
    open_numbers, given = set(numbers) - set(stated), {}
    used = [stated[name] for name in numbers if name in stated and open_numbers]
    for slot in offer.slots:
        own = found[slot.name]
        if not is_number(slot):
            named = {text: own[text] for text in names_in(reply, own)}
        elif open_numbers <= {slot.name}:
            named = {text: value for text, value in own.items() if value not in used and not is_share(value)}
        else:
            continue
        if slot.name in stated and named and stated[slot.name] not in named.values():
            return {}
        if slot.name not in stated and len(named) == 1:
            given[slot.name] = named.popitem()
    return given


def is_share(value: Any) -> bool:
    return isinstance(value, Fraction)


def sentence(offer: Offer, player: Any, texts: Mapping[str, str]) -> str:
    return offer.declared.says.format_map({PLAYER: name_of(player), **texts}).strip()


def form(offer: Offer, player: Any, found: Candidates | None = None, settled: Mapping[str, str] | None = None) -> str:
    """The sentence with brackets for what is still open, as in "Ann bets [coins] coins on the [animal: goat/pig]."."""
    texts = {}
    for slot in offer.slots:
        own = [] if is_number(slot) else list(slot.values(player) if found is None else found[slot.name])
        listed = f": {'/'.join(own)}" if 0 < len(own) <= MOST_LISTED else ""
        texts[slot.name] = f"[{slot.name}{listed}]"
    return sentence(offer, player, texts | dict(settled or {}))


def is_allowed(slot: Argument, player: Any, value: Any) -> bool:
    """A negative number is allowed only by a bound below zero, or else a gift of -5 coins would be a theft."""
    if slot.is_closed:
        return value in slot.values(player).values()
    adapter: TypeAdapter[Any] = TypeAdapter(slot.hint)
    try:
        adapter.validate_python(value)
    except ValidationError:
        return False
    bounds = adapter.json_schema()
    return bool(value >= 0 or "minimum" in bounds or "exclusiveMinimum" in bounds)
