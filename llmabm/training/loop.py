"""The training loop. It keeps a checkpoint, and a resumed run takes the very steps that an unbroken one would."""

import io
import math
import pickle
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from llmabm.errors import BackendError, InputError
from llmabm.files import write_whole
from llmabm.training.learner import Learner

SECONDS_BETWEEN_CHECKPOINTS = 30
WARM_UP = 0.05


def train(
    learner: Learner, examples: Sequence[Any], checkpoint: Path, progress: Callable[[int, int, float], None] | None
) -> list[float]:
    """Each step's loss, measured before that step's update. The examples are as the learner encodes them."""
    recipe, weights = learner.recipe, learner.weights
    stream = random.Random(recipe.seed)
    orders = [stream.sample(examples, len(examples)) for _ in range(recipe.epochs)]
    batches = [order[at : at + recipe.batch] for order in orders for at in range(0, len(order), recipe.batch)]
    optimizer = torch.optim.AdamW(weights.values(), recipe.learning_rate, weight_decay=0)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, int(WARM_UP * len(batches)), len(batches))
    losses: list[float] = []
    if checkpoint.exists():
        try:
            state = torch.load(checkpoint, map_location="cpu", weights_only=True)
            learner.model.load_state_dict({name: state["weights"][name] for name in weights}, strict=False)
            optimizer.load_state_dict(state["optimizer"])
            schedule.load_state_dict(state["schedule"])
            losses = state["losses"]
        except (RuntimeError, ValueError, KeyError, EOFError, OSError, pickle.UnpicklingError):
            raise InputError(f"Cannot read {checkpoint}. Remove it to train from the start.") from None

    saved = time.monotonic()
    for batch in batches[len(losses) :]:
        loss = learner.loss(batch)
        loss.backward()
        if not math.isfinite(loss.item()):
            raise BackendError("The loss is not finite. Lower learning_rate, or set the LLM option dtype=float32.")
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS or len(losses) == len(batches):
            state = {"weights": weights, "optimizer": optimizer.state_dict(), "schedule": schedule.state_dict()}
            torch.save(state | {"losses": losses}, content := io.BytesIO())
            write_whole(checkpoint, content.getvalue())
            saved = time.monotonic()
        if progress:
            progress(len(losses), len(batches), losses[-1])
    return losses
