"""Spin updates a second: a million agents of degree 10 in ``theory.simulate``, against plain Mesa agents."""

import numpy as np
from common import peak_megabytes, table, timed
from peers.plain_mesa import PlainDebate, spin_rule

from llmabm import networks, theory

AGENTS, DEGREE, ROUNDS, MESA_ROUNDS = 1_000_000, 10, 50, 2

if __name__ == "__main__":
    ties = networks.random_adjacency(AGENTS, DEGREE, seed=0)
    seconds, _ = timed(theory.simulate, ties, ROUNDS, conformity=0.15, temperature=1, replicates=1, seed=0)
    ours = AGENTS * ROUNDS / seconds
    peak = peak_megabytes()

    model = PlainDebate(dict(enumerate(np.split(ties.indices, ties.indptr[1:-1]))), spin_rule, shuffled=False)
    model.step()
    plain = AGENTS * MESA_ROUNDS / sum(timed(model.step)[0] for _ in range(MESA_ROUNDS))
    rows = [
        [f"Plain Mesa, {MESA_ROUNDS} rounds", f"{plain / 1e6:.2f}", "", ""],
        [f"llmabm, {ROUNDS} rounds and its setup", f"{ours / 1e6:.0f}", f"{ours / plain:.0f}", f"{peak:.0f}"],
    ]
    table(f"{AGENTS:,} spins of degree {DEGREE}", ["", "Million updates a second", "Ratio", "Peak MB"], rows)
