"""Attention on a CPU for packed passes, whose mask is mostly closed: each block of rows reads only what it sees."""

from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

ROWS_PER_BLOCK = 64
_NAME = "llmabm_blocks"


class Block(NamedTuple):
    """``mask`` is added to the scores, and is [text, 1, 1, row, column]."""

    rows: slice
    columns: slice | torch.Tensor
    mask: torch.Tensor


def use_blocks(model: Any) -> bool:
    """Whether the model now takes ``blocks=``. Without them, it attends as it did."""
    if model.device.type != "cpu" or model.config._attn_implementation != "sdpa":
        return False
    transformers.AttentionInterface.register(_NAME, _attend)
    transformers.AttentionMaskInterface.register(_NAME, sdpa_mask)
    model.config._attn_implementation = _NAME
    return True


def blocks_of(visible: np.ndarray) -> list[Block]:
    """``visible`` is [text, row, column]."""
    blocks = []
    for start in range(0, visible.shape[1], ROWS_PER_BLOCK):
        part = visible[:, (rows := slice(start, start + ROWS_PER_BLOCK))]
        seen = np.flatnonzero(part.any(axis=(0, 1)))
        mask = torch.from_numpy(np.where(part[:, None, None, :, seen], np.float32(0), np.float32(-np.inf)))
        blocks.append(Block(rows, slice(len(seen)) if seen[-1] < len(seen) else torch.from_numpy(seen), mask))
    return blocks


def _attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *args: Any, **kwargs: Any
) -> tuple[torch.Tensor, None]:
    blocks: list[Block] | None = kwargs.pop("blocks", None)
    if blocks is None:
        return sdpa_attention_forward(module, query, key, value, *args, **kwargs)
    texts, heads, length, size = query.shape
    groups, output = key.shape[1], query.new_empty(texts, length, heads, size)
    # In float32, which is more exact, and no slower at these sizes. Heads that share keys are multiplied together.
    scaling, key, value = kwargs.get("scaling") or size**-0.5, key.float(), value.float()
    for rows, columns, mask in blocks:
        queries = (query[:, :, rows].float() * scaling).reshape(texts, groups, -1, size)
        scores = queries @ _take(key, columns).mT
        scores.view(texts, groups, heads // groups, *mask.shape[3:]).add_(mask)
        output[:, rows] = (scores.softmax(-1) @ _take(value, columns)).view(texts, heads, -1, size).transpose(1, 2)
    return output, None


def _take(states: torch.Tensor, columns: slice | torch.Tensor) -> torch.Tensor:
    return states[:, :, columns] if isinstance(columns, slice) else states.index_select(2, columns)
