"""An agent's own stream of random numbers.

A ``random.Random`` takes 2.5 KB, which is most of a simple agent. So until its own code wants one, an agent keeps only
the stream's next few numbers. The draws are the same either way.
"""

import functools
import random
from array import array
from typing import Any

_KEPT_AHEAD = 24
_MOST_WITHOUT_A_GENERATOR = 10 * _KEPT_AHEAD  # Each new lot means starting the stream again.
_BITS_A_NUMBER = 64


class OwnStream:
    model: Any
    unique_id: int
    _draws_ahead: "array[float] | None"
    """How many numbers it has taken from the stream, and then those that are unused, from the last."""

    @functools.cached_property
    def random(self) -> random.Random:
        """Its own stream of random numbers, so its draws do not depend on what others do."""
        taken, *unused = self._draws_ahead or [0]
        return _stream_after(self, int(taken) - len(unused))


def uniform(agent: Any) -> float:
    """What ``agent.random.random()`` would give."""
    is_ahead = "random" not in agent.__dict__ and (len(agent._draws_ahead or ()) > 1 or _take_more(agent))
    number: float = agent._draws_ahead.pop() if is_ahead else agent.random.random()
    return number


def _take_more(agent: OwnStream) -> bool:
    taken = int(agent._draws_ahead[0]) if agent._draws_ahead else 0
    if taken >= _MOST_WITHOUT_A_GENERATOR or type(agent).random is not OwnStream.random:
        return False
    numbers = map(random.Random.random, [_stream_after(agent, taken)] * _KEPT_AHEAD)
    agent._draws_ahead = array("d", [taken + _KEPT_AHEAD, *reversed(list(numbers))])
    return True


def _stream_after(agent: OwnStream, numbers: int) -> random.Random:
    stream = random.Random(f"{agent.model.seed}/{agent.unique_id}")
    stream.getrandbits(_BITS_A_NUMBER * numbers)
    return stream
