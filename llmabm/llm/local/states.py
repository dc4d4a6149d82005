"""Reading a model's hidden states through the paths that were built to give its logits."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from llmabm.errors import InputError


@contextlib.contextmanager
def states_for_logits(model: Any, depth: float) -> Iterator[None]:
    """For a ``with`` block, the model's logits are its states after that share of its layers, normalised.

    Every layer still runs, so the attention state that is kept for later prompts is as it would have been.
    """
    count = model.config.get_text_config().num_hidden_layers
    stacks = (each for each in model.get_decoder().modules() if isinstance(each, torch.nn.ModuleList))
    if (layers := next((each for each in stacks if len(each) == count), None)) is None:
        raise InputError(f"The hidden states of a {type(model).__name__} cannot be read.")
    kept: list[Any] = []
    hooks = [
        layers[max(1, round(depth * count)) - 1].register_forward_hook(lambda _, given, output: kept.append(output)),
        layers[-1].register_forward_hook(lambda _, given, output: kept.pop()),
        model.get_output_embeddings().register_forward_hook(lambda _, given, output: given[0]),
    ]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
