"""What a resident has to tell, and what is new to them. Nothing here knows which memories are the town's facts."""

from llmabm.cognition import Memory
from llmabm.cognition.wording import WEEKDAYS, weekday
from llmabm.models.town.agents import Resident

NOT_NEWS = "plan", "reflection", "tie", "observation"
WORTH_TELLING = 4
"""The least importance of news."""


async def news_for(resident: Resident, other: Resident) -> list[Memory]:
    """The news that the resident recalls and has not been over with the other, the most important first."""
    model, mind = resident.model, resident.mind
    recalled = await mind.recall(model.prompts("news_query"), model.now, tokens=3 * mind.tokens, without=NOT_NEWS)
    news = [memory for memory in recalled if _matters(memory) and not _is_shared(resident, other, memory)]
    return sorted(news, key=lambda memory: -(memory.importance or 1))


def has_news(resident: Resident) -> bool:
    mind = resident.mind
    return not mind.amnesia and any(_matters(memory) and memory.kind not in NOT_NEWS for memory in mind.memories)


async def todays_news(resident: Resident, memories: list[Memory]) -> list[Memory]:
    """Those that matter and were not heard earlier that day, if they bear on today."""
    model, mind = resident.model, resident.mind
    news = [memory for memory in memories if _matters(memory) and not _is_old(resident, memory)]
    if news and not mind.amnesia:
        prompts = model.prompts
        days = {day: prompts("when_day", day=day) for day in WEEKDAYS}
        times = [prompts("when_now"), *days.values(), *prompts("when_other").splitlines()]
        prompt, prefill = prompts("when", memories=mind.show(news, model.now)), prompts("when_prefill")
        with mind.attempt("reaction", model.now):
            when = await resident.choose(prompt, times, prefill=prefill, min_mass=mind.min_mass, purpose="react")
            return news if when in (times[0], days[weekday(model.now)]) else []
    return []


async def recall_todays_news(resident: Resident) -> None:
    """React to what was heard on an earlier day and happens today. In the day's plan, work tends to crowd it out."""
    model, mind = resident.model, resident.mind
    if mind.memories and mind.memories[0].time.date() < model.now.date():
        query = mind.prompts("mind_day_query", day=weekday(model.now))
        await resident.react(await todays_news(resident, await mind.recall(query, model.now, without=NOT_NEWS)))


def _is_old(resident: Resident, memory: Memory) -> bool:
    return any(each.id < memory.id and each.time.date() == memory.time.date() for each in _tellings(resident, memory))


def _matters(memory: Memory) -> bool:
    return (memory.importance or 1) >= WORTH_TELLING


def _is_shared(resident: Resident, other: Resident, memory: Memory) -> bool:
    """Whether either has told the other this, in any of the wordings that the resident remembers."""
    return any(each.source == other.name or (other, each) in resident.told for each in _tellings(resident, memory))


def _tellings(resident: Resident, memory: Memory) -> list[Memory]:
    similar = resident.mind.memories.similar(memory, resident.model.params.duplicate)
    return [memory, *(each for each in similar if each.kind not in NOT_NEWS)]
