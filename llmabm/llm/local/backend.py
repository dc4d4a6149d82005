"""``hf:NAME_OR_FOLDER``: a causal language model or a sentence encoder, run in this process."""

import functools
import gc
import importlib.util
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from llmabm.errors import InputError
from llmabm.llm.local.files import ModelFiles, locate
from llmabm.llm.protocol import Backend, Embedding, EmbedRequest, Request, ScoreRequest, Scores, Text, TextRequest
from llmabm.parameters import Settings, label

if TYPE_CHECKING:
    from llmabm.llm.local.encoder import Encoder
    from llmabm.llm.local.engine import Engine

ENGINE_VERSION = 1  # Raise it when a change gives another reply to the same request.
SMALL_MODEL_BYTES = 2 * 1024**3
DEFAULT_EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
PACKAGES = ("torch", "transformers", "llguidance")
_LOADING = threading.Lock()  # Threads that need one model must not each load it.


class LocalOptions(Settings):
    _noun: ClassVar[str] = "LLM option"

    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    revision: str | None = None
    mode: Literal["auto", "sampled"] = "auto"
    prune: float = Field(default=0, ge=0, le=0.1)
    prefix_cache_mb: float | None = Field(default=None, ge=0)
    batch_size: int = Field(default=64, ge=1)


class LocalLLM(Backend):
    """A hub model, folder or LoRA adapter, on transformers. It is loaded at the first call that no store can answer.

    >>> str(LocalLLM("HuggingFaceTB/SmolLM2-360M-Instruct", dtype="bfloat16"))
    'hf:HuggingFaceTB/SmolLM2-360M-Instruct (dtype=bfloat16)'
    """

    fixed = True

    def __init__(self, model: str, /, **options: Any) -> None:
        self.model, self.options = model, LocalOptions.checked(options)
        self.name = f"hf:{model}{label(self.options, 'dtype', 'revision', 'mode', 'prune')}"
        self.scores = self.options.mode == "auto"
        self.batch_size = self.options.batch_size

    def __getstate__(self) -> dict[str, Any]:
        """Another machine finds the files, and picks the dtype, for itself."""
        return {name: value for name, value in vars(self).items() if name not in ("_files", "_dtype")}

    def identity(self) -> dict[str, Any]:
        model = {"engine": f"local/{ENGINE_VERSION}", "revision": self._files.revision, "dtype": self._dtype}
        model |= {"prune": str(self.options.prune)} if self.options.prune else {}
        return model | ({"adapter": self._files.adapter_revision} if self._files.adapter else {})

    def score(self, requests: Sequence[ScoreRequest]) -> list[Scores]:
        return self._engine().score(requests, self.options.prune)

    def generate(self, requests: Sequence[TextRequest]) -> list[Text]:
        return self._engine().generate(requests)

    def embed(self, requests: Sequence[EmbedRequest]) -> list[Embedding]:
        if self._files.is_causal or self._files.adapter:
            raise InputError(f"{self} has no embeddings. Name a sentence encoder, such as {DEFAULT_EMBEDDER}.")
        with _LOADING:
            encoder = _load_encoder(self._files, self._dtype, self.options.device)
        return encoder.embed(requests)

    def token_bound(self, request: Request) -> tuple[int, int]:
        if isinstance(request, EmbedRequest):
            return super().token_bound(request)
        prompt = self._engine().chat.encode(request.messages, request.prefill)
        return len(prompt), request.max_tokens if isinstance(request, TextRequest) else 0

    def price(self, prompt_tokens: int, completion_tokens: int) -> float:
        return 0.0

    @functools.cached_property
    def _files(self) -> ModelFiles:
        embedder = f"Memories need embeddings. Name a server's model as the embedder, or else {self.name} needs"
        require(embedder if self.name == DEFAULT_EMBEDDER else "Local models need", PACKAGES, "local")
        files = locate(self.model, self.options.revision)
        if files.adapter:
            require("An adapter needs", ["peft"], "train")
        return files

    @functools.cached_property
    def _dtype(self) -> str:
        if self.options.dtype != "auto":
            return self.options.dtype
        if self._files.weight_bytes <= SMALL_MODEL_BYTES:
            return "float32"
        from llmabm.llm.local.hardware import should_widen

        return "float32" if should_widen(self.options.device, self._files.weight_bytes) else self._files.saved_dtype

    def _engine(self) -> "Engine":
        if not self._files.is_causal:
            raise InputError(f"{self.model} is a {self._files.architecture}, but agents need a causal language model.")
        with _LOADING:
            return _load(self._files, self._dtype, self.options.device, self.options.prefix_cache_mb)


def require(who: str, packages: Sequence[str], extra: str) -> None:
    if missing := [package for package in packages if importlib.util.find_spec(package) is None]:
        raise InputError(f'{who} {", ".join(missing)}. In llmabm\'s folder, run: pip install ".[{extra}]"')


def unload() -> None:
    """Give back the memory of every loaded model. Each is loaded again when it is next asked."""
    _load.cache_clear()
    _load_encoder.cache_clear()
    gc.collect()


@functools.lru_cache(maxsize=3)
def _load(files: ModelFiles, dtype: str, device: str, prefix_cache_mb: float | None) -> "Engine":
    """Loaded weights outlive a back end, because ``mesa.batch_run`` builds a new one for every run."""
    from llmabm.llm.local.engine import Engine
    from llmabm.llm.local.hardware import cache_bytes

    room = cache_bytes(device, files.weight_bytes) if prefix_cache_mb is None else int(prefix_cache_mb * 1024**2)
    return Engine(files.folder, dtype, device, room, files.adapter)


@functools.lru_cache(maxsize=2)
def _load_encoder(files: ModelFiles, dtype: str, device: str) -> "Encoder":
    from llmabm.llm.local.encoder import Encoder

    return Encoder(files.folder, dtype, device)
