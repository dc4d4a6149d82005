"""Loading a tokenizer and weights with transformers, running no code from the model's folder."""

import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from llmabm.errors import InputError


def load(loader: Any, folder: Path, dtype: str, device: str, **options: Any) -> tuple[Any, Any]:
    """The tokenizer, and the model as the class ``loader`` builds it."""
    logging = transformers.utils.logging
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        tokenizer = _tokenizer(folder)
        model, report = loader.from_pretrained(
            folder, dtype=dtype, trust_remote_code=False, output_loading_info=True, **options
        )
        model = (model if "device_map" in options else model.to(device)).eval()
    except Exception as error:
        raise InputError(f"Cannot load the model in {folder}: {_reason(error)}") from None
    finally:
        if had_bars:
            logging.enable_progress_bar()
    if missing := [name for name in report["missing_keys"] if not name.startswith("pooler.")]:  # No one reads that.
        raise InputError(f"The model in {folder} lacks weights, such as {min(missing)}.")
    if not tokenizer.encode("a", add_special_tokens=False):
        raise InputError(f"The model in {folder} has no tokenizer files.")
    return tokenizer, model


def adapt(tokenizer: Any, model: Any, folder: Path) -> tuple[Any, Any]:
    """The model with a LoRA adapter on it, and the adapter's own tokenizer if it has one."""
    import peft

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*missing adapter keys")  # peft would go on with random weights.
            adapted = peft.PeftModel.from_pretrained(model, folder).eval()
        if (folder / "tokenizer_config.json").exists():
            tokenizer = _tokenizer(folder)
    except Exception as error:
        raise InputError(f"Cannot load the adapter in {folder}: {_reason(error)}") from None
    # Merging saves time, but 16-bit weights would round most of the adapter away.
    return tokenizer, adapted.merge_and_unload() if model.dtype == torch.float32 else adapted.get_base_model()


def _tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False, model_max_length=int(1e30))


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
