"""From a server's likeliest first tokens to the probability of each option."""

import math
from collections.abc import Sequence

_IMPOSSIBLE = -9000.0  # OpenAI writes -9999 where it has no value.


def option_logprobs(top: Sequence[tuple[str, float]], options: Sequence[str]) -> tuple[float, ...]:
    """Each option's log-probability, or nothing unless the first tokens account for every option.

    An option is credited with the tokens that spell it whole, in any case and with any space around it.
    Failing those, it gets the tokens of two or more characters that begin it and no other option. So "1"
    and "10" are scored only where "10" is one token, and "agree" never against "agree strongly".
    """
    fold = str.casefold if len({option.casefold() for option in options}) == len(options) else str
    names = [fold(option) for option in options]
    tokens = [(fold(token.strip()), logprob) for token, logprob in top if _IMPOSSIBLE < logprob <= 1e-3]
    scores = []
    for name in names:
        others = [other for other in names if other != name]
        found = [logprob for token, logprob in tokens if token == name] or [
            logprob
            for token, logprob in tokens
            if len(token) > 1 and name.startswith(token) and not any(other.startswith(token) for other in others)
        ]
        if not found:
            return ()
        best = max(found)
        scores.append(best + math.log(sum(math.exp(logprob - best) for logprob in found)))
    return tuple(scores)
