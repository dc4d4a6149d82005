"""Lines that are checked before they are said: news from one claim, and small talk that holds none."""

from datetime import datetime
from typing import NamedTuple

from llmabm.cognition.checking import details_not_in
from llmabm.cognition.claims import Heard
from llmabm.cognition.memory import Memory
from llmabm.cognition.mind import Mind, check_speech
from llmabm.cognition.wording import spoken
from llmabm.errors import InputError
from llmabm.model.thinking import must_be_awaited

TRIES = 2
_SPARE_TOKENS = 40


class Told(NamedTuple):
    """A line that passes on a claim.

    Attributes:
        words: What is said. It is all that a hearer gets.
        is_plain: Whether the LLM's wordings failed the check, so that the words are the claim itself.
    """

    words: str
    is_plain: bool = False


@must_be_awaited("agent.model")
async def pass_on(mind: Mind, claim: Memory, now: datetime, *, speaker: str, hearer: str) -> Told:
    """Put one claim into the agent's own words. Give them to each hearer's ``remember_speech``.

    A wording stands if it has no name or number that the claim lacks, and a hearer would take the whole claim from
    it. After two that fail, the claim is said plainly. If the mind's ``check`` is off, the first wording stands.

    Args:
        mind: The speaker's.
        claim: One of its memories, as from ``mind.claims``.
        now: The time on the model's clock.
        speaker: The agent's name, as claims have it.
        hearer: Who is spoken to: a name, or words such as "the group".

    Returns:
        The line.

    Raises:
        InputError: ``claim`` is not a ``Memory``, or a name is blank.
        MissingAnswer: The LLM gave no words, or a check had no usable answer.
    """
    if not isinstance(claim, Memory):
        raise InputError(f"pass_on needs one of the mind's memories, such as mind.claims[-1], not {claim!r}.")
    check_speech(now, speaker=speaker, hearer=hearer)
    prompt = mind.prompts("mind_pass_on", claim=claim.text, speaker=speaker)
    room = _SPARE_TOKENS + len(claim.text.encode(errors="replace")) // 3
    for _ in range(TRIES):
        # With its own persona, a small LLM embroiders the news, or takes the part of whoever it is about.
        words = await _line(mind, prompt, speaker, hearer, room, mind.prompts("mind_teller"))
        if not mind.check or await _carries(mind, claim.text, words, now, speaker, hearer):
            return Told(words)
    return Told(claim.text, is_plain=True)


@must_be_awaited("agent.model")
async def small_talk(
    mind: Mind, prompt: str, now: datetime, *, speaker: str, hearer: str, may_name: str = ""
) -> str | None:
    """Have the agent say something that announces nothing.

    A line stands if a hearer would take no claim from it, and its names and numbers are the speaker's, the hearer's
    or in ``may_name``. If the mind's ``check`` is off, the first line stands.

    Args:
        mind: The speaker's.
        prompt: The scene, and what the agent is asked to say.
        now: The time on the model's clock.
        speaker: The agent's name.
        hearer: Who is spoken to: a name, or words such as "the group".
        may_name: Text with the other names that the line may use, such as the place and those present.

    Returns:
        The words, or None if two lines in a row failed the check.

    Raises:
        InputError: A name is blank.
        MissingAnswer: The LLM gave no words, or a check had no usable answer.
    """
    check_speech(now, speaker=speaker, hearer=hearer)
    for _ in range(TRIES):
        words = await _line(mind, prompt, speaker, hearer, _SPARE_TOKENS)
        if not mind.check:
            return words
        names_others = details_not_in(words, f"{speaker} {hearer} {may_name}")
        if not (names_others or await Heard(mind.checker, words, now, speaker, hearer).states_a_fact()):
            return words
    return None


async def _carries(mind: Mind, claim: str, words: str, now: datetime, speaker: str, hearer: str) -> bool:
    """The speaker asks what a hearer will, so the hearer's calls cost nothing more."""
    heard = Heard(mind.checker, words, now, speaker, hearer)
    if details_not_in(words, f"{claim} {speaker} {hearer}") or not await heard.states_a_fact():
        return False
    taken = await heard.claim(check=True)
    return (await mind.compare(claim, taken)).is_whole and not heard.brings_in_a_talker(taken, claim)


async def _line(mind: Mind, prompt: str, speaker: str, hearer: str, tokens: int, persona: str | None = None) -> str:
    names = [speaker, *filter(None, [str(getattr(mind.agent, "name", ""))])]
    reply = await mind.agent.say(
        prompt,
        max_tokens=tokens,
        stop=["\n", '" '],
        allow_cut=True,
        prefill=f'{speaker}: "',
        check=lambda text: spoken(text, names, [hearer]),
        persona=persona,
        private=True,
        purpose="speak",
    )
    return spoken(reply, names, [hearer])
