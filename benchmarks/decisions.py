"""Distinct debate prompts, in batches of 64: ``python benchmarks/decisions.py [DTYPE...]``.

Every contestant has the same weights, dtype, tokens and cores. They take turns, and the median batch counts.
"""

import contextlib
import itertools
import random
import statistics
import sys
from collections import defaultdict

from common import MEDIUM, debate_parts, empty_cache, loaded, table, timed
from peers.processes import Peer, concordia, ollama
from peers.transformers_only import Transformers

from llmabm import LLMAgent, LLMModel
from llmabm.llm import LocalLLM
from llmabm.llm.local.hardware import has_bfloat16

BATCH, BATCHES, SAMPLE = 64, 3, 8
OURS, GENERATE = "llmabm", "`generate`, once a decision"


class Listener(LLMAgent):
    async def lean(self, parts: tuple[str, str, str]) -> float:
        persona, prompt, prefill = parts
        scores = await self.score(prompt, ["O", "I"], persona=persona, prefill=prefill, instruct=False)
        assert scores
        return scores["O"] - scores["I"]


def compare(dtype: str) -> dict[str, float]:
    """Prints the table, and returns llmabm's log-odds for each prompt."""
    plain = Transformers(MEDIUM, dtype)
    lists = random.Random(0).sample(list(itertools.product("OI", repeat=10)), BATCH * BATCHES + 1)
    parts = {plain.render(*debate_parts(heard)): debate_parts(heard) for heard in lists}
    warm_up, *texts = parts

    def ours(llm: LocalLLM) -> Peer:
        def ask(batch: list[str]) -> list[float]:
            with empty_cache():
                model = LLMModel(llm=llm, seed=0)
                return model.think_together(Listener(model).lean(parts[text]) for text in batch)

        llm.identity()  # Its files are found before the clock starts.
        return ask

    seconds, leans = defaultdict(list), defaultdict[str, dict[str, float]](dict)
    with contextlib.ExitStack() as stack:
        contestants: dict[str, tuple[Peer, int]] = {
            OURS: (ours(loaded(MEDIUM, dtype=dtype, prefix_cache_mb=0)), BATCH),
            "llmabm, keeping prefixes between batches": (ours(LocalLLM(MEDIUM, dtype=dtype)), BATCH),
            "Ollama, with its prompt cache": (stack.enter_context(ollama(MEDIUM, dtype)), BATCH),
            "A padded transformers batch": (plain.padded, 2 * SAMPLE),
            GENERATE: (lambda batch: list(map(plain.generate, batch)), SAMPLE),
            "Concordia's `sample_choice`": (stack.enter_context(concordia(MEDIUM, dtype)), SAMPLE),
        }
        for peer, _ in contestants.values():
            peer([warm_up])
        for start, (name, (peer, size)) in itertools.product(range(0, len(texts), BATCH), contestants.items()):
            took, found = timed(peer, batch := texts[start : start + size])
            seconds[name].append(took / size)
            leans[name] |= dict(zip(batch, found, strict=True))

    rows = []
    for name, (_, size) in contestants.items():
        each, gap = seconds[name], max(abs(lean - leans[OURS][text]) for text, lean in leans[name].items())
        spread = f"{1000 * statistics.median(each):.0f} ({1000 * min(each):.0f} to {1000 * max(each):.0f})"
        ratio = statistics.median(each) / statistics.median(seconds[OURS])
        rows.append([f"{name} (sampled)" if size < BATCH else name, spread, f"{ratio:.1f}", f"{gap:.4f}"])
    header = ["", "ms a decision", "Times llmabm's", "Largest gap in log-odds"]
    table(f"Distinct prompts, {MEDIUM}, {dtype}", header, rows)
    return leans[OURS]


if __name__ == "__main__":
    results = {dtype: compare(dtype) for dtype in sys.argv[1:] or ["float32", *["bfloat16"] * has_bfloat16()]}
    if len(results) == 2:
        errors = [abs(lean - results["bfloat16"][text]) for text, lean in results["float32"].items()]
        print(f"\nbfloat16 moves llmabm's log-odds by {statistics.fmean(errors):.3f}, and at most {max(errors):.3f}.")
