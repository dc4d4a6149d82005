"""Groups of players, who answer comprehension questions and then play a round in each step."""

import copy
import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, ClassVar

import mesa
import pandas as pd
from pydantic import Field, create_model

from llmabm import InputError, LLMModel, respondents
from llmabm.models.games import measures, people
from llmabm.models.games.agents import Player
from llmabm.models.games.game import Game
from llmabm.models.games.matching import instructions, pools_of
from llmabm.models.games.params import GameParams
from llmabm.models.games.rules import GAMES
from llmabm.population import load_people

TABLES = {"comprehension": ["question", "right", "chance", "asked", "passed", "missing"]}


class Games(LLMModel):
    """Five games that people have played: is an LLM like them when it interacts?

    For a game of your own, subclass ``Game``, and list it in the ``games`` of a subclass of this.

    Args:
        **kwargs: What ``LLMModel`` takes, and the fields of ``Games.Params``, such as ``game`` and ``treatment``.

    Raises:
        InputError: A parameter is wrong, or so is the table of ``people`` or of ``respondents``.
    """

    Params: ClassVar[type[GameParams]] = GameParams
    games: ClassVar[Sequence[type[Game]]] = GAMES
    prompts_file = respondents.PROMPTS, "prompts.toml", *(f"rules/{game.name}.toml" for game in GAMES)
    default_llm = "hf:HuggingFaceTB/SmolLM3-3B"
    needed_skills = ("payoffs",)
    analysis_module, viewer_class = "llmabm.models.games.analysis", "llmabm.models.games.viewer:GamesViewer"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        params = self.params
        self.game: type[Game] = params.games[params.game]
        self.people = people.people_of(params, self.load)
        if self.people and params.people:
            self._check_people(self.people)
        size = params.independent_size
        self.players = [Player(self, 1 + place // size, params.agents) for place in range(params.n)]
        if params.seat:
            self.players[0].kind, self.players[0].moves = "you", list(params.moves)
        for player, profile in zip(self.players, self._personas(), strict=True):
            player.profile = profile
        self._pools = pools_of(self, size)
        if params.form == "disguised":
            _check_disguise(self.groups[0])
        in_matches = ("match", "match_round") if params.rematch or params.continuation is not None else ()
        of_seats = {name: name for name in ("group", *in_matches, "kind")}
        own = {name: lambda player, name=name: player.row.get(name) for name in self.game.columns}
        self.datacollector = mesa.DataCollector(
            {"payoff": _mean_payoff}, {**of_seats, **own, "payoff": "payoff"}, tables=TABLES
        )

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """A subclass's ``games`` become the values of its parameter ``game``."""
        if "games" in vars(cls):
            names = {game.name: game for game in cls.games}
            game: Any = str, Field(default=cls.games[0].name, description=", ".join(names))
            cls.Params = create_model("Params", __base__=cls.Params, __module__=cls.__module__, game=game)
            cls.Params.games, cls.Params.__qualname__ = names, f"{cls.__qualname__}.Params"
        super().__init_subclass__(**kwargs)

    def step(self) -> None:
        """Every group plays a round. The first comes after the comprehension questions."""
        if self.current_step == 1:
            self._check_comprehension()
        for player in self.players:
            player.row, player.payoff = {}, None
        self.think_together(game.play() for pool in self._pools for game in pool.begin_round())
        if unlisted := {name for player in self.players for name in player.row} - set(self.game.columns):
            raise InputError(f"A player's row has {min(unlisted)!r}. Add it to {self.game.__name__}.columns.")
        for pool in self._pools:
            pool.end_round()
        if all(pool.has_ended for pool in self._pools):
            self.running = False
        self.datacollector.collect(self)

    @property
    def groups(self) -> list[Game]:
        """Each group's latest match."""
        return [game for pool in self._pools for game in pool.matches]

    def rows(self) -> pd.DataFrame:
        """The rows of agents.csv so far, less those of any person or committed player."""
        rows = self.table("agents")
        own: pd.DataFrame = rows[rows["kind"] == self.params.agents]
        return own.fillna(math.nan).infer_objects()

    def summary(self) -> dict[str, Any]:
        """The mean of each of the game's measures."""
        found = measures.measured(self.game, self.rows(), self.groups[0].stake) if self.current_step else {}
        return {name: float(values["value"].mean()) for name, values in found.items()}

    @property
    def total_steps(self) -> int:
        return int(self.params.rounds)

    def _check_comprehension(self) -> None:
        game, asked = self.groups[0], [player for player in self.players if player.kind == "llm"]
        questions, rules = game.quiz() if asked else (), instructions(game)
        marks = self.think_together(player._understands(each, rules) for each in questions for player in asked)
        for place, each in enumerate(questions):
            own, chance = marks[place * len(asked) : (place + 1) * len(asked)], 1 / len({each.right, *each.wrong})
            self.add_row(
                "comprehension", each.text, str(each.right), chance, len(own), own.count(True), own.count(None)
            )

    def _personas(self) -> list[str]:
        params = self.params
        if params.population:
            drawn = load_people(self.load, params.population, params.n, self.seed)
            return [self.prompts("persona", attributes=each.persona) for each in drawn]
        if not params.personas:
            return [""] * params.n
        sample = respondents.load_sample(
            self.load, params.respondents, params.codebook, params.n, self.seed, everyone=True
        )
        if len(sample.respondents) < params.n:
            raise InputError(f"The survey has {len(sample.respondents):,} respondents, too few for n={params.n}.")
        described = (respondents.persona(who, sample.codebook, self.prompts) for who in sample.respondents)
        return [self.prompts("persona", attributes=each) for each in described]

    def _check_people(self, own: people.People) -> None:
        """A user's table is checked now, so that a fault in it costs no calls."""
        params, game, stake = self.params, self.game, self.game.stakes[0]
        if not own.figures.get(params.treatment):
            raise InputError(
                f"{params.people} has no answers under the treatment {params.treatment}. Name each row's in a column "
                f"'treatment'. With no such column, all are {game.treatments[0]}."
            )
        for name in game.decisions if params.stake is None else ():
            found = [each[name] for each in own.figures.values() if name in each]
            if any(each.halves for each in found) and all(each.is_far_under_the_stake for each in found):
                raise InputError(
                    f"In {params.people}, no {name} is much over a quarter of {stake}, the game's own stake. Say what "
                    f"people played for, as in --set stake={stake}, so that they are not compared on another scale."
                )


def _check_disguise(game: Game) -> None:
    """Another stake alone is no disguise, and would be reported as one that changes nothing."""
    plain = copy.copy(game)
    plain.disguised = False
    if all(game.briefing(each) == plain.briefing(each) for each in game.players) and game.rules() == plain.rules():
        raise InputError(
            f"{game.name} has no disguise: its rules tell the same story in both forms. Leave form=plain, or have "
            f"{type(game).__name__}.rules tell another story if self.disguised."
        )


def _mean_payoff(model: Games) -> float | None:
    paid = [player.payoff for player in model.players if player.payoff is not None]
    return fmean(paid) if paid else None
