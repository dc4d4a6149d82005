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
    n: int = Field(default=4, ge=1, le=1000, description="residents, from the top of the cast (ours has 25)")
    hours: float = Field(default=2, gt=0, le=24 * 366, description="length of the run, from 6:00 on a Monday")
    temperature: float = Field(default=0.7, ge=0, description="noise; 0 takes the likeliest answer")
    top_p: float = Field(default=0.95, gt=0, le=1, description="keep the likeliest answers up to this mass")
    min_mass: float = Field(
        default=0.1, ge=0, lt=1, description="the least probability on a mind's options for its scores to be used"
    )
    map: str | None = Field(default=None, description="a map file of your own")
    cast: str | None = Field(default=None, description="a table of residents of your own")
    population: str | None = Field(default=None, description="a table of people, to take the cast's places")
    facts: Literal["none"] | str | None = Field(
        default=None, description="a table of the news that residents start with, or none"
    )
    events: list[Event] = Field(default=[], description="thoughts to plant and objects to change")

    talk: bool = Field(default=True, description="whether residents talk")
    reflection: bool = Field(default=True, description="whether they reflect")
    planning: bool = Field(default=True, description="whether they plan, or decide hour by hour")
    memory: bool = Field(default=True, description="whether they can recall anything")
    check: bool = Field(default=True, description="whether lines are checked; turn it off to study distortion")
    checker: str | None = Field(
        default=DEFAULT_CHECKER, description="the entailment model that compares claims, or none to ask the LLM"
    )
    plan_detail: Literal["parts", "hours", "steps"] = Field(default="steps", description="the finest level of a plan")

    sight: int = Field(default=8, ge=0, le=50, description="radius of sight, in cells")
    talk_every: int = Field(default=30, ge=5, multiple_of=5, description="minutes between chances to talk")
    rest: int = Field(default=90, ge=0, description="minutes before a resident talks again")
    cool_down: int = Field(default=120, ge=0, description="minutes before a pair talks again")
    group: int = Field(default=8, ge=2, le=16, description="most residents in one talk")
    max_turns: int = Field(default=8, ge=1, le=16, description="most turns in one talk")
    reflect_at: float | None = Field(
        default=None, gt=0, description="summed importance that sets off reflection: 30, or less in a short run"
    )
    questions: int = Field(default=0, ge=0, le=5, description="questions that a reflection adds to one on a person")
    insights: int = Field(default=1, ge=1, le=5, description="most insights from each of a reflection's questions")
    embedder: str = Field(default=DEFAULT_EMBEDDER, description="the model that embeds memories")
    memory_tokens: int = Field(default=120, ge=20, description="about how many tokens of memories a prompt shows")
    recency: float = Field(default=0.5, ge=0, description="weight of recency in retrieval")
    importance: float = Field(default=2.0, ge=0, description="weight of importance in retrieval")
    relevance: float = Field(default=3.0, ge=0, description="weight of relevance in retrieval")
    decay: float = Field(default=0.995, gt=0, le=1, description="what is left of recency after an hour")
    duplicate: float = Field(default=0.8, gt=0, le=1, description="cosine above which two memories say the same")

    interview_every: int = Field(default=12, ge=0, description="hours between interviews on the facts; 0 for none")
    ask_acquaintance: bool = Field(default=False, description="whether each is asked about every other, at the end")
    examine: int = Field(default=0, ge=0, description="residents who sit the ablation interviews at the end")
    open_answers: int | None = Field(default=None, ge=0, description="how many of those also answer freely, if not all")

    @model_validator(mode="after")
    def _events_fall_in_the_run(self) -> Self:
        if late := [event.hour for event in self.events if event.hour * 60 > self.hours * 60 - MINUTES_PER_STEP]:
            raise ValueError(f"An event at hour {late[0]:g} would never happen in a run of {self.hours:g} hours")
        return self
