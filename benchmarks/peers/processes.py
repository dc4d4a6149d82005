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
from huggingface_hub import snapshot_download

TOOLS = Path(__file__).parents[2] / ".tools"
Peer = Callable[[list[str]], list[float]]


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
def llama_cpp(name: str, dtype: str, slots: int) -> Iterator[Peer]:
    """The prompts go in sorted order, which is the best for its prompt cache. Each slot gets a run of them."""
    port = _free_port()
    flags = f"--offline --host 127.0.0.1 --port {port} --threads {torch.get_num_threads()} --parallel {slots}"
    flags += f" --ctx-size {256 * slots} --kv-unified"

    def lean(text: str, slot: int) -> float:
        body = {"prompt": text, "n_predict": 1, "n_probs": 20, "cache_prompt": True, "id_slot": slot}
        (first,) = _fetch(port, "completion", body)["completion_probabilities"]
        top = {each["token"]: each["logprob"] for each in first["top_logprobs"]}
        return float(top[" O"] - top[" I"])

    def ask(texts: list[str]) -> list[float]:
        ordered, size = sorted(texts), -(-len(texts) // slots)
        with ThreadPoolExecutor(slots) as pool:
            runs = pool.map(lambda slot: [lean(text, slot) for text in ordered[slot * size :][:size]], range(slots))
            leans = dict(zip(ordered, (each for run in runs for each in run), strict=True))
        return [leans[text] for text in texts]

    with _serving([TOOLS / "llama.cpp/bin/llama-server", "--model", _gguf(name, dtype), *flags.split()], port):
        yield ask


def _gguf(name: str, dtype: str) -> Path:
    """The same weights in llama.cpp's format, converted once."""
    target = TOOLS / f"{name.replace('/', '--')}-{dtype}.gguf"
    if not target.exists():
        with tempfile.TemporaryDirectory() as folder:
            port, ollama = _free_port(), TOOLS / "ollama/bin/ollama"
            env = {"HOME": folder, "OLLAMA_MODELS": folder, "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
            files = snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.safetensors"], ignore_patterns="*/*")
            shutil.copytree(files, Path(folder, "weights"))
            Path(folder, "Modelfile").write_text("FROM ./weights\n")
            with _serving([ollama, "serve"], port, env):
                subprocess.run([ollama, "create", "it"], cwd=folder, env=env, check=True, capture_output=True)
            blob = max(Path(folder, "blobs").iterdir(), key=lambda path: path.stat().st_size)
            kind, draft = {"float32": "F32", "bfloat16": "BF16"}[dtype], Path(folder, "draft.gguf")
            subprocess.run([TOOLS / "llama.cpp/bin/llama-quantize", blob, draft, kind], check=True, capture_output=True)
            shutil.move(draft, target)
    return target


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
