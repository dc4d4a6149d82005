"""A skill's score, and what may be concluded from it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SkillScore:
    """How a model did on one skill's probes.

    Attributes:
        right: Probes answered rightly.
        n: Probes with a usable answer.
        chance: The share that guessing gets right.
        missing: Probes with no usable answer. They count as neither right nor wrong.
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
    def ci(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        from scipy.stats import binomtest

        low, high = binomtest(self.right, self.n).proportion_ci(method="wilson") if self.n else (0, 1)
        return float(low), float(high)

    @property
    def verdict(self) -> Literal["has", "lacks", "unclear"]:
        """Whether the whole interval is above or below the mark halfway from chance to a perfect score."""
        (low, high), mark = self.ci, (1 + self.chance) / 2
        return "has" if low > mark else "lacks" if high < mark else "unclear"
