"""Ticking several options, where the questionnaire limits how many, or has one that must stand alone.

Each option has its own odds of a tick. The ticks are independent, given that together they keep to the limits.
"""

import random
from collections.abc import Collection, Mapping

import numpy as np

_SUREST = 1e-5


class Ticks:
    def __init__(self, chances: Mapping[str, float], alone: Collection[str], least: int, most: int) -> None:
        odds = {key: max(chance, _SUREST) / max(1 - chance, _SUREST) for key, chance in chances.items()}
        self._alone = {key: each for key, each in odds.items() if key in alone}
        self._odds = {key: each for key, each in odds.items() if key not in alone}
        self._least, self._most = min(least, len(self._odds)), most
        self._together = _weight(self._odds.values(), self._least, most)

    def chances(self) -> dict[str, float]:
        weights = dict(self._alone)
        for key, odds in self._odds.items():
            others = [each for other, each in self._odds.items() if other != key]
            weights[key] = odds * _weight(others, self._least - 1, self._most - 1)
        return {key: weight / (self._together + sum(self._alone.values())) for key, weight in weights.items()}

    def draw(self, stream: random.Random) -> list[str]:
        if (alone := stream.choices([None, *self._alone], [self._together, *self._alone.values()])[0]) is not None:
            return [alone]
        ticked, odds = list[str](), list(self._odds.values())
        for place, key in enumerate(self._odds):
            least, most = self._least - len(ticked), self._most - len(ticked)
            with_it, without = (_weight(odds[place + 1 :], least - more, most - more) for more in (1, 0))
            if stream.random() * (odds[place] * with_it + without) < odds[place] * with_it:
                ticked.append(key)
        return ticked


def _weight(odds: Collection[float], least: int, most: int) -> float:
    """The product of the odds in a set, summed over all sets of these sizes: a polynomial's coefficients give that."""
    by_size = np.atleast_1d(np.poly([-each for each in odds]))
    return float(by_size[max(least, 0) : max(most + 1, 0)].sum())
