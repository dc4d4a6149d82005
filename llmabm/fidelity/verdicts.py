"""For each use of synthetic answers: yes, no, or too few respondents to say. No sign of a fault is not a yes."""

from collections.abc import Sequence

from llmabm.fidelity.measures import Row
from llmabm.intervals import Estimate

YES, NO, UNCLEAR = "yes", "no", "unclear"
BIAS, SD_RATIO, COEFFICIENT = (-0.2, 0.2), (0.8, 1.25), (-0.1, 0.1)
RULES = {
    "means": f"the mean is within {BIAS[1]} human SDs",
    "spread": f"the SD is {SD_RATIO[0]} to {SD_RATIO[1]} times the human one",
    "relationships": f"every standardised coefficient is within {COEFFICIENT[1]}",
}


def within(found: Estimate, bounds: tuple[float, float]) -> str:
    """Yes if the whole interval is inside the bounds, and no if it is wholly outside."""
    sides = found.side_of(bounds[0]), found.side_of(bounds[1])
    if sides == (1, -1):
        return YES
    return NO if sides[0] < 0 or sides[1] > 0 else UNCLEAR


def on_relationships(rows: Sequence[Row], tests: int) -> str:
    """No if a coefficient is out of bounds and differs after Bonferroni's correction for all ``tests``."""
    if any(row["p"] * tests < 0.05 and abs(row["difference"].value) > COEFFICIENT[1] for row in rows):
        return NO
    return YES if rows and all(within(row["difference"], COEFFICIENT) == YES for row in rows) else UNCLEAR


def overall(verdicts: Sequence[str]) -> str:
    return NO if NO in verdicts else YES if set(verdicts) == {YES} else UNCLEAR


def in_words(use: str, verdicts: Sequence[str]) -> str:
    opening = {YES: "Yes", NO: "No", UNCLEAR: "Not shown"}[overall(verdicts)]
    counts = ", ".join(
        f"{word} {verdicts.count(kind)}" for kind, word in [(YES, "pass"), (NO, "fail"), (UNCLEAR, "unclear")]
    )
    return f"Use it for {use}? {opening}. A question passes if {RULES[use]}: {counts}."
