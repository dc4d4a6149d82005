"""From a response table, or a spin agent, to what a group would do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from llmabm import theory
from llmabm.theory import ResponseTable

_SPINS_SIMULATED = 40_000
_RESAMPLES = 30


@dataclass(frozen=True)
class Group:
    """With no ``graph``, everyone hears everyone and outcomes are exact. ``spread`` scales each node's temperature."""

    n: int
    rounds: int
    start: int | None = None
    top_p: float = 1.0
    graph: Any = None
    spread: Any = 1.0

    @property
    def replicates(self) -> int:
        return max(10, _SPINS_SIMULATED // self.n)

    def outcome(self, temperature: float, **agent: Any) -> dict[str, float]:
        """``agent`` holds ``conformity``, and perhaps ``bias`` and ``table``."""
        shared: dict[str, Any] = {"start": self.start, "top_p": self.top_p, **agent}
        if self.graph is None:
            m = np.linspace(-1, 1, self.n + 1)
            final = theory.exact_chain(self.n, self.rounds, temperature=temperature, **shared)[-1]
            lock_in = theory.lock_in_chance(self.n, self.rounds, temperature=temperature, **shared)
            return {"m": final @ m, "abs_m": final @ abs(m), "lock_in": lock_in, "simulation_se": 0.0}
        replicates = self.replicates
        temperatures = temperature * np.asarray(self.spread)
        counts = theory.simulate(
            self.graph, self.rounds, temperature=temperatures, replicates=replicates, seed=0, **shared
        )
        before, m = (2 * counts[-2:] - self.n) / self.n
        outcome = {"m": m.mean(), "abs_m": abs(m).mean(), "lock_in": theory.locked_in(before, m).mean()}
        return outcome | {"simulation_se": abs(m).std() / np.sqrt(replicates)}


def sampling_error(table: ResponseTable, measure: Callable[[ResponseTable], float]) -> float:
    """The standard error that comes of scoring only some orders."""
    rng = np.random.default_rng(0)
    return 0.0 if table.exact else float(np.std([measure(table.resampled(rng)) for _ in range(_RESAMPLES)], ddof=1))


def spin_line(table: ResponseTable) -> tuple[float, float]:
    """Lambda and gamma of the line through the mean log-odds, with each count of peers weighing the same."""
    sums, means = np.transpose(
        [(2 * ups - peers, values.mean()) for (peers, ups), values in table.log_odds.items() if peers]
    )
    slope, intercept = np.polyfit(2 * sums, means, 1)
    return float(slope), float(intercept)


def spin_twin(table: ResponseTable, conformity: float) -> tuple[float, float]:
    """Lambda and gamma of an LLM whose peers are given the weight ``conformity``, with no added bias."""
    alone = float(table.log_odds[0, 0][0])
    slope, intercept = spin_line(table) if len(table.log_odds) > 1 else (0.0, alone)
    return conformity * slope, alone + conformity * (intercept - alone)
