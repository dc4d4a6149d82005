"""Reading the town's and the survey's own prompts, against this machine's rate for one large matrix product.

Only the layers' matrix products count as work: two operations a weight for each token computed.
"""

import dataclasses
from typing import Any

import torch
import transformers
from common import LARGE, loaded, table, timed
from workloads import recorded_batches, town_batches

from llmabm.llm import LocalLLM, ScoreRequest
from llmabm.llm.local.hardware import has_bfloat16

TOKENS, PROMPTS, SIZE = 1200, 16, 2048


def read(llm: LocalLLM, batch: list[Any]) -> int:
    """Tokens computed. A text is stopped at its first token, so that reading is all that is timed."""
    if isinstance(batch[0], ScoreRequest):
        return sum(reply.computed_tokens for reply in llm.score(batch))
    return sum(reply.computed_tokens for reply in llm.generate([dataclasses.replace(r, max_tokens=1) for r in batch]))


def matrix_rate(dtype: torch.dtype) -> float:
    """The best of several tries, with torch's own product and with weights laid out for oneDNN."""
    rows, weights = torch.randn(SIZE, SIZE).to(dtype), torch.randn(SIZE, SIZE).to(dtype)
    ways = [lambda: rows @ weights.T]
    if torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        packed = torch.ops.mkldnn._reorder_linear_weight(weights, None)
        ways.append(lambda: torch.ops.mkldnn._linear_pointwise(rows, packed, None, "none", [], ""))
    return 2 * SIZE**3 / min(timed(way)[0] for way in ways * 10)


def layer_weights(name: str) -> int:
    with torch.device("meta"):
        model = transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(name))
    return sum(module.weight.numel() for module in model.modules() if isinstance(module, torch.nn.Linear))


if __name__ == "__main__":
    rows = []
    for study, asked in {"town": town_batches(), "survey": recorded_batches("survey")}.items():
        llm = loaded(LARGE, dtype=(dtype := "bfloat16" if has_bfloat16() else "float32"))
        peak, seconds, tokens, used = matrix_rate(getattr(torch, dtype)), 0.0, 0, 0
        for batch in (whole[:PROMPTS] for whole in asked[len(asked) // 2 :]):
            if tokens >= TOKENS:
                break
            took, computed = timed(read, llm, batch)
            seconds, tokens, used = seconds + took, tokens + computed, used + len(batch)
        rate = 2 * layer_weights(LARGE) * tokens / seconds
        figures = f"{tokens / seconds:.0f}", f"{rate / 1e9:.0f}", f"{peak / 1e9:.0f}", f"{rate / peak:.0%}"
        rows.append([f"{study} ({used} prompts from the middle of its run)", dtype, *figures])
    table(f"Prefill, {LARGE}", ["", "dtype", "Tokens a second", "GFLOPS", "Matrix product", "Share"], rows)
