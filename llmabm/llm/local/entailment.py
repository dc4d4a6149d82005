"""A loaded entailment model: it judges whether a hypothesis follows from a premise, goes against it, or neither."""

import threading
from collections.abc import Sequence
from pathlib import Path

import torch
import transformers

from llmabm.errors import InputError
from llmabm.llm.local.hardware import checked_device
from llmabm.llm.local.loading import load, load_tokenizer
from llmabm.llm.protocol import EntailRequest, Scores

LONGEST = 512
"""Tokens in a premise and its hypothesis together. These models are trained on no more."""
_PAIRS_A_PASS = 8


class Entailment:
    def __init__(self, folder: Path, dtype: str, device: str) -> None:
        self._tokenizer = load_tokenizer(folder)
        self._model = load(transformers.AutoModelForSequenceClassification, folder, dtype, checked_device(device))
        columns = {label.lower(): column for column, label in self._model.config.id2label.items()}
        if columns.keys() != set(EntailRequest.options):
            wanted, found = ", ".join(EntailRequest.options), ", ".join(columns)
            raise InputError(f"An entailment model has the labels {wanted}, but the one in {folder} has {found}.")
        self._columns = [columns[label] for label in EntailRequest.options]
        self._lock = threading.Lock()

    def entail(self, requests: Sequence[EntailRequest]) -> list[Scores]:
        """Pairs of like length go together, since each pass is padded to its longest."""
        ordered = sorted(requests, key=lambda each: len(each.premise) + len(each.hypothesis))
        replies: dict[EntailRequest, Scores] = {}
        for start in range(0, len(ordered), _PAIRS_A_PASS):
            pairs = ordered[start : start + _PAIRS_A_PASS]
            replies.update(zip(pairs, self._judge(pairs), strict=True))
        return [replies[request] for request in requests]

    @torch.inference_mode()
    def _judge(self, pairs: Sequence[EntailRequest]) -> list[Scores]:
        texts = [[text.encode(errors="replace").decode() for text in (one.premise, one.hypothesis)] for one in pairs]
        with self._lock:
            batch = self._tokenizer(texts, padding=True, split_special_tokens=True, return_tensors="pt")
            lengths = batch["attention_mask"].sum(1).tolist()
            if max(lengths) > LONGEST:
                raise InputError(
                    f"Two texts to compare have {max(lengths)} tokens, and an entailment model reads {LONGEST}. "
                    "Shorten them, or set the checker to none, so that the LLM compares them."
                )
            logprobs = self._model(**batch.to(self._model.device)).logits.float().log_softmax(-1)[:, self._columns]
        return [
            Scores(tuple(row), prompt_tokens=length, computed_tokens=length)
            for row, length in zip(logprobs.tolist(), lengths, strict=True)
        ]
