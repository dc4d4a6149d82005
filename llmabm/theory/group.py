"""What a group of given size and shape comes to: exactly where all hear each other, and otherwise by simulation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from llmabm.theory.chain import exact_chain, lock_in_chance, locked_in
from llmabm.theory.montecarlo import simulate

_SPINS_SIMULATED = 40_000


@dataclass(frozen=True)
class Group:
    """A group that debates two options. Its members may be spins, or an LLM's ``ResponseTable``.

    Attributes:
        n: How many agents.
        rounds: How many rounds follow round 0: at least 1.
        start: How many hold +1 at round 0. With None, each answers alone.
        top_p: Above 0 and at most 1.
        graph: Who hears whom. With None, everyone hears everyone, and outcomes are exact.
        spread: On a ``graph``, what multiplies the temperature: one number, or one a node.
    """

    n: int
    rounds: int
    start: int | None = None
    top_p: float = 1.0
    graph: Any = None
    spread: Any = 1.0

    @property
    def replicates(self) -> int:
        """How many runs are simulated, on a ``graph``."""
        return max(10, _SPINS_SIMULATED // self.n)

    def outcome(self, temperature: float, **agent: Any) -> dict[str, float]:
        """How the debate ends.

        Args:
            temperature: 0 or more.
            **agent: ``conformity``, and perhaps ``bias`` and ``table``, as for ``exact_chain``.

        Returns:
            The means ``m`` and ``abs_m``, the chance ``lock_in``, and ``simulation_se``, the error of ``abs_m``.
        """
        shared: dict[str, Any] = {"start": self.start, "top_p": self.top_p, **agent}
        if self.graph is None:
            m = np.linspace(-1, 1, self.n + 1)
            final = exact_chain(self.n, self.rounds, temperature=temperature, **shared)[-1]
            lock_in = lock_in_chance(self.n, self.rounds, temperature=temperature, **shared)
            return {"m": final @ m, "abs_m": final @ abs(m), "lock_in": lock_in, "simulation_se": 0.0}
        each = temperature * np.asarray(self.spread)
        counts = simulate(self.graph, self.rounds, temperature=each, replicates=self.replicates, seed=0, **shared)
        before, m = (2 * counts[-2:] - self.n) / self.n
        outcome = {"m": m.mean(), "abs_m": abs(m).mean(), "lock_in": locked_in(before, m).mean()}
        return outcome | {"simulation_se": abs(m).std() / np.sqrt(self.replicates)}
