"""The three verdicts, and the one rule that turns an estimate into one."""

import enum
from collections.abc import Iterable
from typing import Literal

from llmabm.intervals import Estimate

FEWEST_UNITS = 5
Expectation = Literal["lower", "higher", "same"]


class Verdict(enum.StrEnum):
    """What the data say of a claim: that it holds, that it fails, or that they cannot tell."""

    HOLDS = "holds"
    FAILS = "fails"
    CANNOT_TELL = "cannot tell"


def verdict_of(found: Estimate, expect: Expectation, matters: float, than: float = 0) -> Verdict:
    """Whether an estimate is as expected.

    "higher" fails if the interval rules out a rise as large as ``matters``. Otherwise it holds if the interval rules
    out no change. "lower" is its mirror image. "same" holds if the whole interval is within ``matters``, and fails if
    none of it is.

    Args:
        found: The estimate. If it rests on fewer than five units, the verdict is "cannot tell".
        expect: "lower", "higher" or "same".
        matters: The smallest difference that would matter, as a positive number.
        than: What the estimate is compared with.

    Returns:
        The verdict.

    >>> print(verdict_of(Estimate(0.5, 0.1, 0.3, 0.7), "higher", 0.1))
    holds
    >>> [str(verdict_of(Estimate(0.0, 0.1, -0.2, 0.2), "higher", matters)) for matters in (0.1, 0.3)]
    ['cannot tell', 'fails']
    """
    if found.n is not None and found.n < FEWEST_UNITS:
        return Verdict.CANNOT_TELL
    if expect == "same":
        to_least, to_most = found.side_of(than - matters), found.side_of(than + matters)
        holds, fails = to_least > 0 > to_most, to_least < 0 or to_most > 0
    else:
        way = 1 if expect == "higher" else -1
        holds, fails = found.side_of(than) == way, found.side_of(than + way * matters) == -way
    return Verdict.FAILS if fails else Verdict.HOLDS if holds else Verdict.CANNOT_TELL


def verdict_of_all(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on several claims together.

    Args:
        verdicts: Those of the parts. With none, it cannot tell.

    Returns:
        It fails if any part does, and holds only if all do.
    """
    found = set(verdicts)
    return Verdict.FAILS if Verdict.FAILS in found else Verdict.HOLDS if found == {"holds"} else Verdict.CANNOT_TELL
