"""Spin updates a second: a million agents of degree 10 in ``theory.simulate``, against the debate's Mesa agents."""

import time

from llmabm import networks, theory
from llmabm.models.debate import Debate

AGENTS, MESA_AGENTS, DEGREE, ROUNDS, REPLICATES = 1_000_000, 5000, 10, 20, 4

if __name__ == "__main__":
    ties = networks.random_adjacency(AGENTS, DEGREE, seed=0)
    start = time.perf_counter()
    theory.simulate(ties, ROUNDS, conformity=0.15, temperature=1, replicates=REPLICATES, seed=0)
    vectorised = AGENTS * ROUNDS * REPLICATES / (time.perf_counter() - start)

    model = Debate(agents="spin", n=MESA_AGENTS, rho=DEGREE / MESA_AGENTS, conformity=0.15, rounds=ROUNDS, seed=0)
    start = time.perf_counter()
    model.run_model()
    one_by_one = MESA_AGENTS * ROUNDS / (time.perf_counter() - start)
    print(f"{vectorised:,.0f} updates a second against {one_by_one:,.0f}: {vectorised / one_by_one:,.0f}x")
