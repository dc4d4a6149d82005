"""A person in one player's seat."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from llmabm import History, InputError, MoveNeeded
from llmabm.game_master import Typed
from llmabm.models.scenario.agents import Player
from llmabm.models.scenario.form import Question


class Seated(Player):
    """A person answers whatever this player would have asked its LLM: what to say, what to try, and how to vote."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.history = History(tokens=sys.maxsize)  # A person forgets nothing.
        self.moves, self.messages_read = list(self.model.params.moves), 0

    @property
    def told(self) -> list[str]:
        return [message.content for message in self.history.messages]

    async def say(self, prompt: Any, **how: Any) -> str:
        return Typed(self._next_move(prompt))

    async def choose(self, prompt: Any, options: Iterable[Any], **how: Any) -> Any:
        return self._next_move(prompt, list(options))

    async def answer(self, question: Question) -> None:
        """The closing questions measure the LLM, so a person's answers would only blur them."""

    def _next_move(self, prompt: str, options: Sequence[str] = ()) -> str:
        news, self.messages_read = self.told[self.messages_read :], len(self.told)
        if not self.moves:
            raise MoveNeeded("\n".join([*news, prompt]), None, "moves", options)
        if options and self.moves[0] not in options:
            raise InputError(f"This move must be {' or '.join(options)}, not {self.moves[0]!r}.")
        return str(self.moves.pop(0))
