"""A phase diagram from nothing: 11 agents, 8 rounds, 16 temperatures x 9 biases x 20 runs."""

import itertools
from typing import Any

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


def swept(runs_at_once: int | None) -> tuple[float, float, int, bytes]:
    """Seconds in all and in the LLM, the calls, and the table of results."""
    llm, in_the_llm = loaded(SMALL), []

    def score(requests: Any, score: Any = llm.score) -> Any:
        seconds, replies = timed(score, requests)
        in_the_llm.append(seconds)
        return replies

    vars(llm)["score"] = score
    with empty_cache() as out:
        sizes: dict[str, Any] = {"runs": RUNS, "n": AGENTS, "rounds": ROUNDS, "runs_at_once": runs_at_once}
        seconds, folder = timed(sweep, "debate", out, llm=llm, vary=GRID, **sizes)
        return seconds, sum(in_the_llm), folder.manifest["usage"]["calls"], (out / "results.csv").read_bytes()


if __name__ == "__main__":
    plain = Transformers(SMALL, "float32")

    def lean(heard: tuple[str, ...]) -> float:
        return plain.generate(plain.render(*debate_parts(heard)))

    lean(())
    one_debate, _ = timed(debate, lean, 1.0, 0.0, 0)
    singly, scoring_singly, _, results_singly = swept(runs_at_once=1)
    together, scoring, calls, results = swept(runs_at_once=None)
    with empty_cache() as out:
        exact, folder = timed(run, "phase", out, llm=loaded(SMALL), n=AGENTS, rounds=ROUNDS)
        lists = folder.manifest["usage"]["calls"]

    uncached, decisions = one_debate * len(CELLS), len(CELLS) * AGENTS * (ROUNDS + 1)
    found = [
        ("Plain Mesa and `generate` (extrapolated from one debate)", uncached, uncached, decisions),
        ("`llmabm sweep debate`, one run at a time", singly, scoring_singly, calls),
        ("`llmabm sweep debate`, side by side", together, scoring, calls),
    ]
    rows = [
        [name, f"{took:,.0f}", f"{llm:,.0f}", f"{asked:,}", f"{uncached / took:,.0f}"]
        for name, took, llm, asked in found
    ]
    rows.append(
        [
            "`llmabm run phase`, which is exact and needs no runs",
            f"{exact:.0f}",
            "",
            f"{lists:,}",
            f"{uncached / exact:,.0f}",
        ]
    )
    table(f"Phase diagram, {SMALL}, float32", ["", "Seconds", "Of those, in the LLM", "LLM calls", "Times plain"], rows)
    print(f"\nThe two sweeps' results.csv are {'the same' if results == results_singly else 'not the same'}.")
