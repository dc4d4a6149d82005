"""Finding a model's files, on the hub or in a folder, and pinning what they hold."""

import dataclasses
import functools
import hashlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmabm.errors import BackendError, InputError
from llmabm.files import write_whole
from llmabm.llm.store import cache_folder

ADAPTER_CONFIG, ADAPTER_WEIGHTS, TRAINING_RECORD = "adapter_config.json", "adapter_model.safetensors", "training.json"
CLASSIFIER = "ForSequenceClassification"
"""How the name of an entailment model's architecture ends."""
_SETTINGS = ["*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken", "1_Pooling/config.json"]
_NEEDED_SETTINGS = [
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"),
    *("generation_config.json", "modules.json", "sentence_bert_config.json", "1_Pooling/config.json"),
]
"""Without one of these that its makers supply, a model may load and give other replies."""
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]
_BEYOND_LORA = ["use_dora", "modules_to_save", "trainable_token_indices", "target_parameters"]


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    """``revision`` is the hub's commit, or a hash of a folder's weights, tokenizer and chat template.

    With an ``adapter``, the rest describes the model that it goes on.
    """

    name: str = dataclasses.field(compare=False)
    folder: Path
    revision: str
    weight_bytes: int
    saved_dtype: str
    architecture: str
    is_causal: bool
    model_type: str = ""
    """Of the part that reads text, where the model reads images too."""
    unquantisable: str = ""
    """Why it cannot run in int8 or int4, if its files show that."""
    adapter: Path | None = None
    adapter_revision: str | None = None

    @property
    def tokenizer_folder(self) -> Path:
        """An adapter may bring its own."""
        return self.adapter if self.adapter and (self.adapter / "tokenizer_config.json").exists() else self.folder


def locate(name: str, revision: str | None, *, is_base: bool = False) -> ModelFiles:
    folder = Path(name).expanduser()
    on_disk = folder.is_dir()
    if not on_disk:
        if folder.is_absolute() or name.startswith((".", "~")):
            raise InputError(f"Unknown LLM: there is no folder {name}.")
        folder = _download(name, revision)
    if (folder / ADAPTER_CONFIG).exists():
        if is_base:
            raise InputError(f"{name} is an adapter too.")
        return _with_adapter(name, folder)
    if (folder / TRAINING_RECORD).exists() and not (folder / "config.json").exists():
        raise InputError(f"The adapter in {name} has not finished training. The same `llmabm finetune` resumes it.")
    try:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        raise InputError(f"{name} is not a transformers model: it has no readable config.json.") from None
    architectures = config.get("architectures") or ["ForCausalLM"]
    causal = architectures[0].endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"))
    if config.get("is_encoder_decoder") and not architectures[0].endswith(CLASSIFIER):
        raise InputError(f"{name} is a {architectures[0]}, but agents need a causal language model.")
    weights = next((found for pattern in _WEIGHTS if (found := sorted(folder.glob(pattern)))), None)
    if not weights:
        raise InputError(f"{name} has no weights in a file named {' or '.join(_WEIGHTS)}.")
    settings = sorted(path for pattern in _SETTINGS for path in folder.glob(pattern))
    text_config = config.get("text_config") or config
    dtypes = (each.get(key) for each in (config, text_config) for key in ("dtype", "torch_dtype"))
    return ModelFiles(
        name,
        folder,
        _digest([*settings, *weights]) if on_disk else folder.name,
        sum(path.stat().st_size for path in weights),
        next(filter(None, dtypes), "float32"),
        architectures[0],
        causal,
        text_config.get("model_type", ""),
        _why_unquantisable(config, causal),
    )


