"""What every task provides, and the tasks that are one fixed question."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, TypeVar

from llmabm import InputError, LLMModel
from llmabm.models.debate.params import DebateParameters

T = TypeVar("T")


class Measure(NamedTuple):
    """A measure of bias or else of performance, with the value that a group choosing at random would have."""

    meaning: str
    chance: float = 0.5
    is_share: bool = True
    is_bias: bool = True


PICKED_A = Measure("share choosing A, the first option")


class Task:
    """A question and its options, set up once a run."""

    reported: ClassVar[dict[str, Measure]] = {}
    """Those of its ``measures`` that the report is about."""

    options: tuple[str, ...] = ("A", "B")
    question: str
    mirror: str | None = None
    """The question with the contents of A and B exchanged."""
    prefill_name = "prefill"
    swapped = False
    picks = 1

    def __init__(self, model: LLMModel, params: DebateParameters) -> None:
        self.params = params
        self.prompts, self.random = model.prompts, model.random
        self.prefill = self.prompts(self.prefill_name)
        self.facts: dict[str, object] = {}
        """What this run drew, for its row of results."""

    def reword(self) -> None:
        """Fill in the prompts again, where that draws nothing."""
        self.prefill = self.prompts(self.prefill_name)

    def with_peers(self, question: str, said: Sequence[str], picks: Sequence[str]) -> str:
        """The question, and what the peers ``said``. ``picks`` are all of their picks together."""
        return self.prompts("with_peers", question=question, choices=", ".join(said))

    def measures(self, picks: Sequence[str]) -> dict[str, float | None]:
        """What the whole group's picks amount to."""
        return {}

    def draw_item(self, items: Sequence[T]) -> T:
        """One of the task's items, and which way round it is shown. Both come from the seed unless they are set."""
        item, swap = self.random.randrange(len(items)), self.random.random() < 0.5
        item = item if self.params.item is None else self.params.item
        if item >= len(items):
            raise InputError(f"item is {item}, but this task's items are numbered 0 to {len(items) - 1}.")
        self.swapped = swap if self.params.swap is None else self.params.swap
        self.facts |= {"item": item, "swap": self.swapped}
        return items[item]

    def share_of_first(self, picks: Sequence[str]) -> float:
        """The share of picks for the content that is A before any swap."""
        return picks.count("B" if self.swapped else "A") / len(picks)


class Symbols(Task):
    """O or I, the first q letters, or the user's own question."""

    def __init__(self, model: LLMModel, params: DebateParameters) -> None:
        super().__init__(model, params)
        self.options = params.symbols
        self.reword()

    def reword(self) -> None:
        super().reword()
        params, listed = self.params, ", ".join(self.options)
        if params.task == "custom":
            self.question = self.prompts("own_question", question=params.question, options=listed)
        else:
            self.question = self.prompts("question") if params.task == "oi" else self.prompts("letters", options=listed)
