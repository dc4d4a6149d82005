"""Talk: whether to begin, the turns, and what each remembers. It is the only way for news to pass."""

import itertools
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from llmabm import together
from llmabm.cognition import Memory, pass_on, small_talk
from llmabm.cognition.wording import part_of_day, weekday
from llmabm.models.town.agents import HOME, TIE_IMPORTANCE, Resident
from llmabm.models.town.cast import is_named
from llmabm.models.town.news import news_for, todays_news

BLANK = "N/A"
FEWEST_TURNS = 5
TURN = timedelta(minutes=1)


class Line(NamedTuple):
    """News has the ``claim`` that it was worded from. That is for the observer: hearers get the words alone."""

    speaker: Resident
    words: str
    kind: Literal["small talk", "news", "plain news"] = "small talk"
    claim: Memory | None = None


class Talk:
    """Two or more residents take turns, in the order given. ``heard`` has each hearer's memory of each line."""

    def __init__(self, group: list[Resident]) -> None:
        self.group, self.town, self.place = group, group[0].model, group[0].place
        self.lines: list[Line] = []
        self.heard: dict[Resident, dict[Line, Memory]] = {resident: {} for resident in group}

    async def hold(self) -> None:
        """It ends when the turns run out, or one has had enough. One who finds nothing fit to say lets a turn pass."""
        for speaker in itertools.islice(itertools.cycle(self.group), self.town.params.max_turns):
            with speaker.mind.attempt("talk", self.town.now):
                news = await news_for(speaker, self.others(speaker))
                if not news and await self._leaves(speaker):
                    break
                if line := await (self._tell(speaker, news[0]) if news else self._chat(speaker)):
                    self.lines.append(line)
                    await together(*(self._hear(hearer, line) for hearer in self.others(speaker)))
        if self.lines:
            await together(*map(self._part, self.group))

    def others(self, resident: Resident) -> list[Resident]:
        return [other for other in self.group if other is not resident]

    async def _tell(self, speaker: Resident, claim: Memory) -> Line:
        """Unless prompted to tell its news, a small LLM keeps to pleasantries."""
        told = await pass_on(speaker.mind, claim, self.town.now, **self._names(speaker))
        speaker.share(claim, self.others(speaker))
        return Line(speaker, told.words, "plain news" if told.is_plain else "news", claim)

    async def _chat(self, speaker: Resident) -> Line | None:
        scene = self._scene(speaker)
        prompt, may_name = self._cue(speaker, scene), f"{speaker.persona} {scene}"
        words = await small_talk(speaker.mind, prompt, self.town.now, may_name=may_name, **self._names(speaker))
        return Line(speaker, words) if words and words not in [line.words for line in self.lines] else None

    async def _leaves(self, speaker: Resident) -> bool:
        if len(self.lines) < FEWEST_TURNS or not len(self.lines) % 2:
            return False
        last = "\n".join(map(_quoted, self.lines[-2:]))
        asked, blank = (self.town.prompts("leave", talk=talk) for talk in (last, BLANK))
        return await speaker.mind.agrees(asked, blank, purpose="leave")

    def _scene(self, speaker: Resident) -> str:
        """Where the speaker is, with whom, and their latest insight into any of them."""
        town, others = self.town, self.others(speaker)
        scene = town.prompts(
            "chat_scene",
            when=f"{weekday(town.now)} {part_of_day(town.now)}",
            place=_where(speaker),
            doing=speaker.appears,
            who=", ".join(_who(speaker, other) for other in others),
        )
        insights = [] if speaker.mind.amnesia else [each for each in speaker.mind.memories if each.kind == "reflection"]
        insights = [each for each in insights if any(is_named(other.name, each.text) for other in others)]
        return f"{scene} {town.prompts('chat_insight', insight=insights[-1].text)}" if insights else scene

    def _cue(self, speaker: Resident, scene: str) -> str:
        """Only the last line is shown. Given more, a small LLM mixes up who said what."""
        if not self.lines:
            return self.town.prompts("chat_first", scene=scene)
        last = self.lines[-1]
        if (heard := self.heard[speaker].get(last)) and heard.kind == "hearsay":
            return self.town.prompts("chat_after_news", name=last.speaker.first_name, line=_quoted(last))
        return self.town.prompts("chat_next", scene=scene, line=_quoted(last))

    def _names(self, speaker: Resident) -> dict[str, Any]:
        other, *more = self.others(speaker)
        return {"speaker": speaker.first_name, "hearer": self.town.prompts("group") if more else other.first_name}

    async def _hear(self, hearer: Resident, line: Line) -> None:
        """A claim is known to be known by all who heard it, and a place that is named can be gone to."""
        names = self._names(line.speaker)
        memory = await hearer.mind.remember_speech(line.words, self.town.now, source=line.speaker.name, **names)
        self.heard[hearer][line] = memory
        if memory.kind == "hearsay":
            hearer.share(memory, self.others(hearer))
        elif memory.kind == "doubt":
            hearer.owe_correction(memory, self.others(hearer))
        hearer.learn_places(line.words)

    async def _part(self, resident: Resident) -> None:
        """Remember the strangers whom one has now met, and react to what is new."""
        town = self.town
        resident.busy_until = town.now + TURN * len(self.lines)
        for other in self.others(resident):
            resident.last_talk[other] = town.now
            if other.name not in resident.acquaintances:
                resident.acquaintances[other.name] = town.prompts("met")
                text = town.prompts("introduced", name=other.name, job=other.role["job"], place=_where(resident))
                await resident.remember(text, kind="tie", source=other.name, importance=TIE_IMPORTANCE)
        await resident.react(await todays_news(resident, list(self.heard[resident].values())))


async def wants_to_talk(resident: Resident, others: list[Resident]) -> bool:
    """Those who have all talked today talk again only if one has news."""
    town, prompts = resident.model, resident.model.prompts
    news = await news_for(resident, others)
    have_talked = not news and all(resident.has_talked_today(other) for other in others)
    if have_talked and not any(await together(*(news_for(other, [resident]) for other in others))):
        return False
    doing = resident.activity.text if resident.activity else resident.appears
    prompt = prompts(
        "greet_with_news" if news else "greet", doing=doing, who=_who(resident, others[0]), appears=others[0].appears
    )
    with resident.mind.attempt("talk", town.now):
        return await resident.mind.agrees(prompt, prompts("greet_baseline"), purpose="greet")
    return False


def _who(resident: Resident, other: Resident) -> str:
    prompts, relation = resident.model.prompts, resident.acquaintances.get(other.name)
    if relation and resident.model.params.memory:
        return prompts("known", name=other.first_name, relation=relation)
    return prompts("stranger", name=f"{other.first_name} ({other.role['job']})")


def _where(resident: Resident) -> str:
    return HOME if resident.place == resident.home else resident.place or "the roadside"


def _quoted(line: Line) -> str:
    return f'{line.speaker.first_name}: "{line.words}"'
