"""Whether a set of examples sounds like the group that it is meant to teach."""

from collections.abc import Sequence

from llmabm.intervals import estimate

CHANCE = 0.5


def verdict(recognised: Sequence[float]) -> tuple[bool, str]:
    """From the share of right guesses for each example: whether the whole interval is above chance, and a sentence."""
    share = estimate(list(recognised))
    passed = share.side_of(CHANCE) > 0
    words = (
        f"With no persona, the LLM took {len(recognised)} of the answers for their own group's "
        f"{share.within(0, 1)} of the time, against {CHANCE} by chance."
    )
    doubt = " They may not sound like that group, or this LLM cannot tell. Read some before you train on them."
    return passed, words if passed else words + doubt
