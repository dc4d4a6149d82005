"""``hf:NAME_OR_FOLDER``: a causal language model, a sentence encoder or an entailment model, run in this process."""

import contextlib
import copy
import functools
import gc
import importlib.util
import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, get_args

from pydantic import Field

from llmabm.errors import InputError, LLMABMError, unusable
from llmabm.llm.local import memory, precision
from llmabm.llm.local.files import CLASSIFIER, ModelFiles, locate, remembered
from llmabm.llm.local.prefixes import runs_that_fit
from llmabm.llm.protocol import (
    Backend,
    Embedding,
    EmbedRequest,
    EntailRequest,
    Keep,
    Prompted,
    Reply,
    Request,
    ScoreRequest,
    Scores,
    Text,
    TextRequest,
)
from llmabm.llm.store import cache_folder
from llmabm.parameters import Settings, label

if TYPE_CHECKING:
    from llmabm.llm.local.encoder import Encoder
    from llmabm.llm.local.engine import Engine
    from llmabm.llm.local.entailment import Entailment

Dtype = Literal["float32", "bfloat16", "float16", "int8", "int4"]

ENGINE_VERSION = 1  # Raise it when a change gives another reply to the same request.
ROUNDING_VERSION = 1  # Raise it when a conversion to int8 or int4 gives other weights.
DEFAULT_EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_CHECKER = "hf:MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
PACKAGES = ("torch", "transformers", "llguidance")
_WRITERS_A_SEAT = 4  # So that others are at hand to take the places of those who finish.
_LOADING = threading.Lock()  # Threads that need one model must not each load it.


class LocalOptions(Settings):
    _noun: ClassVar[str] = "LLM option"

    dtype: Literal["auto", Dtype] = "auto"
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    revision: str | None = None
    mode: Literal["auto", "sampled"] = "auto"
    prune: float = Field(default=0, ge=0, le=0.1)
    prefix_cache_mb: float | None = Field(default=None, ge=0)
    batch_size: int = Field(default=64, ge=1)


class LocalLLM(Backend):
    """An LLM from the Hugging Face hub, a folder or a LoRA adapter. It loads at the first call with no stored reply.

    Args:
        model: A name on the Hugging Face hub, or a folder.
        **options: Any of the following.

    Keyword Args:
        dtype: "auto" (by size and free memory), "float32", "bfloat16", "float16", "int8" or "int4".
        device: "auto", "cpu", "mps", "cuda" or such as "cuda:1".
        revision: A hub commit, branch or tag. By default, the first one downloaded.
        mode: "auto", or "sampled" to generate and parse each decision.
        prune: Estimate the end of the answer for options less likely than this, up to 0.1. By default, 0.
        prefix_cache_mb: Memory for prompts' attention state, kept between batches.
        batch_size: Decisions scored, or texts written, at a time. By default, 64.

    Raises:
        InputError: An option is wrong.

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
        model: dict[str, Any] = {"engine": f"local/{ENGINE_VERSION}", "revision": self._files.revision}
        model |= {"dtype": self._dtype}
        model |= {"prune": str(self.options.prune)} if self.options.prune else {}
        model |= {"rounding": ROUNDING_VERSION} if self._dtype in precision.QUANTISED else {}
        model |= {"way_to_answer": way} if self._files.is_causal and (way := _way_to_answer(self._files)) else {}
        return model | ({"adapter": self._files.adapter_revision} if self._files.adapter else {})

    def score(self, requests: Sequence[ScoreRequest]) -> list[Scores]:
        with self._memory_guard():
            return self._engine().score(requests, self.options.prune)

    def generate(self, requests: Sequence[TextRequest]) -> list[Text]:
        with self._memory_guard():
            return self._engine().generate(requests, self.batch_size)

    def embed(self, requests: Sequence[EmbedRequest]) -> list[Embedding]:
        if self._files.is_causal or self._files.adapter:
            raise InputError(f"{self} has no embeddings. Name a sentence encoder, such as {DEFAULT_EMBEDDER}.")
        with self._memory_guard():
            with _LOADING:
                encoder = _load_encoder(self._files, self._dtype, self.options.device)
            return encoder.embed(requests)

    def entail(self, requests: Sequence[EntailRequest]) -> Sequence[Scores]:
        if not self._files.architecture.endswith(CLASSIFIER) or self._files.adapter:
            return super().entail(requests)
        with self._memory_guard():
            with _LOADING:
                judge = _load_entailment(self._files, self._dtype, self.options.device)
            return judge.entail(requests)

    def token_bound(self, request: Request) -> tuple[int, int]:
        if not isinstance(request, Prompted):
            return super().token_bound(request)
        prompt = self._engine().chat.encode(request.messages, request.prefill)
        return len(prompt), request.max_tokens if isinstance(request, TextRequest) else 0

    def price(self, prompt_tokens: int, completion_tokens: int) -> float:
        return 0.0

    def _states(self, requests: Sequence[ScoreRequest], depth: float) -> list[Any]:
        """As ``Engine.states`` gives them."""
        with self._memory_guard():
            return self._engine().states(requests, depth)

    def _requests_a_call(self, kind: type) -> int:
        return self.batch_size * (_WRITERS_A_SEAT if kind is TextRequest else 1)

    def _call_once(self, requests: Sequence[Any], keep_early: Keep) -> Sequence[Reply]:
        """A subclass's own ``generate`` comes first."""
        if isinstance(requests[0], TextRequest) and getattr(self.generate, "__func__", None) is LocalLLM.generate:
            with self._memory_guard():
                return self._engine().generate(requests, self.batch_size, keep_early)
        return super()._call_once(requests, keep_early)

    def _runs_that_fit(self, requests_of_runs: Sequence[Iterable[Request]]) -> int:
        packed = self._engine().packed if self._files.is_causal else None
        if not (packed and packed.tree.max_bytes):
            return len(requests_of_runs)
        return runs_that_fit(requests_of_runs, packed.tree.max_bytes / packed.tree.token_bytes)

    def _as_recorded(self, identity: Mapping[str, Any]) -> Self:
        if self.options.dtype != "auto" or identity.get("dtype") not in get_args(Dtype):
            return self
        pinned = copy.copy(self)
        pinned._dtype = identity["dtype"]
        return pinned

    @functools.cached_property
    def _files(self) -> ModelFiles:
        unasked = {
            DEFAULT_EMBEDDER: f"Memories need embeddings. Name a server's encoder as the embedder, or {self} needs",
            DEFAULT_CHECKER: f"Claims need a checker. Set it to none, to have the LLM check them, or else {self} needs",
        }
        require(unasked.get(self.name, "Local LLMs need"), PACKAGES, "local")
        share_cores()
        files = locate(self.model, self.options.revision)
        if files.adapter:
            require("An adapter needs", ["peft"], "train")
        return files

    @functools.cached_property
    def _dtype(self) -> str:
        dtype, device = self.options.dtype, self.options.device
        if dtype in precision.QUANTISED:
            precision.check_quantisable(self._files, dtype, device)
        return precision.automatic(self._files, device) if dtype == "auto" else dtype

    def _engine(self) -> "Engine":
        try:
            if not self._files.is_causal:
                kind = self._files.architecture
                raise InputError(f"{self.model} is a {kind}, but agents need a causal language model.")
            with _LOADING, self._memory_guard():
                return _load(self._files, self._dtype, self.options.device, self.options.prefix_cache_mb)
        except LLMABMError as error:
            raise unusable(self.name, error) from error.__cause__

    def _memory_guard(self) -> contextlib.AbstractContextManager[None]:
        advice = precision.advice(self._files, self._dtype, self.options.device)
        advice += " A lower batch_size or prefix_cache_mb also helps."
        return memory.exhaustion_explained(f"{self.model} in {self._dtype}", advice)


