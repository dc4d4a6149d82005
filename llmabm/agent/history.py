"""An agent's running record of what it was asked, what it answered, and what it was told."""

from collections import deque

from llmabm.agent.questions import Turns
from llmabm.errors import InputError
from llmabm.llm.missing import refuse_missing
from llmabm.llm.protocol import Message

BYTES_PER_TOKEN = 4


class History:
    """An agent's earlier questions and answers. Set one as ``agent.history``, and each new question follows them.

    When it is full, its older half is dropped. So most prompts begin as the last one did, and an engine or a
    provider's cache need not read that part again.

    Args:
        turns: The most questions to keep, each with its answer and with what the agent was told before it.
        tokens: The most text to keep, at 4 bytes a token.
        sliding: Drop no more than the limits need. The agent then always recalls as much, but its whole history is
            read again for each question.

    Raises:
        InputError: A limit is not a whole number from 1 up, or neither is given.

    Example::

        self.history = History(turns=10)
        move = await self.choose("Round 1. What do you do?", ["share", "keep"])
        self.tell("Your partner kept theirs.")
    """

    def __init__(self, turns: int | None = None, tokens: int | None = 2000, *, sliding: bool = False) -> None:
        limits = [limit for limit in (turns, tokens) if limit is not None]
        if not limits or not all(isinstance(limit, int) and limit > 0 for limit in limits):
            raise InputError(f"A history needs a limit from 1 up, not turns={turns!r} and tokens={tokens!r}.")
        self.turns, self.tokens, self.sliding = turns, tokens, sliding
        self._entries: deque[Turns] = deque()
        self._added = self._asked = self._bytes = 0

    @property
    def messages(self) -> tuple[Message, ...]:
        """The history's messages, from the oldest."""
        return tuple(message for entry in self._entries for message in entry)

    def tell(self, text: str) -> None:
        """Add something that the agent learns, such as its payoff. No LLM is asked.

        Args:
            text: It comes before the agent's next question.
        """
        check_told(text)
        self._add((Message("user", text),))

    def clear(self) -> None:
        """Forget everything."""
        self._entries.clear()
        self._asked = self._bytes = 0

    def _add(self, entry: Turns, place: int | None = None) -> None:
        """``place`` is what ``_added`` was when it happened. The newest entry stays, however long it is."""
        since = 0 if place is None else self._added - place
        self._entries.insert(max(0, len(self._entries) - since), entry)
        self._added += 1
        self._count(entry, 1)
        if self._is_over(1):
            while len(self._entries) > 1 and self._is_over(1 if self.sliding else 0.5):
                self._count(self._entries.popleft(), -1)

    def _drop(self, seen: Turns) -> None:
        """Forget what it was told among these very messages. An equal text that came later stays."""
        while self._entries and any(self._entries[0][0] is message for message in seen):
            self._count(self._entries.popleft(), -1)

    def _count(self, entry: Turns, sign: int) -> None:
        self._asked += sign * (entry[-1].role == "assistant")
        self._bytes += sign * sum(len(message.content.encode(errors="replace")) for message in entry)

    def _is_over(self, share: float) -> bool:
        too_many = self.turns is not None and self._asked > max(1, share * self.turns)
        return too_many or (self.tokens is not None and self._bytes > share * self.tokens * BYTES_PER_TOKEN)


def history_of(agent: object) -> History | None:
    """An agent may have an attribute of that name for ends of its own."""
    history = agent.__dict__.get("history")
    return history if isinstance(history, History) else None


def check_told(text: object) -> None:
    refuse_missing(text, "What an agent is told")
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"An agent is told text that is not blank, not {text!r}.")