def needs_download(name: str) -> bool:
    """Whether ``locate`` would have to fetch a model that is not on this machine."""
    from huggingface_hub import constants

    folder = Path(name).expanduser()
    is_a_path = folder.is_dir() or folder.is_absolute() or name.startswith((".", "~"))
    return not is_a_path and not any(
        Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}").glob("snapshots/*")
    )


def _why_unquantisable(config: dict[str, Any], causal: bool) -> str:
    if not causal:
        return "it is not a causal language model"
    if any((config.get("text_config") or config).get(key) for key in ("num_experts", "num_local_experts")):
        return "it is a mixture of experts"
    return "its weights are quantised already" if config.get("quantization_config") else ""


def _with_adapter(name: str, folder: Path) -> ModelFiles:
    try:
        config = json.loads((folder / ADAPTER_CONFIG).read_text(encoding="utf-8"))
        base, revision, kind = config["base_model_name_or_path"], config.get("revision"), config["peft_type"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"The adapter {name} has no readable {ADAPTER_CONFIG}.") from None
    if kind != "LORA" or not isinstance(base, str) or not (folder / ADAPTER_WEIGHTS).exists():
        raise InputError(f"{name} is not a LoRA adapter that names its base model, with weights in {ADAPTER_WEIGHTS}.")
    try:
        files = locate(base, revision, is_base=True)
    except InputError as error:
        raise InputError(f"The adapter {name} needs the LLM named in its {ADAPTER_CONFIG}. {error}") from None
    own = {path for pattern in [*_SETTINGS, ADAPTER_WEIGHTS] for path in folder.glob(pattern)}
    digest = _digest(sorted(own - {folder / TRAINING_RECORD}))
    if extras := [key for key in _BEYOND_LORA if config.get(key)]:
        files = dataclasses.replace(files, unquantisable=f"its adapter has {extras[0]}")
    return dataclasses.replace(files, name=name, adapter=folder, adapter_revision=digest)


def _download(name: str, revision: str | None) -> Path:
    """The hub snapshot of a model. The first one fetched is kept, so later runs need no network."""
    from huggingface_hub import errors

    memo = _memo(["hub", name, revision])
    if memo.exists():
        folder = Path(memo.read_text(encoding="utf-8"))
        if (folder / "config.json").exists() or (folder / ADAPTER_CONFIG).exists():
            return folder
    is_new = needs_download(name)
    try:
        commit = _commit(name, revision)
        if is_new:
            logging.getLogger(__name__).info("Downloading %s. This happens once.", name)
        for weights in [*_WEIGHTS, ADAPTER_WEIGHTS]:
            folder = _snapshot(name, commit, weights)
            if any(folder.glob(weights)):
                break
    except errors.GatedRepoError:
        raise InputError(
            f"{name} is gated. Accept its terms on the Hugging Face hub and run `hf auth login`."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name} has no revision {revision!r}.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(f"Unknown LLM {name!r}: it is neither a folder nor a name on the Hugging Face hub.") from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{name} is not a transformers model: it has no config.json.") from None
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError):
        if not needs_download(name):
            problem = f"This machine lacks some files of {name}, and the hub did not supply them."
            raise InputError(f"{problem} Run this once with a connection.") from None
        raise InputError(
            f"Unknown LLM {name!r}: it is not a folder, and the hub did not supply it. "
            "Check the name, your access to it and your connection."
        ) from None
    except Exception as error:
        raise BackendError(f"The download of {name} failed: {type(error).__name__}: {error}") from None
    _remember(memo, str(folder))
    return folder


def _snapshot(name: str, commit: str, weights: str) -> Path:
    from huggingface_hub import errors, snapshot_download

    nested = "[!1]*/*"  # Of the subfolders, only an encoder's 1_Pooling is read.
    download = functools.partial(snapshot_download, name, revision=commit, ignore_patterns=nested)
    try:
        return Path(download(allow_patterns=[*_SETTINGS, weights]))
    except errors.LocalEntryNotFoundError:  # Offline, and transformers has fetched only what it reads.
        return Path(download(allow_patterns=[*_NEEDED_SETTINGS, weights]))


def _commit(name: str, revision: str | None) -> str:
    """The commit that serves the model's config, as transformers finds it. A mirror's listing can name another."""
    from huggingface_hub import errors, hf_hub_download

    try:
        config = hf_hub_download(name, "config.json", revision=revision)
    except errors.EntryNotFoundError:
        config = hf_hub_download(name, ADAPTER_CONFIG, revision=revision)
    return Path(config).parent.name


def _digest(paths: list[Path]) -> str:
    """SHA-256 of the files' names and bytes, read again only when one of them changes."""
    stats = [(path, path.stat()) for path in paths]

    def digest() -> str:
        total = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                total.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
        return f"sha256:{total.hexdigest()}"

    state = [[str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for path, stat in stats]
    return remembered(state, digest)


def remembered(subject: object, find: Callable[[], str]) -> str:
    """What ``find`` gives, kept in the cache folder for as long as ``subject`` stays the same."""
    memo = _memo(subject)
    if not memo.exists():
        _remember(memo, find())
    return memo.read_bytes().decode()


def _memo(subject: object) -> Path:
    return cache_folder() / "models" / hashlib.sha256(json.dumps(subject).encode()).hexdigest()


def _remember(memo: Path, text: str) -> None:
    memo.parent.mkdir(parents=True, exist_ok=True)
    write_whole(memo, text.encode())
