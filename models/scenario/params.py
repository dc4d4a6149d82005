"""The settings of a scenario. Those that its file declares are set and varied as these are."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field, StringConstraints, model_validator

from llmabm import Parameters

MOST_PLAYERS, MOST_ROUNDS = 200, 10_000


class ScenarioParams(Parameters):
    model_config = ConfigDict(extra="allow")

    file: str = Field(default="council", description="Your scenario's TOML file, or council or bargain.")
    rounds: int | None = Field(
        default=None, ge=1, le=MOST_ROUNDS, description="The number of rounds. By default, the file's."
    )
    population: str | None = Field(
        default=None, description="A table of people, in place of the file's own population."
    )
    n: int | None = Field(default=None, ge=1, le=MOST_PLAYERS, description="How many of those people play.")
    seat: str = Field(default="", description="The name of a player whom a person plays.")
    moves: list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = Field(
        default=[], description="That person's words and votes, in order."
    )

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        self.refuse({"moves needs a seat": self.moves and not self.seat})
        return self

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """The file's own parameters are checked once the model has read it."""
        own = {name: _as_typed(value) for name, value in values.items() if name not in cls.model_fields}
        known = super().checked({name: value for name, value in values.items() if name not in own})
        return known.model_copy(update=own)


def _as_typed(value: Any) -> Any:
    """The command line gives text, where 3 is meant as a number."""
    if not isinstance(value, str):
        return value.item() if isinstance(value, np.generic) else value
    if number := re.fullmatch(r"-?\d{1,15}|(-?\d{0,15}\.\d+)", value.strip()):
        return float(value) if number[1] else int(value)
    return {"true": True, "false": False}.get(value.strip().lower(), value)
