"""The path that every architecture can take: one sequence at a time, with nothing shared."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from llmabm.llm.local.chat import Tokens
from llmabm.llm.local.writing import Writer


class PlainPath:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.computed_tokens = 0
        self._can_trim = "logits_to_keep" in inspect.signature(model.forward).parameters

    def logits(self, wanted: Sequence[tuple[Tokens, int]]) -> Iterator[tuple[int, torch.Tensor]]:
        """For each (tokens, count): its index, and the logits after each of its last ``count`` tokens."""
        for index, (tokens, count) in enumerate(wanted):
            trim = {"logits_to_keep": count} if self._can_trim else {}
            ids = torch.tensor([tokens], device=self._model.device)
            self.computed_tokens += len(tokens)
            yield index, self._model(input_ids=ids, use_cache=False, **trim).logits[0, -count:].float()

    def write(self, writers: Sequence[Writer], most_at_once: int) -> Iterator[list[Writer]]:
        """Yields each writer as it finishes."""
        for writer in writers:
            self._write(writer)
            yield [writer]

    def _write(self, writer: Writer) -> None:
        """transformers keeps the architecture's own state between tokens, and the writer picks them."""

        def force(ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            forced = torch.full_like(logits, -torch.inf)
            forced[0, 0 if writer.finish else writer.pick(logits[0].float().cpu())] = 0
            return forced

        def done(ids: torch.Tensor, logits: torch.Tensor, **_: object) -> torch.Tensor:
            return torch.tensor([writer.finish is not None], device=ids.device)

        ids = torch.tensor([writer.prompt], device=self._model.device)
        whole = self._model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            generation_config=GenerationConfig(max_new_tokens=writer.limit, do_sample=False),
            logits_processor=[force],
            stopping_criteria=[done],
        )
        self.computed_tokens += whole.shape[1] - 1
