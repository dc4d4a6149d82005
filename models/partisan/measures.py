"""Pull, and the check that personas differ. No LLM is asked here."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from llmabm.intervals import difference, estimate

NEAR_DEFAULT = 0.5
LEAST_GAP = 1.0


def pull(before: Any, after: Any, default: float) -> Any:
    """1 is all the way to Default, 0 no nearer, and below 0 away. None where the start is near Default.

    Of replicates, the first decides whether it is defined.

    >>> pull(2, 5, 8), pull(9, 10, 8), pull(7.8, 8, 8)
    (0.5, -1.0, None)
    """
    if not np.ravel(abs(before - default))[0] >= NEAR_DEFAULT:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - abs(after - default) / abs(before - default)


def check_personas(
    ratings: Mapping[str, Sequence[float]], default: float | None, human: Mapping[str, float]
) -> list[tuple[bool, str]]:
    """For each two groups, or one group and Default: whether they differ as intended, and a sentence on it.

    They do if Welch's 95% interval excludes 0, the gap is a point or more, and it runs as among people.
    """
    samples = {group: np.array(values, dtype=float) for group, values in ratings.items() if len(values)}
    if len(samples) == 1 and default is not None:
        samples["Default"] = np.array([default])
    found = []
    for (one, first), (other, second) in itertools.combinations(samples.items(), 2):
        is_fixed = other == "Default" and len(ratings.get(other, ())) == 0  # Its one rating is no sample.
        gap = estimate(list(first - second[0])) if is_fixed else difference(first, second)
        intended = human[one] - human[other] if one in human and other in human else 0
        passed = False
        if abs(gap.value) < LEAST_GAP or (not gap.sign and not np.isnan(gap.se)):
            words = "The LLM cannot tell them apart, so a debate says little about whether personas hold"
        elif np.isnan(gap.se):
            words = "That is too few personas to tell whether they differ"
        elif gap.value * intended < 0:
            words = "They differ the wrong way round, going by the human figures"
        else:
            passed, words = True, "They differ in the same direction as people" if intended else "They differ"
        opening = f"Before any debate, {one} rates {first.mean():.2f} and {other} {second.mean():.2f}"
        found.append((passed, f"{opening}, a gap of {gap}. {words}."))
    return found