def share_cores() -> None:
    """Let torch's idle threads sleep. It has no effect once torch is imported.

    By default they spin, and beside one busy program each step waits for a thread that has used up its turn.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def require(who: str, packages: Sequence[str], extra: str) -> None:
    if missing := [package for package in packages if importlib.util.find_spec(package) is None]:
        raise InputError(f'{who} {", ".join(missing)}. In llmabm\'s folder, run: pip install -e ".[{extra}]"')


def unload() -> None:
    """Give back the memory of every loaded model. Each is loaded again when it is next asked."""
    _load.cache_clear()
    _load_encoder.cache_clear()
    _load_entailment.cache_clear()
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()  # Or torch keeps it from other programs.


def _way_to_answer(files: ModelFiles) -> str:
    """Kept on disk, so that a run whose replies are all stored need not import transformers."""

    def find() -> str:
        from llmabm.llm.local.loading import load_tokenizer
        from llmabm.llm.local.template import Template

        return Template(load_tokenizer(files.tokenizer_folder)).way_to_answer

    return remembered(["way to answer", ENGINE_VERSION, files.revision, files.adapter_revision], find)


@functools.lru_cache(maxsize=3)
def _load(files: ModelFiles, dtype: str, device: str, prefix_cache_mb: float | None) -> "Engine":
    """Loaded weights outlive a back end, because ``mesa.batch_run`` builds a new one for every run."""
    from llmabm.llm.local.engine import Engine
    from llmabm.llm.local.hardware import checked_device, free_bytes

    converted = None
    if dtype in precision.QUANTISED:
        require(f"dtype={dtype} needs", precision.QUANTISING_PACKAGES, "quantised")
        name = f"{files.revision.removeprefix('sha256:')}-{dtype}-{ROUNDING_VERSION}"
        device, converted = "cpu", cache_folder() / "quantised" / name
    device = checked_device(device)
    if precision.needed_bytes(files, dtype) > free_bytes(device):
        unload()  # A sweep over models has no more use for the earlier ones.
    precision.check_room(files, dtype, device)
    room = precision.cache_bytes(files, dtype, device) if prefix_cache_mb is None else int(prefix_cache_mb * 1024**2)
    return Engine(files, dtype, device, room, converted)


@functools.lru_cache(maxsize=2)
def _load_encoder(files: ModelFiles, dtype: str, device: str) -> "Encoder":
    from llmabm.llm.local.encoder import Encoder

    return Encoder(files.folder, dtype, device)


@functools.lru_cache(maxsize=2)
def _load_entailment(files: ModelFiles, dtype: str, device: str) -> "Entailment":
    from llmabm.llm.local.entailment import Entailment

    return Entailment(files.folder, dtype, device)
