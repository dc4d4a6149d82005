"""What a resident has to tell, and what is new to them. Nothing here knows which memories are the town's facts."""

from llmabm.cognition import Memory
from llmabm.cognition.wording import WEEKDAYS, weekday
from llmabm.models.town.agents import Resident

NOT_NEWS = "plan", "reflection", "tie", "observation", "talk", "doubt"
WORTH_TELLING = 4
"""The least importance of news."""
STALE_AFTER = 3
"""Someone who has heard a thing from this many people takes it that everyone knows, and stops passing it on."""


async def news_for(resident: Resident, others: list[Resident]) -> list[Memory]:
    """The news that the resident recalls and has not been over with all of the others. Corrections come first."""
    model, mind = resident.model, resident.mind
    owed = [memory for other, memory in resident.corrections if other in others and not mind.amnesia]
    recalled = await mind.recall(model.prompts("news_query"), model.now, tokens=3 * mind.tokens, without=NOT_NEWS)
    tellings = [_tellings(resident, memory) for memory in recalled if _matters(memory)]
    news = [same[0] for same in tellings if not _is_stale(same) and not _is_shared(resident, others, same)]
    return owed + sorted(news, key=lambda memory: -(memory.importance or 1))


def has_news(resident: Resident) -> bool:
    memories = [] if resident.mind.amnesia else resident.mind.memories.held()
    return any(_matters(memory) and not _is_stale(_tellings(resident, memory)) for memory in memories)


async def todays_news(resident: Resident, memories: list[Memory]) -> list[Memory]:
    """Those that matter and were not heard before, if they happen today."""
    news = [memory for memory in memories if _matters(memory) and _tellings(resident, memory)[0] is memory]
    return [] if resident.mind.amnesia else [memory for memory in news if await _is_today(resident, memory)]


async def recall_todays_news(resident: Resident) -> list[Memory]:
    """What was learnt on an earlier day and happens today."""
    model, mind = resident.model, resident.mind
    recalled = await mind.recall(mind.prompts("mind_day_query", day=weekday(model.now)), model.now, without=NOT_NEWS)
    earlier = [memory for memory in recalled if _matters(memory) and memory.time.date() < model.now.date()]
    return [memory for memory in earlier if await _is_today(resident, memory, may_be_now=False)]


async def _is_today(resident: Resident, memory: Memory, *, may_be_now: bool = True) -> bool:
    """It is asked with no persona, so all who hold one claim share one call."""
    model, mind, prompts = resident.model, resident.mind, resident.model.prompts
    days = {day: prompts("when_day", day=day) for day in WEEKDAYS}
    times = [prompts("when_now"), *days.values(), *prompts("when_other").splitlines()]
    with mind.attempt("reaction", model.now):
        when = await resident.choose(
            prompts("when", memories=memory.text),
            times,
            prefill=prompts("when_prefill"),
            persona=prompts("mind_reader"),
            min_mass=mind.min_mass,
            purpose="react",
        )
        return when == days[weekday(model.now)] or (may_be_now and when == times[0])
    return False


def _matters(memory: Memory) -> bool:
    return memory.kind not in NOT_NEWS and (memory.importance or 1) >= WORTH_TELLING


def _is_stale(tellings: list[Memory]) -> bool:
    return all(each.kind == "hearsay" for each in tellings) and len({each.speaker for each in tellings}) >= STALE_AFTER


def _is_shared(resident: Resident, others: list[Resident], tellings: list[Memory]) -> bool:
    return all(any((other, each) in resident.shared for each in tellings) for other in others)


def _tellings(resident: Resident, memory: Memory) -> list[Memory]:
    """Each wording of it that the resident holds: what they know at first hand, and then the oldest first."""
    similar = resident.mind.memories.similar(memory, resident.model.params.duplicate)
    same = [memory, *(each for each in similar if each.kind not in NOT_NEWS)]
    return sorted(same, key=lambda each: (each.kind == "hearsay", each.id))
