"""What a game must say of itself, for the study to run it and to score it."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from llmabm import LLMModel
from llmabm.models.games.agents import Player, Question


class Contrast(NamedTuple):
    """An effect that the scorecard reports.

    Attributes:
        measure: A name from ``Game.measures``.
        treatment: The effect is that measure's mean under this treatment...
        control: ...less its mean under this one.
    """

    measure: str
    treatment: str
    control: str

    def __str__(self) -> str:
        return f"{self.measure}: {self.treatment} less {self.control}"


class Game:
    """One group's game. Subclass it: set the class attributes, and write ``rules`` and ``play``.

    Args:
        model: A ``Games``.
        players: The group.

    Attributes:
        name: The value of the parameter ``game``.
        n: How many play, by default.
        rounds: The default number of rounds.
        group_size: How many play together. With None, all do.
        rematch: Whether groups are drawn anew after each match. With no ``continuation``, a match is one round.
        pool_size: How many players are rematched among themselves. With None, all are.
        continuation: The chance that a match goes on after each round, or one for each treatment. With None, no draw
            ends it.
        treatments: The values of the parameter ``treatment``. The first is the default.
        stakes: The stake of the plain form, and then that of the disguised one.
        columns: What players note in their ``row``, for agents.csv.
        decisions: Those columns that are amounts from 0 to the stake.
        needed: The columns that a table of people must have, if not the ``decisions``, or else the ``options``.
        options: The allowed values of those columns that hold a pick. A table of people may have them in any case.
        words: Those columns that hold other text. They are not read from a table of people.
        aliases: Other names that such a table may have for columns and for treatments, each with the game's own.
        compared: The measures whose distributions are compared with people's. By default, the ``decisions``.
        path: The measure that is shown round by round. By default, the first of ``compared``.
        contrasts: The effects of its treatments.
        twin: What its rule-based players are, in a few words.
        treatment: This run's.
        disguised: Whether this run has the other story.
        stake: This run's.
        match_round: The round within this group's match, from 1. Each match is a new ``Game``.
    """

    name: ClassVar[str]
    n: ClassVar[int] = 200
    rounds: ClassVar[int] = 1
    group_size: ClassVar[int | None] = 2
    rematch: ClassVar[bool] = False
    pool_size: ClassVar[int | None] = None
    continuation: ClassVar[float | Mapping[str, float] | None] = None
    treatments: ClassVar[Sequence[str]] = ("standard",)
    stakes: ClassVar[tuple[int, int]] = (100, 60)
    columns: ClassVar[Sequence[str]] = ()
    decisions: ClassVar[Sequence[str]] = ()
    needed: ClassVar[Sequence[str]] = ()
    options: ClassVar[Mapping[str, Sequence[Any]]] = {}
    words: ClassVar[Sequence[str]] = ()
    aliases: ClassVar[Mapping[str, str]] = {}
    compared: ClassVar[Sequence[str]] = ()
    path: ClassVar[str] = ""
    contrasts: ClassVar[Sequence[Contrast]] = ()
    twin: ClassVar[str] = "rule-based players"

    def __init__(self, model: LLMModel, players: Sequence[Player]) -> None:
        self.model, self.players, params = model, list(players), model.params
        self.treatment: str = params.treatment
        self.disguised: bool = params.form == "disguised"
        self.stake = self._stake(params.stake, params.form)
        self.match_round = 0

    def __init_subclass__(cls) -> None:
        cls.columns = list(dict.fromkeys([*cls.decisions, *cls.options, *cls.columns]))
        cls.compared = cls.compared or cls.decisions
        cls.path = cls.path or next(iter(cls.compared), "")

    def rules(self) -> str:
        """The instructions, which all players get as their system message."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `rules`.")

    def briefing(self, player: Player) -> str:
        """What only one player is told, after the rules.

        Args:
            player: One of the group.

        Returns:
            By default, nothing.
        """
        return ""

    def quiz(self) -> Sequence[Question]:
        """The comprehension questions, which come before the first round."""
        return ()

    async def play(self) -> None:
        """Play one round: ask the players, fill in each one's ``row`` and ``payoff``, and tell them what happened."""
        raise NotImplementedError(f"{type(self).__name__} needs an async method `play`.")

    @classmethod
    def measures(cls, rows: pd.DataFrame, stake: int) -> Mapping[str, "pd.Series[float]"]:
        """Turn rows of play, by agents or by people, into what the scorecard compares.

        Args:
            rows: One treatment's, with ``group``, ``agent``, ``step`` and the game's columns.
            stake: The stake that they played for.

        Returns:
            For each measure, a value for each row, or NaN. Those that are ``compared`` run from 0 to 1.
            By default, each of the ``decisions`` as a share of the stake.
        """
        return {name: rows[name] / stake for name in cls.decisions}

    def text(self, key: str, **values: Any) -> str:
        """Fill in one of the model's prompts, for this game and form.

        Args:
            key: The end of its name, which is GAME_KEY or GAME_disguised_KEY.
            **values: Its slots. Numbers are rounded to one decimal.

        Returns:
            The text.
        """
        shown = {name: f"{round(v, 1):g}" if isinstance(v, float) else v for name, v in values.items()}
        return self.model.prompts(f"{self.name}_{'disguised_' if self.disguised else ''}{key}", **shown)

    @classmethod
    def _stake(cls, stake: int | None, form: str) -> int:
        """A stake that the user sets is the plain form's. The disguised one keeps its proportion to that."""
        plain, disguised = cls.stakes
        return max(2, round((stake or plain) * (disguised / plain if form == "disguised" else 1)))
