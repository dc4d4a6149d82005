"""A player: an LLM, or one of the rule-based kinds that it is set beside."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from llmabm import History, InputError, LLMAgent, LLMModel, MissingAnswer, MoveNeeded, or_missing

T = TypeVar("T")
HISTORY_TOKENS = 4000


class Question(NamedTuple):
    """A comprehension question.

    Attributes:
        text: The question.
        right: The right answer. Answers are shown by ``str``.
        wrong: One or more others.
    """

    text: str
    right: Any
    wrong: Sequence[Any]


class Player(LLMAgent):
    """One seat in a game. A game puts each decision once, with what each kind of player would do.

    Args:
        model: A ``Games``.
        group: Its group's number, from 1. With rematching, that of its pool.
        kind: "llm", "rule", "selfish", "random", "committed", or "you" for a person.

    Attributes:
        row: What it did in this round, by the game's ``columns``.
        payoff: What it earned in this round.
        told: Each round's number with what it was told then.
        moves: The amounts that a person has yet to play.
        profile: Who it is, from a population or a survey. Its persona is the rules, its briefing and this.
        match: The number of its match.
        match_round: The round within that match.
    """

    def __init__(self, model: LLMModel, group: int, kind: str) -> None:
        super().__init__(model)
        self.group, self.kind = group, kind
        self.history = History(tokens=HISTORY_TOKENS)
        self.row: dict[str, Any] = {}
        self.payoff: float | None = None
        self.told: list[tuple[int, str]] = []
        self.moves: list[int] = []
        self.profile = ""
        self.match: int | None = None
        self.match_round: int | None = None

    async def amount(
        self,
        question: str,
        most: int,
        *,
        rule: Callable[["Player"], float],
        selfish: float,
        prefill: str = "Answer:",
        private: bool = False,
    ) -> float:
        """Decide on an amount.

        Args:
            question: For an LLM. It should state the range.
            most: The amount is a whole number from 0 to this.
            rule: Gives a rule-based player's amount, which need not be whole.
            selfish: A selfish player's amount.
            prefill: What an LLM's reply is begun with.
            private: Keep the question out of the player's history.

        Returns:
            The amount.
        """
        if self.kind == "llm":
            return await self.rate(question, 0, most, prefill=prefill, instruct=False, private=private, purpose="play")
        if self.kind == "you":
            if not self.moves:
                this_round = [text for step, text in self.told if step == self.model.current_step]
                raise MoveNeeded(" ".join([*this_round, question]), most, "moves")
            if not 0 <= self.moves[0] <= most:
                raise InputError(f"This move must be from 0 to {most}, not {self.moves[0]}.")
            return self.moves.pop(0)
        return self._by_rule(range(most + 1), rule, selfish)

    async def one_of(
        self,
        question: str,
        options: Sequence[T],
        *,
        rule: Callable[["Player"], T],
        selfish: T,
        prefill: str = "Answer:",
    ) -> T:
        """Decide among options.

        Args:
            question: For an LLM. It, or the rules, should list the options.
            options: Any objects, shown by ``str``.
            rule: Gives a rule-based player's option.
            selfish: A selfish player's option.
            prefill: What an LLM's reply is begun with.

        Returns:
            The option.
        """
        if self.kind == "llm":
            return await self.choose(question, options, prefill=prefill, instruct=False, purpose="play")
        return self._by_rule(options, rule, selfish)

    def tell(self, text: str, **details: Any) -> None:
        """Let the player know something, such as its payoff.

        Args:
            text: It comes before the player's next question.
            **details: As for ``LLMAgent.tell``.
        """
        self.told.append((self.model.current_step, text))
        if self.kind == "llm":
            super().tell(text, **details)

    async def _understands(self, question: Question, rules: str) -> bool | None:
        """It is asked with the rules alone, so that all players share the calls. None is no usable answer."""
        options = sorted({question.right, *question.wrong}, key=str)
        asked = self.choose(question.text, options, balance=True, persona=rules, private=True, purpose="comprehension")
        answer = await or_missing(asked)
        return None if isinstance(answer, MissingAnswer) else bool(answer == question.right)

    def _by_rule(self, options: Sequence[T], rule: Callable[["Player"], T], selfish: T) -> T:
        if self.kind == "random":
            return self.random.choice(options)
        return selfish if self.kind == "selfish" else rule(self)
