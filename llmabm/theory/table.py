"""An LLM's whole behaviour in a debate, as a table of its log-odds for each list of peers' choices."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from llmabm.errors import InputError
from llmabm.theory.response import chance_up


def peer_lists(peers: int, most: int, seed: int = 0) -> list[tuple[int, ...]]:
    """For each number of +1s, every order of ``peers`` spins; or ``most`` of them at random, where there are more."""
    stream, lists = random.Random(seed), []
    for ups in range(peers + 1):
        if math.comb(peers, ups) <= most:
            places = dict.fromkeys(itertools.combinations(range(peers), ups))
        else:
            places = {}
            while len(places) < most:
                places[tuple(sorted(stream.sample(range(peers), ups)))] = None
        lists += [tuple(1 if place in chosen else -1 for place in range(peers)) for chosen in map(set, places)]
    return lists


@dataclass(frozen=True)
class ResponseTable:
    """``log_odds[peers, ups]`` holds the log-odds of +1, at temperature 1, for the orders that were scored."""

    log_odds: dict[tuple[int, int], NDArray[np.float64]]

    @classmethod
    def from_lists(cls, lists: Iterable[Sequence[int]], log_odds: Iterable[float]) -> Self:
        """The empty list is the answer alone."""
        groups = defaultdict(list)
        for spins, value in zip(lists, log_odds, strict=True):
            groups[len(spins), list(spins).count(1)].append(value)
        return cls({key: np.array(values) for key, values in groups.items()})

    @property
    def exact(self) -> bool:
        """Whether every order was scored."""
        return all(len(values) == math.comb(*key) for key, values in self.log_odds.items())

    def chances(
        self, peers: int, temperature: float, *, conformity: float = 1.0, bias: float = 0.0, top_p: float = 1.0
    ) -> NDArray[np.float64]:
        """The chance of +1 for each number of peers at +1. Orders are averaged after the temperature is applied."""
        if (0, 0) not in self.log_odds or any((peers, ups) not in self.log_odds for ups in range(peers + 1)):
            raise InputError(f"This table does not cover {peers} peers and the answer alone.")
        alone, groups = self.log_odds[0, 0][0], [self.log_odds[peers, ups] for ups in range(peers + 1)]
        each = chance_up(alone + conformity * (np.concatenate(groups) - alone) + bias, temperature, top_p)
        sizes = np.array([len(group) for group in groups])
        return np.asarray(np.add.reduceat(each, np.cumsum(sizes) - sizes) / sizes)

    def resampled(self, rng: np.random.Generator) -> Self:
        """A bootstrap copy, for error bars. It errs wide, since orders were drawn without replacement."""
        return type(self)(
            {
                key: values if len(values) == math.comb(*key) else rng.choice(values, len(values))
                for key, values in self.log_odds.items()
            }
        )
