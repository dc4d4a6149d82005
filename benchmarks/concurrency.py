"""One round of 100 debaters against a mock server with 200 ms of latency: 32 calls at once, against one."""

import subprocess
import sys
import time
import warnings
from pathlib import Path

from llmabm import LLMWarning
from llmabm.llm import ServerLLM
from llmabm.models.debate import Debate

MOCK = Path(__file__).parents[1] / "tests" / "support" / "mock_server.py"
AGENTS, LATENCY = 100, 0.2


def seconds_a_round(url: str, concurrency: int) -> float:
    model = Debate(llm=ServerLLM("mock", url, concurrency=concurrency), n=AGENTS, start=0.5, seed=0)
    before, start = model.session.ledger.spent.calls, time.perf_counter()
    model.step()
    seconds = time.perf_counter() - start
    print(f"{concurrency:>2} at a time: {model.session.ledger.spent.calls - before} calls in {seconds:.2f} s")
    return seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore", LLMWarning)
    command = [sys.executable, str(MOCK), str(LATENCY)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        url = server.stdout.readline().strip()
        print(f"speed-up: {seconds_a_round(url, 1) / seconds_a_round(url, 32):.1f}x (25x is the most possible)")
