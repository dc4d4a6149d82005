"""The settings of the games. A game supplies its own defaults."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from llmabm import Parameters
from llmabm.models.games.game import Game
from llmabm.models.games.rules import GAMES
from llmabm.models.games.rules.naming import COMMITTED

MOST_DECISIONS, LARGEST_GROUP, LARGEST_STAKE = 2_000_000, 2000, 600


class GameParams(Parameters):
    games: ClassVar[Mapping[str, type[Game]]] = {game.name: game for game in GAMES}

    game: str = Field(default="public_goods", description=", ".join(games))
    treatment: str | None = Field(default=None, description="One of the game's treatments. By default, its first.")
    form: Literal["plain", "disguised"] = Field(default="plain", description="plain, or disguised as another story.")
    n: int | None = Field(default=None, ge=2, description="The number of players. By default, the game's own.")
    rounds: int | None = Field(default=None, ge=1, description="The number of rounds. By default, the game's own.")
    rematch: bool | None = Field(
        default=None, description="Whether groups are drawn anew after each match, in a game of your own."
    )
    pool_size: int | None = Field(
        default=None, ge=2, description="How many players are rematched among themselves. By default, all."
    )
    continuation: float | None = Field(
        default=None, ge=0, le=1, description="The chance that a match goes on after each round."
    )
    agents: Literal["llm", "rule", "selfish", "random"] = Field(
        default="llm", description="llm, or a rule-based kind: rule (the textbook's), selfish or random."
    )
    stake: int | None = Field(
        default=None, ge=4, le=LARGEST_STAKE, description="The stake of the plain form. By default, the game's own."
    )
    committed: float | None = Field(
        default=None, ge=0, lt=1, description="In the naming game, the share of players in the committed minority."
    )
    personas: bool = Field(default=False, description="Whether each player gets a real survey respondent's attributes.")
    respondents: str | None = Field(default=None, description="That survey's table. By default, the 1996 ANES.")
    codebook: str | None = Field(default=None, description="That survey's codebook. By default, its columns decide.")
    population: str | None = Field(default=None, description="A table of people, whose personas the players take.")
    people: str | None = Field(
        default=None, description="A table of your own experiment, against which the players are scored."
    )
    seat: bool = Field(default=False, description="Whether a person takes the first seat in the public-goods game.")
    moves: list[int] = Field(default=[], description="That person's amounts in order, with commas between.")

    @field_validator("moves", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [value] if isinstance(value, int) else Parameters.listed(value)

    @model_validator(mode="before")
    @classmethod
    def _with_the_games_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        name = values.get("game", cls.model_fields["game"].default)
        if not isinstance(name, str) or name not in cls.games:
            raise ValueError(f"There is no game {name!r}. Choose from {', '.join(cls.games)}")
        game = cls.games[name]
        defaults: dict[str, Any] = {"treatment": game.treatments[0], "n": game.n, "rounds": game.rounds}
        chance, treatment = game.continuation, values.get("treatment") or game.treatments[0]
        if isinstance(chance, Mapping) and chance.keys() != set(game.treatments):
            raise ValueError(f"{game.__name__}.continuation needs a chance for each of {', '.join(game.treatments)}")
        defaults["continuation"] = chance.get(str(treatment)) if isinstance(chance, Mapping) else chance
        defaults |= {"rematch": game.rematch or None, "pool_size": game.pool_size}
        return values | {key: value for key, value in defaults.items() if values.get(key) is None}

    @property
    def independent_size(self) -> int:
        """How many players can affect each other, and so share a ``group`` in the tables."""
        return (self.pool_size if self.rematch else self.games[self.game].group_size) or self.n or 0

    @model_validator(mode="after")
    def _fits_the_game(self) -> Self:
        game, n, rounds = self.games[self.game], self.n or 0, self.rounds or 0
        size, treatments = game.group_size or n, ", ".join(game.treatments)
        pool = self.independent_size
        self.refuse(
            {
                f"{self.game} has no treatment {self.treatment!r}. Choose from {treatments}": (
                    self.treatment not in game.treatments
                ),
                f"{self.game} is played in groups of {size}, so n must be a multiple of {size}, not {n}": n % size,
                f"{self.game} is set beside people who played in fixed groups for a fixed time. rematch and "
                "continuation are for a game of your own": game in GAMES
                and (self.rematch or self.continuation is not None),
                f"rematch needs pools of two or more groups of {size}, with n a multiple of pool_size": self.rematch
                and (pool % size or pool == size or n % pool),
                f"A group has at most {LARGEST_GROUP:,} players, not {size:,}": size > LARGEST_GROUP,
                f"n times rounds can be at most {MOST_DECISIONS:,}, not {n * rounds:,}": n * rounds > MOST_DECISIONS,
                f"committed needs game=naming, and the treatment {' or '.join(COMMITTED)}": (
                    self.committed is not None and self.treatment not in COMMITTED
                ),
                "respondents and codebook need personas=true": (self.respondents or self.codebook)
                and not self.personas,
                "Give population or personas=true, not both": self.population and self.personas,
                "Only public_goods has a seat": self.seat and self.game != "public_goods",
                "moves needs seat=true": self.moves and not self.seat,
            }
        )
        return self
