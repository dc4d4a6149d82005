"""Caps on calls, tokens and dollars, and the ledger that holds a store's spending to them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from llmabm.errors import BackendError, BudgetExceeded, InputError, unusable
from llmabm.llm.protocol import Backend
from llmabm.llm.store import Amounts, CallStore


@dataclass(frozen=True)
class Budget:
    """The most that may be spent on one store, over all attempts. Replies already stored cost nothing.

    Attributes:
        max_calls: Calls, retries included. Here and below, None is no cap.
        max_tokens: Prompt and completion tokens together.
        max_cost: Dollars. It needs a price for each back end.
    """

    max_calls: int | None = None
    max_tokens: int | None = None
    max_cost: float | None = None

    def __post_init__(self) -> None:
        for name, cap in vars(self).items():
            if cap is not None and not cap >= 0:
                raise InputError(f"The cap {name} must be 0 or more, not {cap}.")


_NO_CAPS = Budget()


@dataclass(slots=True)
class Spend:
    """``cost`` is in dollars, and None where some call has no known price."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0

    @classmethod
    def of_call(cls, backend: Backend, prompt_tokens: int, completion_tokens: int) -> "Spend":
        if (cost := backend.price(prompt_tokens, completion_tokens)) is not None and not 0 <= cost < math.inf:
            raise BackendError(f"{backend} gave {cost} as the price of a call.")
        return cls(1, prompt_tokens, completion_tokens, cost)

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def amounts(self) -> Amounts:
        return self.calls, self.prompt_tokens, self.completion_tokens, self.cost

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
        self._settled = sum((Spend(*row) for row in store.spending()), Spend())
        self._open: dict[int, Spend] = {}

    @property
    def spent(self) -> Spend:
        return sum(self._open.values(), self._settled)

    @property
    def share_spent(self) -> float | None:
        """Of the cap that is nearest to being reached, if there is any."""
        spent = self.spent
        caps = zip((spent.calls, spent.tokens, spent.cost or 0), vars(self._budget).values(), strict=True)
        return max((used / cap if cap else 1 for used, cap in caps if cap is not None), default=None)

    def book(self, llm: str, batches: Sequence[Sequence[Spend]]) -> dict[int, int]:
        """Book as many of these calls as the caps allow, in order, and at least one.

        Returns an entry for each batch that got in, with how many of its calls did.
        """
        allowed = self._calls_allowed(llm, list(itertools.chain(*batches)))
        booked = []
        for bounds in batches:
            if allowed > 0:
                booked.append(sum(bounds[:allowed], Spend()))
            allowed -= len(bounds)
        entries = dict(zip(self._store.add_spending(each.amounts for each in booked), booked, strict=True))
        self._open |= entries
        return {entry: most.calls for entry, most in entries.items()}

    def settle(self, actual: Mapping[int, Spend]) -> None:
        """Replace what was booked under each entry with what it came to."""
        self._store.correct_spending({entry: spend.amounts for entry, spend in actual.items()})
        for entry, spend in actual.items():
            del self._open[entry]
            self._settled += spend

    def flush(self) -> None:
        """Called before a wait for the LLM. Only a worker's ledger holds anything back."""

    def _calls_allowed(self, llm: str, bounds: Sequence[Spend]) -> int:
        if self._budget != _NO_CAPS:
            spent = self.spent
            for allowed, more in enumerate(itertools.accumulate(bounds)):
                if cap := self._objection(llm, spent, more):
                    if not allowed:
                        raise BudgetExceeded(f"The next call could pass {cap}.")
                    return allowed
        return len(bounds)

    def _objection(self, llm: str, spent: Spend, more: Spend) -> str | None:
        """Which cap ``more`` would pass, in words."""
        budget, total = self._budget, spent + more
        if budget.max_cost is not None:
            if more.cost is None:
                advice = "Set the LLM options price_in and price_out, in dollars per million tokens."
                raise unusable(llm, InputError(f"A cap on cost needs a price, and none is known for {llm}. {advice}"))
            if total.cost is None:
                raise InputError(
                    "A cap on cost cannot hold here: earlier calls in this store had no price. Cap the calls or "
                    "tokens instead."
                )
            if total.cost > budget.max_cost:
                return f"the cap of ${budget.max_cost:g} (${spent.cost:.4g} spent)"
        if budget.max_calls is not None and total.calls > budget.max_calls:
            return f"the cap of {budget.max_calls} calls"
        if budget.max_tokens is not None and total.tokens > budget.max_tokens:
            return f"the cap of {budget.max_tokens} tokens ({spent.tokens} spent)"
        return None
