"""The town's parameters."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from llmabm import Parameters
from llmabm.cognition import DEFAULT_CHECKER, DEFAULT_EMBEDDER

MINUTES_PER_STEP = 5


class Event(BaseModel):
    """``hour`` hours into the run, a ``thought`` is planted in a ``resident``, or an ``object`` takes a ``state``."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    hour: float = Field(ge=0)
    resident: str = ""
    thought: str = ""
    place: str = ""
    object: str = ""
    state: str = ""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = {name for name, value in self if value and name != "hour"}
        if given not in ({"resident", "thought"}, {"place", "object", "state"}, {"place", "object"}):
            raise ValueError("an event has a resident and a thought, or a place, an object and a state")
        return self


class TownParams(Parameters):
    n: int = Field(
        default=4,
        ge=1,
        le=1000,
        description="The number of residents, from the top of the cast. The built-in cast has 25.",
    )
    hours: float = Field(default=2, gt=0, le=24 * 366, description="The length of the run, from 6:00 on a Monday.")
    temperature: float = Field(
        default=0.7, ge=0, description="How noisy choices are. At 0, agents take the likeliest answer."
    )
    top_p: float = Field(
        default=0.95, gt=0, le=1, description="Only the likeliest answers are kept, up to this total probability."
    )
    min_mass: float = Field(
        default=0.1,
        ge=0,
        lt=1,
        description="Scores are used only if the options hold this much of the LLM's probability.",
    )
    map: str | None = Field(default=None, description="A map file of your own.")
    cast: str | None = Field(default=None, description="A table of residents of your own.")
    population: str | None = Field(
        default=None, description="A table of people with different first names, who take the cast's places."
    )
    facts: Literal["none"] | str | None = Field(
        default=None, description="A table of the news that residents start with, or none."
    )
    events: list[Event] = Field(default=[], description="Thoughts to plant and objects to change during the run.")

    talk: bool = Field(default=True, description="Whether residents talk.")
    reflection: bool = Field(default=True, description="Whether residents reflect.")
    planning: bool = Field(
        default=True, description="Whether residents plan their day. Otherwise they decide hour by hour."
    )
    memory: bool = Field(default=True, description="Whether residents can recall anything.")
    check: bool = Field(
        default=True, description="Whether each line is checked before it is said. Turn it off to study distortion."
    )
    checker: str | None = Field(
        default=DEFAULT_CHECKER,
        description="The classifier that compares two statements. With none, the LLM does that.",
    )
    plan_detail: Literal["parts", "hours", "steps"] = Field(
        default="steps", description="The finest level of a plan: parts of a day, hours or steps."
    )

    sight: int = Field(default=8, ge=0, le=50, description="How many cells a resident can see.")
    talk_every: int = Field(default=30, ge=5, multiple_of=5, description="The minutes between chances to talk.")
    rest: int = Field(default=90, ge=0, description="The minutes before a resident talks again.")
    cool_down: int = Field(default=120, ge=0, description="The minutes before the same two residents talk again.")
    group: int = Field(default=8, ge=2, le=16, description="The most residents in one talk.")
    max_turns: int = Field(default=8, ge=1, le=16, description="The most turns in one talk.")
    reflect_at: float | None = Field(
        default=None,
        gt=0,
        description="The summed importance that sets off reflection. It is 30, or less in a short run.",
    )
    questions: int = Field(
        default=0, ge=0, le=5, description="How many questions a reflection raises besides the one about a person."
    )
    insights: int = Field(default=1, ge=1, le=5, description="The most insights from each question of a reflection.")
    embedder: str = Field(default=DEFAULT_EMBEDDER, description="The encoder that turns memories into vectors.")
    memory_tokens: int = Field(default=120, ge=20, description="About how many tokens of memories a prompt shows.")
    recency: float = Field(default=0.5, ge=0, description="The weight of a memory's recency in recall.")
    importance: float = Field(default=2.0, ge=0, description="The weight of a memory's importance in recall.")
    relevance: float = Field(default=3.0, ge=0, description="The weight of a memory's relevance in recall.")
    decay: float = Field(
        default=0.995, gt=0, le=1, description="The share of a memory's recency that is left after an hour."
    )
    duplicate: float = Field(
        default=0.8, gt=0, le=1, description="The similarity above which two memories count as the same."
    )

    interview_every: int = Field(
        default=12, ge=0, description="The hours between interviews about the news. With 0, there are none."
    )
    ask_acquaintance: bool = Field(
        default=False, description="Whether each resident is asked about every other at the end."
    )
    examine: int = Field(
        default=0, ge=0, description="How many residents are interviewed at the end under each ablation."
    )
    open_answers: int | None = Field(
        default=None, ge=0, description="How many of those also answer open questions. By default, all."
    )

    @model_validator(mode="after")
    def _events_fall_in_the_run(self) -> Self:
        if late := [event.hour for event in self.events if event.hour * 60 > self.hours * 60 - MINUTES_PER_STEP]:
            raise ValueError(f"An event at hour {late[0]:g} would never happen in a run of {self.hours:g} hours")
        return self
