"""Talk: whether to begin, the turns, and what both remember. It is the only way for news to pass."""

import re
from datetime import timedelta
from difflib import SequenceMatcher
from typing import NamedTuple

from llmabm import together
from llmabm.cognition import Memory
from llmabm.cognition.wording import part_of_day, weekday, whole_sentences
from llmabm.models.town.agents import HOME, Resident
from llmabm.models.town.cast import mentions

BLANK = "N/A"
FEWEST_TURNS = 5
NOT_NEWS = "plan", "reflection", "tie", "observation"
WORTH_TELLING = 4
REPEAT = 0.8
"""A line this much like an earlier one ends the talk, unsaid."""
TOKENS_PER_TURN = 50
TURN = timedelta(minutes=1)


class Line(NamedTuple):
    speaker: Resident
    hearer: Resident
    words: str
    is_news: bool


class Scene(NamedTuple):
    """``opening`` begins each of one resident's prompts in a talk."""

    opening: str
    topic: Memory | None


class Talk(NamedTuple):
    """``heard`` holds the hearer's memory of each line."""

    place: str | None
    lines: list[Line]
    heard: list[Memory]


async def wants_to_talk(resident: Resident, other: Resident) -> bool:
    prompts = resident.model.prompts
    doing = resident.activity.text if resident.activity else resident.appears
    prompt = prompts("greet", doing=doing, who=_who(resident, other), appears=other.appears)
    with resident.mind.attempt("talk", resident.model.now):
        return await resident.mind.agrees(prompt, prompts("greet_baseline"), purpose="greet")
    return False


async def converse(first: Resident, second: Resident) -> Talk:
    """Take turns until one has had enough, repeats a line or finds no words, or the turns run out."""
    model = first.model
    lines: list[Line] = []
    scenes = dict(zip((first, second), await together(_scene(first, second), _scene(second, first)), strict=True))
    speaker, hearer = first, second
    while len(lines) < model.params.max_turns and (line := await _speak(speaker, hearer, scenes[speaker], lines)):
        lines.append(line)
        speaker, hearer = hearer, speaker
    mine, theirs = await together(_take_in(first, second, lines), _take_in(second, first, lines))
    heard = [(mine if line.hearer is first else theirs)[turn] for turn, line in enumerate(lines)]
    return Talk(first.place, lines, heard)


async def _scene(resident: Resident, other: Resident) -> Scene:
    """What this resident recalls of the other, and the most important news that the two have not been over."""
    model, mind = resident.model, resident.mind
    about, news = await together(
        mind.recall(other.name, model.now, tokens=mind.tokens * 2 // 3, without=["plan"]),
        mind.recall(model.prompts("news_query"), model.now, tokens=3 * mind.tokens, without=NOT_NEWS),
    )
    opening = model.prompts(
        "scene",
        memories=mind.show(about, model.now),
        when=f"{weekday(model.now)} {part_of_day(model.now)}",
        who=_who(resident, other),
        place=HOME if resident.place == resident.home else resident.place or "the roadside",
    )
    fresh = [m for m in news if m.source not in (resident.name, other.name) and (other, m) not in resident.told]
    topic = max(fresh, key=lambda memory: memory.importance or 1, default=None)
    return Scene(opening, topic if topic and (topic.importance or 1) >= WORTH_TELLING else None)


async def _speak(speaker: Resident, hearer: Resident, scene: Scene, lines: list[Line]) -> Line | None:
    model, mind, turn = speaker.model, speaker.mind, len(lines)
    so_far = "\n".join([scene.opening, *(f'{line.speaker.first_name}: "{line.words}"' for line in lines)])
    with mind.attempt("talk", model.now):
        leave = model.prompts("leave", talk=so_far), model.prompts("leave", talk=BLANK)
        if turn >= FEWEST_TURNS and turn % 2 and await mind.agrees(*leave, purpose="leave"):
            return None
        prompt, prefill = model.prompts("speak", talk=so_far, name=hearer.first_name), f'{speaker.first_name}: "'
        # Unless reminded of its news, a small model keeps to pleasantries. The other's news is answered first.
        topic = None if (lines and lines[-1].is_news) or (hearer, scene.topic) in speaker.told else scene.topic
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
            check=lambda text: _words(text, speaker),
            purpose="speak",
        )
        words = _words(reply, speaker)
        if not any(SequenceMatcher(None, words, line.words, autojunk=False).ratio() > REPEAT for line in lines):
            if topic:
                speaker.told.add((hearer, topic))
            return Line(speaker, hearer, words, topic is not None)
    return None


async def _take_in(resident: Resident, other: Resident, lines: list[Line]) -> list[Memory]:
    """Remember each line word for word, learn of the places named, and react to what was heard."""
    if not lines:
        return []
    model = resident.model
    resident.acquaintances.setdefault(other.name, model.prompts("met"))
    resident.last_talk[other], resident.busy_until = model.now, model.now + TURN * len(lines)
    for place in model.world.places:
        if any(mentions(line.words, [[place]]) for line in lines if line.hearer is resident):
            resident.known_places[place] = None
            resident.told_of.add(place)
    memories = await together(
        *(
            resident.remember(
                model.prompts(
                    "heard", speaker=line.speaker.first_name, hearer=line.hearer.first_name, words=line.words
                ),
                kind="talk",
                source=line.speaker.name,
            )
            for line in lines
        )
    )
    await resident.react([memory for memory in memories if memory.source != resident.name])
    return memories


def _who(resident: Resident, other: Resident) -> str:
    prompts, relation = resident.model.prompts, resident.acquaintances.get(other.name)
    if relation and resident.model.params.memory:
        return prompts("known", name=other.first_name, relation=relation)
    return prompts("stranger", name=other.first_name)


def _words(reply: str, speaker: Resident) -> str:
    """The whole sentences that are spoken. A server that cannot prefill may add a name, quotation marks or asides."""
    label = rf"^[*_]*({re.escape(speaker.name)}|{re.escape(speaker.first_name)})[*_]*:[*_]*\s*"
    before, *quoted = re.split('["\u201c\u201d]', re.sub(label, "", reply))
    opens_late = quoted and quoted[0][:1].isalnum() and before[-2:] in ("", ". ", ": ", ", ")
    return (
        (opens_late and whole_sentences(quoted[0]))
        or whole_sentences(before)
        or whole_sentences(" ".join([before, *quoted]))
    )
