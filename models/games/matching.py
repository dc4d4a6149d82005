"""Who plays with whom, and for how long. A match is one group's game, from its first round to its last."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from llmabm.models.games.agents import Player
from llmabm.models.games.game import Game

if TYPE_CHECKING:
    from llmabm.models.games.model import Games


class Pool:
    """Players who can meet each other. Without rematching, that is one group.

    As in a laboratory, one draw ends all of a pool's matches, so that all can be rematched at once.
    """

    def __init__(self, model: "Games", players: Sequence[Player], numbers: Iterator[int]) -> None:
        self.model, self.players, self._numbers = model, list(players), numbers
        self.random = random.Random(f"{model.seed}/pool {players[0].group}")
        self.is_between_matches = False
        self.matches = self._drawn()

    @property
    def has_ended(self) -> bool:
        return self.is_between_matches and not self.model.params.rematch

    def begin_round(self) -> list[Game]:
        """The matches that are to play it."""
        if self.is_between_matches and self.model.params.rematch:
            self.matches, self.is_between_matches = self._drawn(), False
            self.brief()
            self._tell("new_match")
        for player in self.players if self.has_ended else ():
            player.match = player.match_round = None
        for game in (playing := [] if self.has_ended else self.matches):
            game.match_round += 1
            for player in game.players:
                player.match_round = game.match_round
        return playing

    def end_round(self) -> None:
        params = self.model.params
        if params.continuation is None:
            self.is_between_matches = params.rematch
        elif not self.has_ended:
            self.is_between_matches = self.random.random() >= params.continuation
            self._tell("match_ends" if self.is_between_matches else "match_goes_on")

    def _drawn(self) -> list[Game]:
        model, size = self.model, self.model.game.group_size or len(self.players)
        seats = self.random.sample(self.players, len(self.players)) if model.params.rematch else self.players
        matches = [model.game(model, seats[start : start + size]) for start in range(0, len(seats), size)]
        for game, number in zip(matches, self._numbers, strict=False):
            for player in game.players:
                player.match = number
        return matches

    def brief(self) -> None:
        for game in self.matches:
            for player in game.players:
                player.persona = "\n".join(filter(None, [instructions(game), game.briefing(player), player.profile]))

    def _tell(self, prompt: str) -> None:
        for player in self.players:
            player.tell(self.model.prompts(prompt))


def pools_of(model: "Games", size: int) -> list[Pool]:
    numbers, players = itertools.count(1), model.players
    pools = [Pool(model, players[start : start + size], numbers) for start in range(0, len(players), size)]
    for pool in pools:
        pool.brief()
    return pools


def instructions(game: Game) -> str:
    """The rules, with how partners change and when play ends, so that they cannot disagree with the parameters."""
    say, params, lines = game.model.prompts, game.model.params, [game.rules()]
    if params.continuation is not None:
        lines.append(say("random_end", percent=f"{100 * params.continuation:g}"))
    if params.rematch:
        lines.append(say("rematch_each_round" if params.continuation is None else "rematch_each_match"))
    return "\n".join([*lines, say("brief")])
