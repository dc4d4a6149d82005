"""What a researcher expects, stated before the runs, and the verdict that it gets."""

from dataclasses import dataclass
from typing import Any, Self

import pydantic

from llmabm.analysis.verdicts import Expectation, Verdict
from llmabm.intervals import Estimate


class Claim(pydantic.BaseModel):
    """What you expect to find. State it before the runs, in a model's ``claims`` or a config's ``[[claims]]``.

    Attributes:
        says: The claim, as a sentence.
        outcome: A column of ``results.csv``, or the name of one of the model's ``estimates``.
        expect: "lower", "higher" or "same".
        matters: The smallest effect that would matter, in the outcome's units.
        factor: A varied setting, or "condition". With none, the outcome itself is compared with ``than``.
        level: The factor's value that the claim is about.
        control: The value that it is compared with.
        than: The number that the effect is compared with.
        where: Values of other varied settings, to which the claim is limited. Otherwise all their values count equally.
        needs: Names from ``llmabm.competence.SKILLS``. On an LLM that lacks one, the verdict is "cannot tell".
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    says: str = pydantic.Field(min_length=1, max_length=1000)
    outcome: str
    expect: Expectation
    matters: float = pydantic.Field(gt=0)
    factor: str | None = None
    level: pydantic.JsonValue = None
    control: pydantic.JsonValue = None
    than: float = 0
    where: dict[str, pydantic.JsonValue] = {}
    needs: list[str] = []

    @pydantic.field_validator("expect", mode="before")
    @classmethod
    def _in_any_case(cls, expect: Any) -> Any:
        return expect.strip().lower() if isinstance(expect, str) else expect

    @pydantic.model_validator(mode="after")
    def _compares_two_levels(self) -> Self:
        if self.factor is None and (self.level is not None or self.control is not None):
            raise ValueError("`level` and `control` are values of a `factor`, which it does not name")
        if self.factor is not None and self.level == self.control:
            raise ValueError("it needs a `level` and a `control`, which are two different values of its factor")
        return self


@dataclass(frozen=True)
class TestedClaim:
    """A claim, and what the runs say of it.

    Attributes:
        claim: As it was stated.
        verdict: "holds", "fails" or "cannot tell".
        estimate: The effect, with its ``ci``, its ``n`` units and the smallest effect that was ``detectable``.
        reason: Why no verdict could be given, if that is so.
        added_after_runs: The claim was first stated when results were already there.
    """

    __test__ = False  # pytest would take it for a test by its name.

    claim: Claim
    verdict: Verdict
    estimate: Estimate
    reason: str = ""
    added_after_runs: bool = False

    @property
    def says(self) -> str:
        """The claim's sentence."""
        return self.claim.says

    @property
    def effect(self) -> float:
        """The estimate's value, which is NaN if there is none."""
        return self.estimate.value

    @property
    def ci(self) -> tuple[float, float]:
        """Its 95% interval."""
        return self.estimate.ci
