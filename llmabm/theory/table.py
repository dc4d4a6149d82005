"""An LLM's whole behaviour in a debate, as a table of its log-odds for each list of peers' choices."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from llmabm.errors import InputError
from llmabm.theory.response import chance_up

_RESAMPLES = 30


def peer_lists(peers: int, most: int, seed: int = 0) -> list[tuple[int, ...]]:
    """The lists of peers' spins on which to score an LLM, for a ``ResponseTable``.

    Args:
        peers: How many spins are in each list.
        most: The most orders for each number of +1s. Where there are more, this many are drawn at random.
        seed: For that draw.

    Returns:
        Distinct tuples of +1 and -1, by rising number of +1s.

    >>> peer_lists(2, most=10)
    [(-1, -1), (1, -1), (-1, 1), (1, 1)]
    """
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
    """An LLM's behaviour in a debate, for the ``table`` of ``exact_chain``, ``lock_in_chance`` and ``simulate``.

    Attributes:
        log_odds: For each (peers, how many of them hold +1), the log-odds of +1 at temperature 1, one for each order
            that was scored. (0, 0) is the answer alone.
    """

    log_odds: dict[tuple[int, int], NDArray[np.float64]]

    @classmethod
    def from_lists(cls, lists: Iterable[Sequence[int]], log_odds: Iterable[float]) -> Self:
        """Make a table from the lists that an LLM was scored on.

        Args:
            lists: Peers' spins, as ``peer_lists`` gives them. Include the empty list, which is the answer alone.
            log_odds: For each list, the log-odds of +1 at temperature 1.

        Returns:
            The table.
        """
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
        """The LLM's chance of +1 for each number of peers at +1.

        Args:
            peers: How many it hears.
            temperature: 0 or more. Orders are averaged after it is applied.
            conformity: Multiplies how far the peers move the log-odds from the answer alone. 1 is the LLM as scored.
            bias: Added to the log-odds of +1 at temperature 1.
            top_p: Above 0 and at most 1. A side that holds this much alone is certain.

        Returns:
            ``peers`` + 1 chances, from no peer at +1 to all of them.

        Raises:
            InputError: The table lacks this many peers or the answer alone, or an argument is out of range.
        """
        if (0, 0) not in self.log_odds or any((peers, ups) not in self.log_odds for ups in range(peers + 1)):
            raise InputError(f"This table does not cover {peers} peers and the answer alone.")
        alone, groups = self.log_odds[0, 0][0], [self.log_odds[peers, ups] for ups in range(peers + 1)]
        each = chance_up(alone + conformity * (np.concatenate(groups) - alone) + bias, temperature, top_p)
        sizes = np.array([len(group) for group in groups])
        return np.asarray(np.add.reduceat(each, np.cumsum(sizes) - sizes) / sizes)

    def spin_twin(self, conformity: float = 1.0) -> tuple[float, float]:
        """The spin agent that best imitates this LLM.

        Args:
            conformity: Multiplies how far the peers move the log-odds from the answer alone. 1 is the LLM as scored.

        Returns:
            Lambda and gamma of the line through the mean log-odds, with each count of peers weighing the same.
        """
        alone = float(self.log_odds[0, 0][0])
        points = np.array([(2 * ups - peers, each.mean()) for (peers, ups), each in self.log_odds.items() if peers])
        slope, intercept = np.polyfit(2 * points[:, 0], points[:, 1], 1).tolist() if len(points) else (0.0, alone)
        return conformity * slope, alone + conformity * (intercept - alone)

    def sampling_error(self, measure: Callable[[Self], float]) -> float:
        """The standard error that comes of scoring only some orders.

        Args:
            measure: Computes a number from a table. It is given bootstrap copies of this one.

        Returns:
            The error of that number, which is 0 where every order was scored.
        """
        if self.exact:
            return 0.0
        rng, found = np.random.default_rng(0), []
        sampled = {key: values for key, values in self.log_odds.items() if len(values) != math.comb(*key)}
        for _ in range(_RESAMPLES):  # The bootstrap errs wide, since orders were drawn without replacement.
            again = {key: rng.choice(values, len(values)) for key, values in sampled.items()}
            found.append(measure(type(self)(self.log_odds | again)))
        return float(np.std(found, ddof=1))
