"""Talk: whether to begin, the turns, and what both remember. It is the only way for news to pass."""

import re
from datetime import timedelta
from difflib import SequenceMatcher
from typing import NamedTuple

from llmabm import cognition, together
from llmabm.cognition import Memory
from llmabm.cognition.wording import part_of_day, spoken, weekday
from llmabm.models.town.agents import HOME, ROUTINE_IMPORTANCE, TIE_IMPORTANCE, Resident
from llmabm.models.town.cast import mentions
from llmabm.models.town.news import news_for, todays_news

BLANK = "N/A"
FEWEST_TURNS = 5
REPEAT = 0.8
"""A line this much like an earlier one ends the talk, unsaid."""
TOKENS_PER_TURN = 60
TURN = timedelta(minutes=1)


class Utterance(NamedTuple):
    speaker: Resident
    hearer: Resident
    words: str
    is_news: bool


class Scene(NamedTuple):
    """``opening`` begins each of one resident's prompts in a talk, and ``news`` is what they have to tell."""

    opening: str
    news: list[Memory]


class Talk(NamedTuple):
    """``heard`` holds the hearer's memory of each line."""

    place: str | None
    lines: list[Utterance]
    heard: list[Memory]


async def wants_to_talk(resident: Resident, other: Resident) -> bool:
    """Two who have already talked today talk again only if one has news for the other."""
    prompts, last = resident.model.prompts, resident.last_talk.get(other)
    talked_today = last and last.date() == resident.model.now.date()
    news = await news_for(resident, other)
    if talked_today and not (news or await news_for(other, resident)):
        return False
    doing = resident.activity.text if resident.activity else resident.appears
    prompt = prompts(
        "greet_with_news" if news else "greet", doing=doing, who=_who(resident, other), appears=other.appears
    )
    with resident.mind.attempt("talk", resident.model.now):
        return await resident.mind.agrees(prompt, prompts("greet_baseline"), purpose="greet")
    return False


async def converse(first: Resident, second: Resident) -> Talk:
    """Take turns until one has had enough, repeats a line or finds no words, or the turns run out."""
    lines: list[Utterance] = []
    scenes = dict(zip((first, second), await together(_scene(first, second), _scene(second, first)), strict=True))

    async def speak(speaker: Resident, _: object) -> str | None:
        if line := await _speak(speaker, second if speaker is first else first, scenes[speaker], lines):
            lines.append(line)
        return line.words if line else None

    # The town keeps a table of its own, with each line's time and place.
    await cognition.converse([first, second], max_turns=first.model.params.max_turns, speak=speak, record=False)
    mine, theirs = await together(_take_in(first, second, lines), _take_in(second, first, lines))
    heard = [(mine if line.hearer is first else theirs)[turn] for turn, line in enumerate(lines)]
    return Talk(first.place, lines, heard)


async def _scene(resident: Resident, other: Resident) -> Scene:
    """What this resident recalls of the other, and the news that the two have not been over."""
    model, mind = resident.model, resident.mind
    about, news = await together(
        mind.recall(other.name, model.now, tokens=mind.tokens // 2, without=["plan", "observation"]),
        news_for(resident, other),
    )
    opening = model.prompts(
        "scene",
        memories=mind.show(about, model.now),
        when=f"{weekday(model.now)} {part_of_day(model.now)}",
        who=_who(resident, other),
        place=_where(resident),
    )
    return Scene(opening, news)


async def _speak(speaker: Resident, hearer: Resident, scene: Scene, lines: list[Utterance]) -> Utterance | None:
    model, mind, turn = speaker.model, speaker.mind, len(lines)
    so_far = "\n".join([scene.opening, *(f'{line.speaker.first_name}: "{line.words}"' for line in lines)])
    with mind.attempt("talk", model.now):
        leave = model.prompts("leave", talk=so_far), model.prompts("leave", talk=BLANK)
        if turn >= FEWEST_TURNS and turn % 2 and await mind.agrees(*leave, purpose="leave"):
            return None
        prompt, prefill = model.prompts("speak", talk=so_far, name=hearer.first_name), f'{speaker.first_name}: "'
        # Unless reminded of its news, a small model keeps to pleasantries.
        topic = next((memory for memory in scene.news if (hearer, memory) not in speaker.told), None)
        if lines and lines[-1].is_news and turn + 2 < model.params.max_turns:
            topic = None  # The other's news is answered first, unless this is the speaker's last turn.
        if topic:
            memory = mind.show([topic], model.now)
            prompt = model.prompts("tell", talk=so_far, name=hearer.first_name, memory=memory)
            prefill += model.prompts("tell_prefill", name=hearer.first_name)
        reply = await speaker.say(
            prompt,
            max_tokens=TOKENS_PER_TURN,
            stop=["\n", '" '],
            allow_cut=True,
            prefill=prefill,
            check=lambda text: _words(text, speaker, hearer),
            purpose="speak",
        )
        words = _words(reply, speaker, hearer)
        if not any(SequenceMatcher(None, words, line.words, autojunk=False).ratio() > REPEAT for line in lines):
            if topic:
                speaker.told.add((hearer, topic))
            return Utterance(speaker, hearer, words, topic is not None)
    return None


async def _take_in(resident: Resident, other: Resident, lines: list[Utterance]) -> list[Memory]:
    """Remember each line and any introduction, learn of the places named, and react to what is new."""
    if not lines:
        return []
    model = resident.model
    resident.last_talk[other], resident.busy_until = model.now, model.now + TURN * len(lines)
    if other.name not in resident.acquaintances:
        resident.acquaintances[other.name] = model.prompts("met")
        text = model.prompts("introduced", name=other.name, job=other.role["job"], place=_where(resident))
        await resident.remember(text, kind="tie", source=other.name, importance=TIE_IMPORTANCE)
    heard = " ".join(line.words for line in lines if line.hearer is resident)
    for place in model.world.places:
        if mentions(heard, [[re.sub(r"(?i)^the ", "", place)]]):  # "My cafe" names the cafe too.
            resident.known_places[place] = None
            resident.told_of.add(place)
    memories = await together(*(_remember(resident, line) for line in lines))
    await resident.react(await todays_news(resident, memories))
    return memories


async def _remember(resident: Resident, line: Utterance) -> Memory:
    own = line.speaker is resident
    return await resident.mind.remember_speech(
        line.words,
        resident.model.now,
        own=own,
        speaker=line.speaker.first_name,
        hearer=line.hearer.first_name,
        source=line.speaker.name,
        importance=ROUTINE_IMPORTANCE if own else None,
    )


def _who(resident: Resident, other: Resident) -> str:
    prompts, relation = resident.model.prompts, resident.acquaintances.get(other.name)
    if relation and resident.model.params.memory:
        return prompts("known", name=other.first_name, relation=relation)
    return prompts("stranger", name=f"{other.first_name}, {other.role['job']}")


def _where(resident: Resident) -> str:
    return HOME if resident.place == resident.home else resident.place or "the roadside"


def _words(reply: str, speaker: Resident, hearer: Resident) -> str:
    words = spoken(reply, [speaker.name, speaker.first_name], [hearer.name, hearer.first_name])
    # The recorded town was made without an apostrophe that closes a line. This can go when it is recorded again.
    return re.sub(r"(?<=[.!?])'\Z", "", words)
