"""What a reader believes: a valence from -2 to 2 in each domain, and a short memory of the latest."""

import bisect
from collections import Counter, deque
from typing import Literal

Response = Literal["accept", "revise", "reinforce", "dismiss"]
"""An item that contradicts nothing is accepted. The others are the three ways out of dissonance."""

STRONGEST = 2
CLEAR = 0.25
_LOOKS = ("terrible", "bad", "rather bad", "okay", "rather good", "good", "great")
_BETWEEN_LOOKS = (-1.5, -0.75, -CLEAR, CLEAR, 0.75, 1.5)


class Beliefs:
    def __init__(self, learning_rate: float, memory: int) -> None:
        self.valence: dict[str, float] = {}
        self.exposure: Counter[str] = Counter()
        self.latest: deque[str] = deque(maxlen=memory)
        """The domains last read about."""
        self._rate = learning_rate

    @property
    def attitude(self) -> float | None:
        """The mean of the valences, weighted by exposure."""
        weighted = sum(self.valence[domain] * count for domain, count in self.exposure.items())
        return weighted / self.exposure.total() if self.exposure else None

    def contradicted_by(self, domain: str, impression: float) -> bool:
        held = self.valence.get(domain, 0)
        return held * impression < 0 and min(abs(held), abs(impression)) >= CLEAR

    def update(self, domain: str, impression: float, response: Response) -> None:
        """A first item sets the valence. To reinforce is to move as far as to revise, but the other way."""
        if response == "dismiss":
            return
        held = self.valence.get(domain, impression)
        moved = held + (-1 if response == "reinforce" else 1) * self._rate * (impression - held)
        self.valence[domain] = max(-STRONGEST, min(STRONGEST, moved))
        self.exposure[domain] += 1
        if domain in self.latest:
            self.latest.remove(domain)
        self.latest.append(domain)


def look(valence: float) -> str:
    """
    >>> look(-0.3), look(0), look(2)
    ('rather bad', 'okay', 'great')
    """
    return _LOOKS[bisect.bisect(_BETWEEN_LOOKS, valence)]
