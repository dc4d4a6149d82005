"""What players say: a line, a talk, and a yes or no."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from llmabm.agent import LLMAgent
from llmabm.cognition import Utterance
from llmabm.cognition.wording import spoken
from llmabm.errors import MissingAnswer
from llmabm.game_master.declaring import offers
from llmabm.game_master.reading import quoted
from llmabm.game_master.sentences import form, name_of
from llmabm.model.thinking import or_missing

TOKENS_PER_LINE = 60


class Typed(str):
    """A person's words. Return one from a player's own ``say``, and the game master takes it whole.

    Any other reply is read as an LLM's, and so is cut where it closes its quotation or speaks for another.
    """

    __slots__ = ()


async def converse(
    speakers: Sequence[LLMAgent],
    present: Sequence[LLMAgent],
    situation: Callable[[Any], str],
    as_heard: Callable[[Any, str], str],
) -> list[Utterance]:
    """Unlike in ``cognition.converse``, each speaker has its own situation, and others hear a line ``as_heard``."""
    model, lines = present[0].model, list[Utterance]()
    say, number = model.prompts, next(model._conversation_ids)
    for turn, speaker in enumerate(speakers, 1):
        name, others = name_of(speaker), [name_of(each) for each in present if each is not speaker]
        rules = "\n".join(f"- {form(each, speaker)}" for each in offers(speaker, "rule"))
        parts = [
            situation(speaker),
            rules and say("llmabm_may_propose", rules=rules),
            _transcript(lines),
            say("llmabm_talking", name=name, others=say("llmabm_comma").join(others)),
            say("llmabm_speak_next" if lines else "llmabm_speak_first"),
        ]
        said = await or_missing(line_of(speaker, "\n".join(filter(None, parts)), "speak", others))
        text = None if isinstance(said, MissingAnswer) else as_heard(speaker, said)
        row = {"conversation": number, "turn": turn, "agent": speaker.unique_id, "name": name, "text": text}
        model._library_tables.add("conversations", row)
        lines += [Utterance(speaker, text)] if text else []
    for hearer in present if lines else ():
        LLMAgent.tell(hearer, _transcript(lines))
    return lines


def _transcript(lines: Sequence[Utterance]) -> str:
    return "\n".join(f"{name_of(line.speaker)}: {quoted(line.text)}" for line in lines)


async def line_of(player: LLMAgent, prompt: str, purpose: str, others: Sequence[str] = ()) -> str:
    """What a player says. Its questions are private, so that its history holds events alone."""
    names = [name_of(player)]
    reply = await player.say(
        prompt.strip(),
        max_tokens=TOKENS_PER_LINE,
        stop="\n",
        allow_cut=True,
        prefill=f'{names[0]}: "',
        check=lambda text: _finished(spoken(text, names, others)),
        private=True,
        purpose=purpose,
    )
    return str(reply) if isinstance(reply, Typed) else _finished(spoken(reply, names, others))


def _finished(words: str) -> str:
    """A reply that broke off in a number might have gone on with more digits."""
    return re.sub(r"[\d.,]*\d[.,]?\.\.\.\Z", "...", words)


async def says_yes(player: LLMAgent, prompt: str, purpose: str, *, balance: bool) -> bool:
    """The answers come in a random order, or with ``balance`` in both."""
    answers = player.model.prompts.labels("llmabm_yes", "llmabm_no")
    way: dict[str, Any] = {"balance": balance, "shuffle": not balance, "private": True, "purpose": purpose}
    return await player.choose(prompt.strip(), answers, **way) == answers[0]
