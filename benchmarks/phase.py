"""A phase diagram from nothing: 11 agents, 8 rounds, 16 temperatures x 9 biases x 20 runs."""

import functools
import itertools
import statistics

import networkx as nx
from common import SMALL, debate_parts, empty_cache, loaded, table, timed
from peers.plain_mesa import Lean, PlainDebate
from peers.transformers_only import Transformers

from llmabm.batch import run, sweep

AGENTS, ROUNDS, RUNS = 11, 8, 20
GRID = {"temperature": [step / 10 for step in range(1, 17)], "bias": [step / 4 for step in range(-4, 5)]}
CELLS = list(itertools.product(GRID["temperature"], GRID["bias"], range(RUNS)))


def debate(lean: Lean, temperature: float, bias: float, seed: int) -> float:
    """The final |m|."""
    model = PlainDebate(nx.complete_graph(AGENTS), lean, temperature, bias, seed)
    for _ in range(ROUNDS + 1):
        model.step()
    return abs(2 * model.agents.get("choice").count("O") / AGENTS - 1)


if __name__ == "__main__":
    plain = Transformers(SMALL, "float32")

    def lean(heard: tuple[str, ...]) -> float:
        return plain.generate(plain.render(*debate_parts(heard)))

    lean(())
    one_debate, _ = timed(debate, lean, 1.0, 0.0, 0)
    remembered = functools.cache(lean)
    with_dict, finals = timed(lambda: [debate(remembered, *cell) for cell in CELLS])
    with empty_cache() as out:
        swept, folder = timed(sweep, "debate", out, llm=loaded(SMALL), vary=GRID, runs=RUNS, n=AGENTS, rounds=ROUNDS)
        mean, calls = folder.results["abs_m"].mean(), folder.manifest["usage"]["calls"]
    with empty_cache() as out:
        exact, folder = timed(run, "phase", out, llm=loaded(SMALL), n=AGENTS, rounds=ROUNDS)
        lists = folder.manifest["usage"]["calls"]

    uncached, decisions = one_debate * len(CELLS), len(CELLS) * AGENTS * (ROUNDS + 1)
    found = [
        ("Plain Mesa and `generate` (extrapolated from one debate)", uncached, decisions, ""),
        ("The same with a dictionary", with_dict, remembered.cache_info().misses, f"{statistics.fmean(finals):.3f}"),
        ("`llmabm sweep debate`, with its folder and report", swept, calls, f"{mean:.3f}"),
        ("`llmabm run phase`, which is exact and needs no runs", exact, lists, ""),
    ]
    rows = [
        [name, f"{took:,.0f}", f"{asked:,}", f"{uncached / took:,.0f}", f"{with_dict / took:.2g}", consensus]
        for name, took, asked, consensus in found
    ]
    header = ["", "Seconds", "LLM calls", "Times plain", "Times the dictionary", "Mean consensus"]
    table(f"Phase diagram, {SMALL}, float32", header, rows)
