"""Each option's log-probability, exactly or with the endings of unlikely options estimated.

On a scale from 0 to 100, every number costs a token of its own only to learn whether the answer ends there.
"""

import math
from collections.abc import Callable, Sequence

from llmabm.llm.local.chat import Continuation

Logprobs = Callable[[set[Continuation]], dict[Continuation, float]]


def score_options(
    questions: Sequence[Sequence[Continuation]], logprobs: Logprobs, prune: float
) -> list[tuple[float, ...]]:
    """An option that begins no other, and whose chance is below ``prune``, is taken to end as the likelier ones do."""
    leaves = [_leaves(options) if prune else {} for options in questions]
    values = logprobs({own.get(each, each) for own, group in zip(leaves, questions, strict=True) for each in group})
    likely = []
    for own in leaves:
        starts = {option: values[unended] for option, unended in own.items()}
        least = min(math.log(prune), max(starts.values())) if starts else 0
        likely.append({_ending(option): start for option, start in starts.items() if start >= least})
    ends = logprobs({ending for own in likely for ending in own}) if any(likely) else {}

    scores = []
    for options, own, starts in zip(questions, leaves, likely, strict=True):
        top = max(starts.values(), default=0)
        weights = {ending: math.exp(start - top) for ending, start in starts.items()}
        usual = sum(weight * ends[ending] for ending, weight in weights.items()) / (sum(weights.values()) or 1)
        endings = {option: ends[_ending(option)] if _ending(option) in starts else usual for option in own}
        scores.append(tuple(values[own.get(option, option)] + endings.get(option, 0) for option in options))
    return scores


def _leaves(options: Sequence[Continuation]) -> dict[Continuation, Continuation]:
    """The options whose ending needs a token that no other option does, each without that ending."""
    passed = {option.tokens[:end] for option in options for end in range(option.start, len(option.tokens))}
    return {each: each._replace(endings=()) for each in options if each.endings and each.tokens not in passed}


def _ending(option: Continuation) -> Continuation:
    return option._replace(start=len(option.tokens))
