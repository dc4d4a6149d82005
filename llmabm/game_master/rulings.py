"""What became of one intent, and carrying it out under the model's invariants."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from llmabm.agent import Refusal
from llmabm.errors import UsageError
from llmabm.game_master.undoing import Snapshot
from llmabm.model import LLMModel

Outcome = Literal["done", "refused", "undone", "declined", "unclear", "unmatched", "missing"]
Invariants = Mapping[str, Callable[[], Any]]


@dataclass
class Ruling:
    """What became of one player's intent. It is also a row of the table ``rulings``.

    Attributes:
        player: The agent.
        words: What it said that it tries.
        clarified: What it said when it was asked for an amount or a name that it had left out.
        action: The name of the action that the words were read as, if any.
        arguments: That action's arguments, by name.
        probability: The LLM's probability for this reading. It is None on a back end that gives no scores.
        outcome: "done"; "refused" by the rules; "undone" for breaking an invariant; "declined" by the other player;
            "unclear" for lack of an argument; "unmatched" to any action; or "missing" for lack of a usable reply.
        reason: Why it was not done.
        drawn: Which of an uncertain action's outcomes was drawn.
        odds: The chances that it was drawn from.
        event: What others were told.
        seen_by: The agents who were told, with the player.
    """

    player: Any
    words: str | None = None
    clarified: str | None = None
    action: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    probability: float | None = None
    outcome: Outcome = "done"
    reason: str | None = None
    drawn: str | None = None
    odds: dict[str, float] | None = None
    event: str | None = None
    seen_by: list[Any] = field(default_factory=list)


class Broken(Refusal):
    """A change broke the invariant of this name."""


def carry_out(model: LLMModel, change: Callable[[], Any], invariants: Invariants) -> Any:
    """What ``change`` returns. If it raises ``Refusal`` or breaks an invariant, the model is put back as it was."""
    before, snapshot = _values(invariants), Snapshot(model)
    if name := next((name for name, value in before.items() if value is False), None):
        raise UsageError(f"The invariant {name!r} was false before any action ran, so the model's own code broke it.")
    try:
        result = change()
        if name := _first_changed(before, _values(invariants)):
            raise Broken(name)
    except Refusal:
        snapshot.restore()
        if name := _first_changed(before, _values(invariants)):
            raise UsageError(
                f"An action broke the invariant {name!r}, and could not be undone. Keep the state in attributes of the "
                "model or its agents, and not in a class, a global variable or a file."
            ) from None
        raise
    return result


def _values(invariants: Invariants) -> dict[str, Any]:
    values = {name: invariant() for name, invariant in invariants.items()}
    for name, value in values.items():
        if not isinstance(value, numbers.Real | np.bool_):
            raise UsageError(f"The invariant {name!r} must give true or false, or a number to conserve, not {value!r}.")
    return {name: bool(value) if isinstance(value, np.bool_) else value for name, value in values.items()}


def _first_changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> str | None:
    return next((name for name in before if not _is_same(before[name], after[name])), None)


def _is_same(one: float, other: float) -> bool:
    """Whole numbers are exact. Other sums may differ by rounding."""
    are_whole = isinstance(one, numbers.Integral) and isinstance(other, numbers.Integral)
    return one == other if are_whole else math.isclose(one, other, rel_tol=1e-12, abs_tol=1e-9)
