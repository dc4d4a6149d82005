"""The cheapest calibration: a temperature for overconfidence, and a lean for three places in the list."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from llmabm.llm.calibrated.listing import as_shown
from llmabm.llm.protocol import ScoreRequest, mass_of

Array = NDArray[np.float64]


class Correction(BaseModel, frozen=True, allow_inf_nan=False):
    """Scores are divided by ``temperature``, and then the options in three places get those amounts added."""

    habit: float = Field(default=0, ge=0, lt=1)
    """The probability that the first option gets whatever the question. It is taken away before all else."""
    temperature: float = Field(default=1, gt=0)
    first: float = 0
    second: float = 0
    last: float = 0

    def applied(self, request: ScoreRequest, logprobs: Sequence[float]) -> tuple[float, ...]:
        places = [shown.index(option) for option in request.options] if (shown := as_shown(request)) else None
        return with_mass_of(logprobs, self.logits(np.array(logprobs), places))

    def logits(self, scores: Array, places: Sequence[int] | None) -> Array:
        """``places`` says where each option stands in the prompt's list, if it has one."""
        if places is None:
            return scores / self.temperature
        leans = place_terms(len(scores)) @ [self.first, self.second, self.last]
        return np.asarray(without_habit(scores, places.index(0), self.habit) / self.temperature + leans[list(places)])


def without_habit(scores: Array, first: int, habit: float) -> Array:
    """The first option keeps a millionth of its probability, at the least."""
    found = scores - np.logaddexp.reduce(scores)
    if habit:
        found[first] += math.log(max(1 - habit / max(math.exp(found[first]), habit), 1e-6))
    return np.asarray(found)


def place_terms(count: int) -> Array:
    """A row an option, which says whether it is the first, the second or the last. Of two, the second is the last."""
    places = np.arange(count)
    return np.column_stack([places == 0, (places == 1) & (count > 2), places == count - 1]).astype(float)


def with_mass_of(logprobs: Sequence[float], logits: Array) -> tuple[float, ...]:
    """The options keep the probability that they held together, so a question that was not understood stays so."""
    mass = math.log(max(mass_of(tuple(logprobs)), 1e-300))
    return tuple((logits - np.logaddexp.reduce(logits) + mass).tolist())
