"""A learner whose examples are closed questions, each with the share of people who gave each option."""

from collections.abc import Sequence
from typing import Any

import torch

from llmabm.errors import InputError
from llmabm.llm.local.chat import Tokens
from llmabm.llm.protocol import ScoreRequest
from llmabm.training.learner import Learner

Shared = tuple[Tokens, list[int], list[float]]
"""A prompt, the token that gives each option, and each option's share."""


class SharesLearner(Learner):
    def encode_shares(self, request: ScoreRequest, shares: Sequence[float]) -> Shared:
        options = [each.tokens for each in self.chat.continuations(request)]
        if len({tokens[:-1] for tokens in options}) > 1 or len(options[0]) > self._context:
            raise InputError("To be trained on, a question must fit the context, and its options differ in one token.")
        return options[0][:-1], [tokens[-1] for tokens in options], list(shares)

    def loss(self, batch: Sequence[Any]) -> torch.Tensor:
        """Cross-entropy over the whole vocabulary, which also teaches the model to answer with an option."""
        device = self.model.device
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(prompt) for prompt, _, _ in batch], batch_first=True)
        logits = self.model(
            input_ids=ids.to(device), attention_mask=torch.ones_like(ids).to(device), use_cache=False
        ).logits
        losses = [
            -own[len(prompt) - 1].float().log_softmax(-1)[options] @ torch.tensor(shares, device=device).float()
            for own, (prompt, options, shares) in zip(logits, batch, strict=True)
        ]
        return torch.stack(losses).mean()
