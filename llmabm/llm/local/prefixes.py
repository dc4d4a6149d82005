"""How many runs can take turns on one prefix cache.

The cache forgets what was used longest ago. So if the runs' prompts do not all fit, each is forgotten just before it is
needed again, and an agent's whole history is read at every step.
"""

from collections.abc import Iterable, Sequence

from llmabm.llm.protocol import Request, prompt_text

_PIECE = 32
_BYTES_A_TOKEN = 3.5
_SHARE_OF_CACHE = 0.75  # The rest is for the ends of prompts, and for the template's own tokens.


def runs_that_fit(requests_of_runs: Sequence[Iterable[Request]], cache_tokens: float) -> int:
    """At least one. A beginning that several prompts share counts once, and tokens are estimated from bytes."""
    beginnings: set[int] = set()
    for count, requests in enumerate(requests_of_runs):
        for request in requests:
            text, so_far = prompt_text(request).encode(errors="replace"), 0
            for start in range(0, len(text), _PIECE):
                beginnings.add(so_far := hash((so_far, text[start : start + _PIECE])))
            if len(beginnings) * _PIECE / _BYTES_A_TOKEN > _SHARE_OF_CACHE * cache_tokens:
                return max(1, count)
    return len(requests_of_runs)
