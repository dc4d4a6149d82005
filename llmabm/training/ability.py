"""Perplexity on text that was not trained on, without the adapter and with it."""

from collections.abc import Sequence

import numpy as np
import torch

from llmabm.intervals import jackknife
from llmabm.llm.local.chat import Continuation
from llmabm.training.learner import Learner


@torch.no_grad()
def compare(learner: Learner, units: Sequence[Sequence[Continuation]]) -> dict[str, float | None] | None:
    """``ratio`` is after over before. Its 95% interval is by the jackknife over ``units``, such as passages."""
    if not units:
        return None

    def mean_loss() -> np.ndarray:
        sums = np.array([0, *(-sum(float(learner.logprobs([text])) for text in unit) for unit in units)])
        with np.errstate(invalid="ignore"):
            return np.asarray((sums.sum() - sums) / (counts.sum() - counts))

    counts = np.array([0, *(sum(len(text.tokens) - text.start for text in unit) for unit in units)])
    with learner.model.disable_adapter():
        before = mean_loss()
    after = mean_loss()
    change = jackknife(after - before)
    logs = {"before": before[0], "after": after[0], "ratio": change.value, "low": change.low, "high": change.high}
    return {name: None if np.isnan(value) else float(np.exp(value)) for name, value in logs.items()}
