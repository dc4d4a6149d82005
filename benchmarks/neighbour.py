"""How much one busy process slows the engine. Run it on two cores: with more, it takes less of their share."""

import contextlib
import statistics
import subprocess
import sys
from collections.abc import Iterator

from common import GRANITE, MEDIUM, loaded, table, timed

from llmabm.llm import LocalLLM, Message, TextRequest

ROUNDS, SPEAKERS = 3, 4
_STORY = "The ferry was late again, and the market had closed before anyone could buy bread or fish. " * 2


@contextlib.contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def seconds(llm: LocalLLM, turn: int) -> float:
    """To read new prompts, and write a few tokens after each."""
    prompts = [(Message("user", f"{10 + turn}{speaker}. {_STORY}Go on."),) for speaker in range(SPEAKERS)]
    return timed(llm.generate, [TextRequest(prompt, 0, 0, max_tokens=12) for prompt in prompts])[0]


if __name__ == "__main__":
    rows = []
    for name, dtype in (MEDIUM, "float32"), (GRANITE, "int8"), (GRANITE, "int4"):
        llm, alone, ratios = loaded(name, dtype=dtype), [], []
        for turn in range(ROUNDS):
            alone.append(seconds(llm, 2 * turn))
            with busy_process():
                ratios.append(seconds(llm, 2 * turn + 1) / alone[-1])
        slowing = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        rows.append([name, dtype, f"{statistics.median(alone):.1f}", slowing])
    table("Beside one busy process", ["", "", "Seconds alone", "Times as long"], rows)
