"""Plans from the day down to minutes. Code lays out the clock, and the LLM says what, where and at what hour."""

import dataclasses
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, get_args

from llmabm.cognition.memory import Memory
from llmabm.cognition.mind import Mind
from llmabm.cognition.wording import clock, items, part_of_day, weekday, within
from llmabm.errors import InputError, unknown
from llmabm.model.thinking import must_be_awaited, together

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
LONGEST_STEP, SHORTEST_STEP = 15 * MINUTE, 5 * MINUTE
PARTS_OF_A_DAY = 6
PART_IMPORTANCE, DETAIL_IMPORTANCE = 5, 1
Span = tuple[datetime, datetime]
Detail = Literal["parts", "hours", "steps"]
_must_be_awaited = must_be_awaited("mind.agent.model")


@dataclass(frozen=True)
class Activity:
    """A part of a day, an hour or a step.

    Attributes:
        start: When it begins, on the model's clock.
        end: The first moment that is no longer in it.
        place: One of the places that the planner was given.
        text: What the agent does, in the LLM's words.
        memory: The record of it, or of the plan above it if it has none of its own. None if it is improvised.
    """

    start: datetime
    end: datetime
    place: str
    text: str
    memory: Memory | None = None


class Planner:
    """An agent's plan for the day. Its hours, and their steps of 5 to 15 minutes, are planned as they come up.

    What has no usable answer joins ``mind.failures``: a part is then left empty, and an hour or step is
    spent on the plan above it.

    Args:
        mind: It recalls what bears on a plan, and stores each plan as a memory.
        detail: The finest level to plan: "parts", "hours" or "steps". Each costs more requests than the one before.

    Attributes:
        parts: The day's plan, as activities in order of time.

    Raises:
        InputError: ``detail`` is unknown.

    Example::

        await self.planner.plan_day(now, bedtime, ["home", "the office", "the gym"])
        activity = await self.planner.activity(now)
    """

    def __init__(self, mind: Mind, *, detail: Detail = "steps") -> None:
        if detail not in get_args(Detail):
            raise unknown("level of detail", detail, get_args(Detail))
        self.mind, self.detail, self._words = mind, detail, mind._words
        self.parts: list[Activity] = []
        self._hours: list[Activity] = []
        self._steps: list[Activity] = []
        self._end: datetime | None = None

    @_must_be_awaited
    async def plan_day(
        self, now: datetime, end: datetime, places: Sequence[str], *, prompt: str = "mind_highlight"
    ) -> None:
        """Fill ``parts`` anew: first the one thing that the agent most wants to do today, then the rest around it.

        Args:
            now: When the plan starts.
            end: When it ends, such as at bedtime.
            places: Where the agent may go, as prompts name them.
            prompt: The name of the template that asks for that one thing. Its one slot is ``context``.

        Raises:
            InputError: ``end`` is not within the 24 hours after ``now``.
        """
        if not now < end <= now + DAY:
            raise InputError(f"A day's plan must end within 24 hours after it starts, not at {end} from {now}.")
        self.parts, self._hours, self._steps, self._end = [], [], [], end
        memories = await self._recall(now)
        context = self._context(memories, now, places)
        highlight = await self._highlight(context, now, end, places, prompt)
        gaps = [(now, highlight.start), (highlight.end, end)] if highlight else [(now, end)]
        longest = math.ceil((end - now) / HOUR / PARTS_OF_A_DAY) * HOUR
        spans = [span for gap in gaps for span in split(gap, longest, HOUR)]
        routine = await together(*(self._routine(context, span, now, places) for span in spans))
        parts = sorted(filter(None, [highlight, *routine]), key=lambda part: part.start)
        self.parts = await together(*(self._store(part, now, PART_IMPORTANCE, memories) for part in parts))

    @_must_be_awaited
    async def react(
        self, news: Sequence[Memory], now: datetime, places: Sequence[str], *, prompt: str = "mind_highlight"
    ) -> Activity | None:
        """Decide whether news calls for something today, and if so, put that in place of what was planned.

        Args:
            news: Memories of what has happened. The most important that fit the mind's budget are shown.
            now: The earliest that the new part may begin.
            places: Where the agent may go.
            prompt: The name of the template that asks what the agent will do. Its one slot is ``context``.

        Returns:
            The new part of the day, or None if the plan stands. It always stands with no news, with amnesia, and
            before a day is planned or after it ends.
        """
        mind = self.mind
        if mind.amnesia or not news or self._end is None or now >= self._end:
            return None
        news = within(sorted(news, key=lambda memory: -(memory.importance or 1)), mind.tokens)
        answer, (yes, no) = None, mind._yes_no()
        with mind.attempt("reaction", now):
            question = mind.prompts("mind_react", memories=mind.show(news, now))
            answer = await mind._choose(question, (yes, no), instruct=False, purpose="react")
        if answer != yes:
            return None
        memories = within([*news, *await self._recall(now)], mind.tokens * 3 // 2)
        wish = await self._highlight(self._context(memories, now, places), now, self._end, places, prompt)
        if wish is None:
            return None
        part = await self._store(wish, now, PART_IMPORTANCE, news)
        self._hours, self._steps = around(self._hours, part), around(self._steps, part)
        self.parts = sorted([*around(self.parts, part), part], key=lambda part: part.start)
        return part

    @_must_be_awaited
    async def activity(self, now: datetime) -> Activity | None:
        """Say what the agent is to do, and first plan the hour and its steps if they have just come up.

        Args:
            now: A time on the model's clock.

        Returns:
            The step for that time (or the hour or part, by ``detail``), or None if nothing is planned.
        """
        part = _at(self.parts, now)
        if not part or self.detail == "parts":
            return part
        if not _at(self._hours, now):
            self._hours = await self._refine(part, _hours((now, part.end)), now, "hours") + self._hours
        if self.detail == "hours":
            return _at(self._hours, now)
        if not _at(self._steps, now) and (hour := _at(self._hours, now)):
            self._steps = await self._refine(hour, split((now, hour.end), LONGEST_STEP, SHORTEST_STEP), now, "steps")
        return _at(self._steps, now)

    @_must_be_awaited
    async def improvise(self, now: datetime, places: Sequence[str]) -> Activity | None:
        """Decide what to do until the next full hour, with no plan made or remembered.

        Args:
            now: When the activity begins.
            places: Where the agent may go.

        Returns:
            The activity, or None if no answer was usable.
        """
        context = self._context(await self._recall(now), now, places)
        return await self._routine(context, _hours((now, now + HOUR))[0], now, places)

    async def _recall(self, now: datetime) -> list[Memory]:
        return await self.mind.recall(
            self.mind.prompts("mind_day_query", day=weekday(now, self._words)), now, without=["plan"]
        )

    def _context(self, memories: Sequence[Memory], now: datetime, places: Sequence[str]) -> str:
        """The opening that all of one plan's questions share, so that it is computed once."""
        shown, known = self.mind.show(memories, now), self._words("llmabm_comma").join(places)
        return self.mind.prompts("mind_day", memories=shown, day=weekday(now, self._words), places=known)

    async def _highlight(
        self, context: str, now: datetime, end: datetime, places: Sequence[str], question: str
    ) -> Activity | None:
        """What the agent wants to make time for, unless it turns out to be on another day."""
        prompts, week = self.mind.prompts, [weekday(now + DAY * n, self._words) for n in range(7)]
        with self.mind.attempt("plan", now):
            text = await self._phrase(prompts(question, context=context), "llmabm_highlight_prefill")
            wish = prompts("mind_wish", context=context, text=text)
            hours = _hours((now, end))
            starts = {
                clock(start, self._words) if index else prompts("mind_now"): index
                for index, (start, _) in enumerate(hours)
            }
            day, start, place = await together(
                self._pick(prompts("mind_which_day", wish=wish), week, "llmabm_day_prefill"),
                self._pick(prompts("mind_start", wish=wish), list(starts), "llmabm_start_prefill", listed=True),
                self._pick(prompts("mind_place", wish=wish), places, "llmabm_place_prefill"),
            )
            if day == week[0]:
                hours = hours[starts[start] :][:3]
                ends = {clock(end, self._words): end for _, end in hours}
                prompt = prompts("mind_end", wish=wish, start=clock(hours[0][0], self._words))
                until = await self._pick(prompt, list(ends), "llmabm_end_prefill", listed=True)
                return Activity(hours[0][0], ends[until], place, text)
        return None

    async def _routine(self, context: str, span: Span, now: datetime, places: Sequence[str]) -> Activity | None:
        prompts = self.mind.prompts
        when = prompts(
            "mind_when",
            part=part_of_day(span[0], self._words),
            start=clock(span[0], self._words),
            end=clock(span[1], self._words),
        )
        with self.mind.attempt("plan", now):
            place = await self._pick(prompts("mind_where", context=context, when=when), places, "llmabm_where_prefill")
            text = await self._phrase(
                prompts("mind_what", context=context, when=when, place=place), "llmabm_what_prefill"
            )
            return Activity(*span, place, text)
        return None

    async def _refine(self, whole: Activity, spans: list[Span], now: datetime, level: str) -> list[Activity]:
        """An activity for each span."""
        count = len(spans)
        if count > 1:
            with self.mind.attempt("plan", now):
                reply = await self.mind.agent.say(
                    self.mind.prompts(f"mind_{level}", text=whole.text, place=whole.place, count=count),
                    max_tokens=16 * count,
                    stop=f"\n{count + 1}.",
                    allow_cut=True,
                    prefill=f"{self._words('llmabm_steps_prefill', count=count)}\n1.",
                    check=lambda text: len(items(text)) >= count,
                    purpose="plan",
                )
                found = [Activity(*span, whole.place, text) for span, text in zip(spans, items(reply), strict=False)]
                parent = [whole.memory] if whole.memory else []
                return await together(*(self._store(each, now, DETAIL_IMPORTANCE, parent) for each in found))
        return [dataclasses.replace(whole, start=start, end=end) for start, end in spans]

    async def _store(self, plan: Activity, now: datetime, importance: int, evidence: Sequence[Memory]) -> Activity:
        slots = {
            "day": weekday(plan.start, self._words),
            "start": clock(plan.start, self._words),
            "end": clock(plan.end, self._words),
        }
        memory = await self.mind.remember(
            self.mind.prompts("mind_plan_memory", place=plan.place, text=plan.text, **slots),
            now,
            kind="plan",
            source="self",
            importance=importance,
            evidence=evidence,
            place=plan.place,
            start=plan.start,
            minutes=round((plan.end - plan.start) / MINUTE),
        )
        return dataclasses.replace(plan, memory=memory)

    async def _pick(self, prompt: str, options: Sequence[str], prefill: str, *, listed: bool = False) -> str:
        """``prefill`` is the name of a prompt."""
        if len(options) == 1:
            return options[0]
        return await self.mind._choose(prompt, options, prefill=self._words(prefill), instruct=listed, purpose="plan")

    async def _phrase(self, prompt: str, prefill: str) -> str:
        """One clause that goes on from the prompt ``prefill``. A server that cannot prefill may write that itself."""

        def clause(reply: str) -> str:
            text = re.sub(r"^((as \w[^,]*|today),? )?I(['\u2019]ll| will) ", "", reply, flags=re.IGNORECASE)
            text = text.partition(", ")[0].strip(" .,")
            return text if any(map(str.isalpha, text)) else ""

        reply = await self.mind.agent.say(
            prompt,
            max_tokens=24,
            stop=["\n", ". ", "!"],
            allow_cut=True,
            prefill=self._words(prefill),
            check=clause,
            purpose="plan",
        )
        return clause(reply)


def split(span: Span, longest: timedelta, unit: timedelta) -> list[Span]:
    """The fewest pieces no longer than ``longest``, as even as whole units allow."""
    start, end = span
    count, units = math.ceil((end - start) / longest), math.ceil((end - start) / unit)
    return list(itertools.pairwise([*(start + unit * (units * index // count) for index in range(count)), end]))


def around(activities: Sequence[Activity], new: Activity) -> list[Activity]:
    """What is left of the activities once ``new`` has taken its time."""
    pieces = [
        dataclasses.replace(old, start=start, end=end)
        for old in activities
        for start, end in [(old.start, min(old.end, new.start)), (max(old.start, new.end), old.end)]
    ]
    return [piece for piece in pieces if piece.start < piece.end]


def _hours(span: Span) -> list[Span]:
    """A span cut at each full hour of the clock."""
    start, end = span
    first = start.replace(minute=0, second=0, microsecond=0) + HOUR
    marks = itertools.takewhile(lambda mark: mark < end, (first + HOUR * index for index in itertools.count()))
    return list(itertools.pairwise([start, *marks, end]))


def _at(activities: Sequence[Activity], now: datetime) -> Activity | None:
    return next((activity for activity in activities if activity.start <= now < activity.end), None)
