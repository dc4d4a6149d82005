"""A loaded sentence encoder, such as all-MiniLM-L6-v2: it turns texts into unit vectors."""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from llmabm.errors import InputError
from llmabm.llm.local.hardware import checked_device
from llmabm.llm.local.loading import load, load_tokenizer
from llmabm.llm.protocol import Embedding, EmbedRequest

_POOLINGS = {"pooling_mode_mean_tokens", "pooling_mode_cls_token"}
_DIGITS = 6


class Encoder:
    """It pools as the folder's sentence-transformers settings say, and by the mean where there are none."""

    def __init__(self, folder: Path, dtype: str, device: str) -> None:
        self._tokenizer = load_tokenizer(folder)
        self._model = load(transformers.AutoModel, folder, dtype, checked_device(device))
        pooling = _settings(folder / "1_Pooling" / "config.json", {})
        modes = {name for name, used in pooling.items() if name.startswith("pooling_mode_") and used}
        layers = {module["type"].rpartition(".")[2] for module in _settings(folder / "modules.json", [])}
        if other := (modes - _POOLINGS) | (layers - {"Transformer", "Pooling", "Normalize"}):
            raise InputError(f"The encoder in {folder} needs {min(other)}, which only a server can run for llmabm.")
        self._first_token = modes == {"pooling_mode_cls_token"}
        self._longest = _settings(folder / "sentence_bert_config.json", {}).get("max_seq_length") or 512
        self._lock = threading.Lock()

    @torch.inference_mode()
    def embed(self, requests: Sequence[EmbedRequest]) -> list[Embedding]:
        texts = [request.text.encode(errors="replace").decode() for request in requests]
        with self._lock:
            batch = self._tokenizer(
                texts,
                padding=True,
                truncation=True,
                max_length=self._longest,
                split_special_tokens=True,
                return_tensors="pt",
            ).to(self._model.device)
            states = self._model(**batch).last_hidden_state.float()
        mask = batch["attention_mask"]
        pooled = states[:, 0] if self._first_token else (states * mask[..., None]).sum(1)
        cut = (f"Some texts were embedded by their first {self._longest} tokens alone.",)
        return [
            Embedding(
                tuple(round(value, _DIGITS) for value in vector),
                prompt_tokens=length,
                computed_tokens=length,
                notes=cut if length == self._longest else (),
            )
            for vector, length in zip(torch.nn.functional.normalize(pooled).tolist(), mask.sum(1).tolist(), strict=True)
        ]


def _settings(path: Path, default: Any) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else default
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
