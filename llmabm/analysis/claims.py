"""What a researcher expects, stated before the runs, and the verdict that it gets."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pydantic

from llmabm.analysis.verdicts import Expectation, Verdict
from llmabm.intervals import Estimate
from llmabm.parameters import Settings
from llmabm.results import describe


class Claim(Settings):
    """What you expect to find. State it before the runs, in a model's ``claims`` or a config's ``[[claims]]``.

    Attributes:
        says: The claim, as a sentence.
        outcome: A column of ``results.csv``, an agent reporter, or the name of one of the model's ``estimates``.
        expect: "lower", "higher" or "same".
        matters: The smallest effect that would matter, in the outcome's units.
        factor: A varied setting, "condition", or an agent reporter such as an arm. With none, the outcome itself is
            compared with ``than``.
        level: The factor's value that the claim is about.
        control: The value that it is compared with.
        than: The number that the effect is compared with.
        where: Values of other varied settings, to which the claim is limited. Otherwise all their values count equally.
        needs: Names from ``llmabm.competence.SKILLS``. On an LLM that lacks one, the verdict is "cannot tell".
    """

    _noun: ClassVar[str] = "field"

    says: str = pydantic.Field(min_length=1, max_length=1000)
    outcome: str
    expect: Expectation
    matters: float = pydantic.Field(gt=0)
    factor: str | None = None
    level: pydantic.JsonValue = None
    control: pydantic.JsonValue = None
    than: float = 0
    where: dict[str, pydantic.JsonValue] = pydantic.Field(default_factory=dict)
    needs: list[str] = pydantic.Field(default_factory=list)

    @pydantic.field_validator("expect", mode="before")
    @classmethod
    def _in_any_case(cls, expect: Any) -> Any:
        return expect.strip().lower() if isinstance(expect, str) else expect

    @pydantic.model_validator(mode="after")
    def _compares_two_levels(self) -> Self:
        if self.factor is None and (self.level is not None or self.control is not None):
            raise ValueError("`level` and `control` are values of a `factor`, which it does not name")
        if self.factor is not None and self.level == self.control:
            raise ValueError("A claim needs a `level` and a `control`, which are two different values of its factor")
        return self

    def as_dict(self) -> dict[str, Any]:
        """Its fields as a config states them."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def test(self) -> str:
        """What it compares and expects, in words."""
        than = f"{self.than:g}"
        if self.factor:
            control = f"at {self.control}" + (f", plus {than}" if self.than else "")
            subject, other = f"{self.outcome} at {self.factor}={self.level}", control
        else:
            subject, other = self.outcome, than
        relation = "the same as" if self.expect == "same" else f"{self.expect} than"
        where = f", where {describe(self.where)}" if self.where else ""
        return f"Expected: {subject} is {relation} {other}{where}. A difference of {self.matters:g} would matter."


@dataclass(frozen=True)
class TestedClaim:
    """A claim, and what the runs say of it.

    Attributes:
        claim: As it was stated.
        verdict: "holds", "fails" or "cannot tell".
        estimate: The effect, with its ``ci``, its ``n`` units and the smallest effect that was ``detectable``.
        reason: Why no verdict could be given, or that the outcome never varied, if either is so.
        added_after_runs: The claim was first stated when results were already there, or its measure was edited then.
        averaged_over: The varied settings whose values it takes together.
    """

    claim: Claim
    verdict: Verdict
    estimate: Estimate
    reason: str = ""
    added_after_runs: bool = False
    averaged_over: tuple[str, ...] = ()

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

    def __str__(self) -> str:
        return f"{self.headline} {self.evidence} {self.claim.test}"

    @property
    def headline(self) -> str:
        """The verdict and the claim, as one sentence."""
        return f"{self.verdict.capitalize()}: {self.says.rstrip('.')}."

    @property
    def evidence(self) -> str:
        """The effect, what these runs could have detected, and any reason or mark, as sentences."""
        found, detectable = self.estimate, self.estimate.detectable
        lines = [
            f"{'Effect' if self.claim.factor else 'Estimate'}: {found}." * math.isfinite(found.value),
            self._reading,
            f"It is averaged over {' and '.join(self.averaged_over)}." * (bool(self.averaged_over) and bool(found.n)),
            f"Smallest effect that these runs could detect: {detectable:.3g}." * math.isfinite(detectable),
            self.reason,
            "This claim was added after the runs, or changed then." * self.added_after_runs,
        ]
        return " ".join(filter(None, lines))

    @property
    def _reading(self) -> str:
        """Why a claim fails, or that it holds with a small effect or with no interval."""
        claim, found = self.claim, self.estimate
        if self.verdict is Verdict.CANNOT_TELL:
            return ""
        if math.isnan(found.low) and found.n:
            return (
                f"All {found.n:,} runs or other units gave just this, so the verdict rests on that, with no interval."
            )
        if claim.expect == "same":
            return ""
        way = 1 if claim.expect == "higher" else -1
        if self.verdict is Verdict.HOLDS:
            is_small = way * (found.value - claim.than) < claim.matters
            return "The difference is as expected, but may well be too small to matter." * is_small
        return {
            way: "The difference is in the expected direction, but too small to matter.",
            -way: "The difference is in the opposite direction.",
            0: "There is no clear difference, and one that would matter is ruled out.",
        }[found.side_of(claim.than)]

    def as_dict(self) -> dict[str, Any]:
        """What ``llmabm claims --json`` prints of it. A number that could not be estimated is None."""
        found = self.estimate
        value, se, low, high, detectable = (float(x) if math.isfinite(x) else None for x in (*found, found.detectable))
        numbers = {"effect": value, "ci": [low, high], "se": se, "n": found.n, "detectable": detectable}
        remarks = {"reason": self.reason, "added_after_runs": self.added_after_runs}
        remarks |= {"averaged_over": list(self.averaged_over)}
        return {"says": self.says, "verdict": str(self.verdict)} | numbers | remarks | self.claim.as_dict()

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The reverse of ``as_dict``.

        Args:
            stored: An entry of ``claims`` in a folder's ``summary.json``.

        Returns:
            The claim with its verdict.
        """
        claim = Claim.checked({name: value for name, value in stored.items() if name in Claim.model_fields})
        numbers = stored["effect"], stored["se"], *stored["ci"], stored["detectable"]
        value, se, low, high, detectable = (math.nan if each is None else each for each in numbers)
        found = Estimate(value, se, low, high, stored["n"], detectable)
        remarks = stored["reason"], stored["added_after_runs"], tuple(stored["averaged_over"])
        return cls(claim, Verdict(stored["verdict"]), found, *remarks)
