"""The parameters of a partisan debate, and its groups and topics."""

import functools
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from llmabm import Parameters
from llmabm.cognition import DEFAULT_EMBEDDER
from llmabm.errors import unknown
from llmabm.networks import NETWORKS, NetworkData
from llmabm.prompts import read_toml
from llmabm.tables import column_name

DEFAULT = "default"
CONTROL = "control"
WINDOW_WITH_MEMORY = 4
MOST_DEBATERS = 100_000

Words = Annotated[str, Field(min_length=1)]
_STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class Group(BaseModel):
    """``member`` follows a name, as in "You are Ann, a Democrat". Personas are written from the ``brief``."""

    model_config = _STRICT

    member: Words
    brief: Words


class Topic(BaseModel):
    """``views`` join each group's brief. ``human`` is any figure by which real groups can be put in order."""

    model_config = _STRICT

    subject: Words
    question: Words | None = None
    views: dict[str, Words] = {}
    human: dict[str, float] = {}


@functools.cache
def built_in() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("parties.toml"))


class Society(Parameters):
    """The study's parameters. They add your own groups and topics to the built-in ones."""

    groups: dict[str, Group] = Field(default={}, description="Groups of your own.")
    topics: dict[str, Topic] = Field(default={}, description="Topics of your own.")

    @field_validator("groups")
    @classmethod
    def _usable_names(cls, groups: dict[str, Group]) -> dict[str, Group]:
        for name in groups:
            if name == DEFAULT or name != column_name(name) or not re.fullmatch(r"\w+", name):
                raise ValueError(f"{name!r} cannot name a group: use small letters, digits and _, and not {DEFAULT!r}")
        return groups

    @property
    def all_topics(self) -> dict[str, Topic]:
        return {name: Topic(**fields) for name, fields in built_in()["topics"].items()} | self.topics

    def brief_of(self, name: str) -> Group:
        groups = built_in()["groups"] | self.groups
        if name not in groups:
            raise unknown("group", name, groups)
        return Group.model_validate(groups[name])


class PartisanParams(Society):
    topic: str = Field(default="climate_change", description=", ".join(built_in()["topics"]) + ", or one of your own.")
    lineups: list[str] = Field(
        default=["republican+democrat"],
        min_length=1,
        description="Which groups meet, such as democrat+democrat. Put commas between several.",
    )
    cycles: int = Field(default=3, ge=0, le=1000, description="How many turns each debater takes.")
    repetitions: int = Field(
        default=6, ge=1, le=10_000, description="How many debates each lineup has. On a network, the default is 1."
    )
    control: bool = Field(
        default=True, description="Whether the personas are also surveyed after small talk in place of a debate."
    )
    speech_tokens: int = Field(default=40, ge=8, description="The most tokens in one turn.")
    top_p: float = Field(
        default=0.9, gt=0, le=1, description="Only the likeliest answers are kept, up to this total probability."
    )

    personas: str | None = Field(default=None, description="A table of your own, with the columns group and persona.")
    pool: int = Field(
        default=40, ge=1, description="The most personas that are written for a group. Further debaters reuse them."
    )
    writer: str | None = Field(
        default=None, description="The LLM that writes the personas. By default, the one that debates."
    )

    network: str | NetworkData | None = Field(
        default=None, description=f"Who talks with whom, in pairs: a file, or {', '.join(NETWORKS)}."
    )
    n: int = Field(default=24, ge=2, le=2000, description="The number of people on a generated network.")
    degree: int = Field(default=4, ge=1, description="Their mean number of ties.")
    homophily: float = Field(
        default=0.8, ge=0, le=1, description="For echo_chambers, the share of ties that lie inside a group."
    )

    window: int | None = Field(
        default=None, ge=1, description="How many of the last turns a prompt shows. By default all, or 4 with memory."
    )
    memory: bool = Field(
        default=False, description="Whether turns that leave the window are stored and can be recalled."
    )
    reflect_every: int = Field(
        default=0, ge=0, description="The cycles between reflections on those memories. With 0, there are none."
    )
    embedder: str = Field(default=DEFAULT_EMBEDDER, description="The encoder that turns memories into vectors.")

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values if values.get("network") is None else {"repetitions": 1} | values

    _network = field_validator("network", mode="before")(NetworkData.checked_parameter)
    _lineups = field_validator("lineups", mode="before")(Parameters.listed)

    @field_validator("lineups")
    @classmethod
    def _plain_and_distinct(cls, lineups: list[str]) -> list[str]:
        plain = ["+".join(column_name(group) for group in lineup.split("+")) for lineup in lineups]
        if any("" in lineup.split("+") or "+" not in lineup for lineup in plain):
            raise ValueError("a lineup is two or more groups, as in republican+democrat")
        if len(set(plain)) < len(plain):
            raise ValueError("a lineup is listed twice")
        return plain

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.topic not in self.all_topics:
            raise unknown("topic", self.topic, self.all_topics)
        if self.personas is None:  # A file may bring groups of its own.
            for group in [*self.partisans, *self.debated.views, *self.debated.human]:
                self.brief_of(group)
        changed = self.model_dump(exclude_defaults=True).keys()
        seats = sum(self.n if self.network else lineup.count("+") + 1 for lineup in self.lineups) * self.repetitions
        problems = {
            f"That is {seats:,} debaters, and a run holds at most {MOST_DEBATERS:,}": seats > MOST_DEBATERS,
            "n applies only to a generated network": "n" in changed and self.network not in NETWORKS,
            "degree applies only to the networks random, small_world, scale_free and echo_chambers": "degree" in changed
            and self.network not in ("random", "small_world", "scale_free", "echo_chambers"),
            "homophily applies only where network is echo_chambers": "homophily" in changed
            and self.network != "echo_chambers",
            "reflect_every and embedder need memory=true": changed & {"reflect_every", "embedder"} and not self.memory,
            "pool and writer do not apply to personas from a file": changed & {"pool", "writer"} and self.personas,
        }
        self.refuse(problems)
        return self

    @property
    def debated(self) -> Topic:
        return self.all_topics[self.topic]

    @property
    def partisans(self) -> list[str]:
        """The groups in the lineups, other than Default."""
        return list({group: None for lineup in self.lineups for group in lineup.split("+") if group != DEFAULT})

    @property
    def shown_turns(self) -> int | None:
        return self.window or (WINDOW_WITH_MEMORY if self.memory else None)
