"""What the benchmarks share: the models, the debate's prompts, a cold start, and a printed table."""

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from llmabm import LLMWarning
from llmabm.llm import LocalLLM, Message, ScoreRequest
from llmabm.llm.local.backend import share_cores, unload
from llmabm.models.debate import Debate

T = TypeVar("T")
SMALL, MEDIUM, LARGE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B"))
GRANITE, SMOL3 = "ibm-granite/granite-3.3-2b-instruct", "HuggingFaceTB/SmolLM3-3B"
PROMPTS = Debate.load_prompts()

share_cores()
warnings.simplefilter("ignore", LLMWarning)
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"


def debate_parts(heard: Sequence[str]) -> tuple[str, str, str]:
    """The persona, prompt and prefill of a debater who hears these choices."""
    question = PROMPTS("question")
    prompt = PROMPTS("with_peers", question=question, choices=", ".join(heard)) if heard else question
    return PROMPTS("persona"), prompt, PROMPTS("prefill")


def loaded(name: str, **options: Any) -> LocalLLM:
    """A model whose weights are in memory, and which has seen no prompt of any study."""
    unload()
    llm = LocalLLM(name, **options)
    llm.score([ScoreRequest((Message("system", "Hello."), Message("user", "Is ice cold?")), ("Yes", "No"))])
    return llm


@contextlib.contextmanager
def empty_cache() -> Iterator[Path]:
    """Yields a folder to run in."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LLMABM_CACHE"] = str(Path(folder, "cache"))
        try:
            yield Path(folder, "run")
        finally:
            del os.environ["LLMABM_CACHE"]


@contextlib.contextmanager
def mock_server(latency: float) -> Iterator[str]:
    """Yields the spec of the tests' mock, in a process of its own."""
    command = [sys.executable, str(Path(__file__).parents[1] / "tests" / "support" / "mock_server.py"), str(latency)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        yield f"openai:mock@{server.stdout.readline().strip()}"


def timed(work: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[float, T]:
    start = time.perf_counter()
    result = work(*args, **kwargs)
    return time.perf_counter() - start, result


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
