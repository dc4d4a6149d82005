"""A skill's score, and what may be concluded from it."""

import math
from dataclasses import dataclass
from typing import Literal

from llmabm.intervals import Estimate, share_estimate


@dataclass(frozen=True)
class SkillScore:
    """How an LLM did on one skill's test questions.

    Attributes:
        right: Questions answered rightly.
        n: Questions with a usable answer.
        chance: The share that guessing gets right.
        missing: Questions with no usable answer. They count as neither right nor wrong.
    """

    right: int
    n: int
    chance: float
    missing: int = 0

    @property
    def score(self) -> float | None:
        """The share right, or None if no answer was usable."""
        return self.right / self.n if self.n else None

    @property
    def estimate(self) -> Estimate:
        """The share right, with Wilson's 95% interval."""
        from scipy.stats import binomtest

        low, high = binomtest(self.right, self.n).proportion_ci(method="wilson") if self.n else (0, 1)
        return share_estimate(math.nan if self.score is None else self.score, low, high, self.n)

    @property
    def ci(self) -> tuple[float, float]:
        """That interval alone."""
        return self.estimate.ci

    @property
    def verdict(self) -> Literal["has", "lacks", "unclear"]:
        """Whether the whole interval is above or below the mark halfway from chance to a perfect score."""
        side = self.estimate.side_of((1 + self.chance) / 2)
        return "has" if side > 0 else "lacks" if side < 0 else "unclear"
