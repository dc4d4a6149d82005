"""The peers that run as programs of their own, from ``.tools/``."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from llmabm.llm import ScoreRequest, TextRequest
from llmabm.llm.local.files import locate

TOOLS = Path(__file__).parents[2] / ".tools"
Peer = Callable[[list[str]], list[float]]
Rendered = tuple[str, ScoreRequest | TextRequest]
_TYPES = {"float32": "F32", "bfloat16": "F16"}
_SLOTS = 4


@contextlib.contextmanager
def concordia(name: str, dtype: str) -> Iterator[Peer]:
    command = [TOOLS / "peers/bin/python", Path(__file__).with_name("concordia_choice.py"), name, dtype]
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(texts: list[str]) -> list[float]:
            assert process.stdin
            assert process.stdout
            print(json.dumps(texts), file=process.stdin, flush=True)
            return list(json.loads(process.stdout.readline()))

        yield ask


@contextlib.contextmanager
def ollama(name: str, dtype: str) -> Iterator[Peer]:
    """It runs llama.cpp's code with kernels for this processor, where conda-forge's own build has SSE3 alone."""
    options = {"num_predict": 1, "num_ctx": 512, "num_thread": torch.get_num_threads(), "temperature": 0}
    fields = {"model": "it", "raw": True, "stream": False, "logprobs": True, "top_logprobs": 20, "keep_alive": -1}
    with _ollama_with(_gguf(name, _TYPES[dtype])) as (port, _):
        body = fields | {"options": options}
        yield _in_sorted_order(lambda text: _fetch(port, "api/generate", body | {"prompt": text})["logprobs"][0])


@contextlib.contextmanager
def ollama_writer(name: str, kind: str) -> Iterator[Callable[[list[Rendered]], int]]:
    """Answers a batch, and returns the tokens written. It has four slots, each with a prompt cache of its own.

    Texts are written side by side. Decisions go one after another, in the order that is best for the cache.
    """
    fields = {"model": "it", "raw": True, "stream": False, "keep_alive": -1}
    options = {"num_ctx": 1024, "num_thread": torch.get_num_threads(), "repeat_penalty": 1}

    def ask(rendered: Rendered) -> int:
        prompt, request = rendered
        if isinstance(request, ScoreRequest):
            scoring = {"logprobs": True, "top_logprobs": 20, "options": options | {"num_predict": 1, "temperature": 0}}
            _fetch(port, "api/generate", fields | scoring | {"prompt": prompt})
            return 0
        sampling = {"temperature": request.temperature, "top_p": request.top_p, "seed": request.seed % 2**31}
        own = options | sampling | {"num_predict": request.max_tokens, "stop": request.stop}
        return int(_fetch(port, "api/generate", fields | {"prompt": prompt, "options": own})["eval_count"])

    def answer(batch: list[Rendered]) -> int:
        with ThreadPoolExecutor(1 if isinstance(batch[0][1], ScoreRequest) else _SLOTS) as pool:
            return sum(pool.map(ask, sorted(batch, key=lambda each: each[0])))

    with _ollama_with(_gguf(name, kind), {"OLLAMA_NUM_PARALLEL": str(_SLOTS)}) as (port, _):
        yield answer


def _in_sorted_order(first_token: Callable[[str], Any]) -> Peer:
    """That order is the best for a prompt cache."""

    def ask(texts: list[str]) -> list[float]:
        tops = {text: first_token(text)["top_logprobs"] for text in sorted(texts)}
        scores = ({each["token"]: each["logprob"] for each in tops[text]} for text in texts)
        return [each[" O"] - each[" I"] for each in scores]

    return ask


def _gguf(name: str, kind: str) -> Path:
    """The same weights in llama.cpp's format, converted once."""
    target = TOOLS / f"{name.replace('/', '--')}-{kind}.gguf"
    if not target.exists():
        with _ollama_with(locate(name, None).folder) as (_, home):
            blob, draft = max((home / "blobs").iterdir(), key=lambda path: path.stat().st_size), home / "draft.gguf"
            subprocess.run([TOOLS / "llama.cpp/bin/llama-quantize", blob, draft, kind], check=True, capture_output=True)
            shutil.move(draft, target)
    return target


@contextlib.contextmanager
def _ollama_with(weights: Path, settings: dict[str, str] | None = None) -> Iterator[tuple[int, Path]]:
    """The port and home of a server whose one model is named "it"."""
    with tempfile.TemporaryDirectory() as home:
        port, program = _free_port(), TOOLS / "ollama/bin/ollama"
        env = {"HOME": home, "OLLAMA_MODELS": home, "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        source = shutil.copytree(weights, Path(home, "weights")) if weights.is_dir() else weights
        Path(home, "Modelfile").write_text(f"FROM {source}\n")
        with _serving([program, "serve"], port, env | (settings or {})):
            subprocess.run([program, "create", "it"], cwd=home, env=env, check=True, capture_output=True)
            yield port, Path(home)


@contextlib.contextmanager
def _serving(command: Sequence[str | Path], port: int, env: dict[str, str] | None = None) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | (env or {}), stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError):
                    _fetch(port, "v1/models")
                    break
                time.sleep(0.2)
            else:
                raise SystemExit(f"{command[0]} did not start.")
            yield
        finally:
            process.terminate()


def _fetch(port: int, path: str, body: dict[str, Any] | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}", data, timeout=300) as reply:
        return json.load(reply)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
