"""Caps on calls, tokens and dollars, and the ledger that holds a store's spending to them."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from llmabm.errors import BudgetExceeded, InputError
from llmabm.llm.protocol import Backend
from llmabm.llm.store import CallStore


@dataclass(frozen=True)
class Budget:
    """The most that may be spent on one store, over all attempts. Replies already stored cost nothing."""

    max_calls: int | None = None
    max_tokens: int | None = None
    max_cost: float | None = None

    def __post_init__(self) -> None:
        for name, cap in vars(self).items():
            if cap is not None and not cap >= 0:
                raise InputError(f"The cap {name} must be 0 or more, not {cap}.")


@dataclass(frozen=True)
class Spend:
    """``cost`` is in dollars, and None where some call has no known price."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0

    @classmethod
    def of_call(cls, backend: Backend, prompt_tokens: int, completion_tokens: int) -> "Spend":
        return cls(1, prompt_tokens, completion_tokens, backend.price(prompt_tokens, completion_tokens))

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def seconds_at(self, backend: Backend) -> float:
        """How much of the back end's limits on rate this uses up."""
        return 60 * max(
            self.calls / (backend.requests_per_minute or math.inf),
            self.tokens / (backend.tokens_per_minute or math.inf),
        )

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Ledger:
    """Books each batch at its most before it is sent, and corrects that when the reply comes.

    So the caps hold however many calls are in flight, and a call lost in a crash still counts.
    """

    def __init__(self, store: CallStore, budget: Budget) -> None:
        self._store, self._budget = store, budget
        rows = store.query("SELECT calls, prompt_tokens, completion_tokens, cost FROM spending")
        self._settled = sum((Spend(*row) for row in rows), Spend())
        self._open: dict[int, Spend] = {}

    @property
    def spent(self) -> Spend:
        return sum(self._open.values(), self._settled)

    def book(self, llm: str, bounds: Sequence[Spend]) -> tuple[int, int]:
        """Book as many of these calls as the caps allow, at least one. Returns the entry, and how many they are."""
        most = Spend()
        for bound in bounds:
            if cap := self._objection(llm, most + bound):
                if not most.calls:
                    raise BudgetExceeded(f"The next call could pass {cap}.")
                break
            most += bound
        entry = self._store.insert(
            "INSERT INTO spending (calls, prompt_tokens, completion_tokens, cost) VALUES (?, ?, ?, ?)", *astuple(most)
        )
        self._open[entry] = most
        return entry, most.calls

    def settle(self, entry: int, actual: Spend) -> None:
        self._store.write(
            "UPDATE spending SET calls = ?, prompt_tokens = ?, completion_tokens = ?, cost = ? WHERE id = ?",
            [(*astuple(actual), entry)],
        )
        del self._open[entry]
        self._settled += actual

    def _objection(self, llm: str, more: Spend) -> str | None:
        """Which cap ``more`` would pass, in words."""
        budget = self._budget
        if budget == Budget():
            return None
        spent = self.spent
        total = spent + more
        if budget.max_cost is not None:
            if more.cost is None:
                raise InputError(
                    f"A cap on cost needs a price, and none is known for {llm}. "
                    "Set the LLM options price_in and price_out, in dollars per million tokens."
                )
            if total.cost is None:
                raise InputError("A cap on cost cannot hold here: earlier calls in this store had no price.")
            if total.cost > budget.max_cost:
                return f"the cap of ${budget.max_cost:g} (${spent.cost:.4g} spent)"
        if budget.max_calls is not None and total.calls > budget.max_calls:
            return f"the cap of {budget.max_calls} calls"
        if budget.max_tokens is not None and total.tokens > budget.max_tokens:
            return f"the cap of {budget.max_tokens} tokens ({spent.tokens} spent)"
        return None
