"""Loading a tokenizer and weights with transformers, running no code from the model's folder."""

from pathlib import Path
from typing import Any

import transformers

from llmabm.errors import InputError


def load(loader: Any, folder: Path, dtype: str, device: str) -> tuple[Any, Any]:
    """The tokenizer, and the model as the class ``loader`` builds it."""
    logging = transformers.utils.logging
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False, model_max_length=int(1e30)
        )
        model, report = loader.from_pretrained(folder, dtype=dtype, trust_remote_code=False, output_loading_info=True)
        model = model.to(device).eval()
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"Cannot load the model in {folder}: {type(error).__name__}: {reason}") from None
    finally:
        if had_bars:
            logging.enable_progress_bar()
    if missing := [name for name in report["missing_keys"] if not name.startswith("pooler.")]:  # No one reads that.
        raise InputError(f"The model in {folder} lacks weights, such as {min(missing)}.")
    if not tokenizer.encode("a", add_special_tokens=False):
        raise InputError(f"The model in {folder} has no tokenizer files.")
    return tokenizer, model
