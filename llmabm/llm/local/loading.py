"""Loading a tokenizer and weights with transformers, running no code from the model's folder."""

import json
import warnings
from pathlib import Path
from typing import Any

import transformers
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
)

from llmabm.errors import InputError
from llmabm.llm.local.memory import is_exhaustion


def load(loader: Any, folder: Path, dtype: str, device: str, **options: Any) -> Any:
    """The model as the class ``loader`` builds it."""
    logging = transformers.utils.logging
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        model, report = loader.from_pretrained(
            folder, dtype=dtype, trust_remote_code=False, output_loading_info=True, **options
        )
        model = (model if "device_map" in options else model.to(device)).eval()
    except Exception as error:
        if is_exhaustion(error):
            raise
        raise InputError(f"Cannot load the LLM in {folder}: {_reason(error)}") from None
    finally:
        if had_bars:
            logging.enable_progress_bar()
    if missing := [name for name in report["missing_keys"] if not name.startswith("pooler.")]:  # No one reads that.
        raise InputError(f"The LLM in {folder} lacks weights, such as {min(missing)}.")
    return model


def load_causal(folder: Path, dtype: str, device: str, **options: Any) -> Any:
    """A few models that read images too, such as Mistral 3, are not listed as causal in transformers."""
    kind = json.loads((folder / "config.json").read_bytes()).get("model_type")
    wrapped = kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES and kind not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    loader = transformers.AutoModelForImageTextToText if wrapped else transformers.AutoModelForCausalLM
    return load(loader, folder, dtype, device, **options)


def adapt(model: Any, folder: Path, *, merge: bool) -> Any:
    """The model with a LoRA adapter on it."""
    import peft

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*missing adapter keys")  # peft would go on with random weights.
            adapted = peft.PeftModel.from_pretrained(model, folder, torch_device="cpu").eval()  # Not the first GPU.
    except Exception as error:
        if is_exhaustion(error):
            raise
        raise InputError(f"Cannot load the adapter in {folder}: {_reason(error)}") from None
    return adapted.merge_and_unload() if merge else adapted.get_base_model()


def load_tokenizer(folder: Path) -> Any:
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False, model_max_length=int(1e30)
        )
    except Exception as error:
        raise InputError(f"Cannot load the tokenizer in {folder}: {_reason(error)}") from None
    if not tokenizer.encode("a", add_special_tokens=False):
        raise InputError(f"The LLM in {folder} has no tokenizer files.")
    return tokenizer


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
