"""The fast path: a batch is packed into one prefix tree, so that each distinct token is computed once.

All new tokens travel in one row. Each is given its position in its own text, and a mask lets it see its
ancestors alone, so the result is that of a separate pass for each text.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import Cache, DynamicLayer

from llmabm.llm.local.attention import blocks_of, use_blocks
from llmabm.llm.local.chat import Tokens
from llmabm.llm.local.families import PACKABLE
from llmabm.llm.local.tree import Node, PrefixTree
from llmabm.llm.local.writing import Writer

TOKENS_PER_PASS = 512
PAST_TOKENS_PER_PASS = 2048
BYTES_PER_TEXT_BATCH = 2 * 1024**3
_BYTES_KEPT_AS_ROOM = 256 * 1024**2


def longest_packed(config: Any) -> float:
    """The longest text for which packing is exact: past a sliding window or a rescaled rope, it is not."""
    if config.model_type not in PACKABLE:
        return 0
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [getattr(config, "sliding_window", None)]
    if rope.get("rope_type") in ("dynamic", "longrope"):
        limits.append(rope.get("original_max_position_embeddings") or config.max_position_embeddings)
    return min(filter(None, limits), default=math.inf)


class _Layer(DynamicLayer):
    """One layer's keys and values in room set aside beforehand, so a new token copies no old one."""

    def __init__(self, room: torch.Tensor, used: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._room, self.is_initialized = room, True
        self.keys, self.values = room[:, :, :, :used]

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        self._room[0, :, :, start:end] = key_states
        self._room[1, :, :, start:end] = value_states
        keys, values = self.keys, self.values = self._room[:, :, :, :end]
        return keys, values


class PackedPath:
    def __init__(self, model: Any, cache_bytes: int, *, lean: bool = False) -> None:
        """``lean`` saves memory: prefixes are kept in float16, and fewer texts are written at once."""
        self._model = model
        self.tree = PrefixTree(cache_bytes)
        self.computed_tokens = 0
        self._in_blocks = use_blocks(model)
        cache = model(input_ids=self._row([0]), use_cache=True).cache
        layers = [layer for layer in cache.layers if layer.keys is not None]
        # In Gemma 4 the last layers keep no keys, and the rest differ in size. Each is given room for the largest.
        self._shapes = [(layer.keys.shape[1], layer.keys.shape[3]) for layer in layers]
        self._heads, self._dimension = map(max, zip(*self._shapes, strict=True))
        keys: torch.Tensor = layers[0].keys
        self._spare, self._kept_as = keys.new_empty(0), torch.float16 if lean else keys.dtype
        numbers = 2 * len(layers) * self._heads * self._dimension
        self.tree.token_bytes = numbers * self._kept_as.itemsize
        self._tokens_per_text_batch = BYTES_PER_TEXT_BATCH / (5 if lean else 1) / (numbers * keys.itemsize)

    def logits(self, wanted: Sequence[tuple[Tokens, int]]) -> Iterator[tuple[int, torch.Tensor]]:
        """For each (tokens, count): its index, and the logits after each of its last ``count`` tokens."""
        group: dict[int, tuple[list[Node], int]] = {}
        new: set[Node] = set()
        seen: set[Node] = set()
        order = sorted(range(len(wanted)), key=wanted.__getitem__)  # Texts that begin alike end up together.
        for index in order:
            tokens, count = wanted[index]
            path = self.tree.path(tokens)
            group[index] = path, count
            new.update(path[-count:], (node for node in path if node.state is None))
            seen.update(path)
            if len(new) >= TOKENS_PER_PASS or len(seen) >= len(path) + PAST_TOKENS_PER_PASS or index == order[-1]:
                rows = self._compute(list(group.values()))
                self.tree.trim()
                for member, (path, count) in group.items():
                    yield member, torch.stack([rows[node] for node in path[-count:]])
                group, new, seen = {}, set(), set()

    def write(self, writers: Sequence[Writer]) -> None:
        batch: list[Writer] = []
        for writer in sorted(writers, key=lambda writer: writer.prompt):
            width = max(len(w.prompt) for w in [*batch, writer]) + max(w.limit for w in [*batch, writer])
            if batch and (len(batch) + 1) * width > self._tokens_per_text_batch:
                self._write(batch)
                batch = []
            batch.append(writer)
        if batch:
            self._write(batch)

    def _compute(self, texts: Sequence[tuple[list[Node], int]]) -> dict[Node, torch.Tensor]:
        """Give every node of the paths its state. Returns the logits after each path's last nodes."""
        asked = {node for path, count in texts for node in path[-count:]}
        nodes = dict.fromkeys(node for path, _ in texts for node in path)  # Parents come before children.
        todo = [node for node in nodes if node.state is None or node in asked]
        rows: dict[Node, torch.Tensor] = {}
        for start in range(0, len(todo), 2 * TOKENS_PER_PASS):
            rows |= self._forward(todo[start : start + 2 * TOKENS_PER_PASS], asked)
        return rows

    def _forward(self, new: list[Node], asked: set[Node]) -> dict[Node, torch.Tensor]:
        past, visible = _lay_out(new)
        room = self._room(1, len(past) + len(new))
        self._restore(room[:, :, 0, :, : len(past)], past)
        keep = [index for index, node in enumerate(new) if node in asked]
        logits = self._model(
            input_ids=self._row([node.token for node in new]),
            position_ids=self._row([node.position for node in new]),
            cache=self._cache(room, len(past)),
            logits_to_keep=self._row(keep)[0],
            **self._seeing(visible[None]),
        ).logits[0]
        for column, node in enumerate(new, len(past)):
            node.state = room[:, :, 0, :, column].to(self._kept_as, copy=True)
        self.computed_tokens += len(new)
        return {new[index]: row for index, row in zip(keep, logits.float(), strict=True)}

    def _write(self, writers: list[Writer]) -> None:
        """Read the prompts through the tree, then write a token a pass, one row a writer, padded on the left."""
        paths = [self.tree.path(writer.prompt) for writer in writers]
        rows = self._compute([(path, 1) for path in paths])
        used = max(map(len, paths))
        room = self._room(len(writers), used + max(writer.limit for writer in writers))
        room[:, :, :, :, :used] = 0  # Padding is masked, but must not hold NaN.
        for row, path in enumerate(paths):
            self._restore(room[:, :, row, :, used - len(path) : used], path)
        self.tree.trim()
        padding = np.array([used - len(path) for path in paths])
        logits = torch.stack([rows[path[-1]] for path in paths])
        while True:
            tokens = [0 if w.finish else w.pick(row) for w, row in zip(writers, logits.cpu(), strict=True)]
            active = [row for row, writer in enumerate(writers) if not writer.finish]
            if not active:
                return
            if len(active) <= 0.75 * len(writers):  # Dropping finished rows copies the rest, so do it rarely.
                writers, tokens = [writers[row] for row in active], [tokens[row] for row in active]
                for row, former in enumerate(active):  # In place, since a second room would be the peak of memory.
                    room[:, :, row, :, :used] = room[:, :, former, :, :used]
                room, padding = room[:, :, : len(active)], padding[active]
            positions = (used - padding) * [writer.finish is None for writer in writers]
            logits = (
                self._model(
                    input_ids=self._row(tokens).T,
                    position_ids=self._row(positions.tolist()).T,
                    cache=self._cache(room, used),
                    **self._seeing(np.arange(used + 1) >= padding[:, None, None]),
                )
                .logits[:, 0]
                .float()
            )
            used += 1
            self.computed_tokens += len(active)

    def _cache(self, room: torch.Tensor, used: int) -> Cache:
        parts = (layer[:, :, :heads, :, :size] for layer, (heads, size) in zip(room, self._shapes, strict=True))
        return Cache(layers=[_Layer(part, used) for part in parts])

    def _room(self, rows: int, width: int) -> torch.Tensor:
        """It replaces the last room given. Fresh memory for every pass would cost a twentieth of the time."""
        shape = len(self._shapes), 2, rows, self._heads, width, self._dimension
        if (size := math.prod(shape)) * self._spare.itemsize > _BYTES_KEPT_AS_ROOM:
            self._spare = self._spare.new_empty(0)
            return self._spare.new_empty(shape)
        if size > len(self._spare):
            self._spare = self._spare.new_empty(2 * size)
        return self._spare[:size].view(shape)

    @staticmethod
    def _restore(room: torch.Tensor, nodes: Sequence[Node]) -> None:
        for column, node in enumerate(nodes):
            assert node.state is not None
            room[:, :, :, column] = node.state

    def _row(self, values: Sequence[int]) -> torch.Tensor:
        return torch.tensor([values], dtype=torch.long, device=self._model.device)

    def _seeing(self, visible: np.ndarray) -> dict[str, Any]:
        """The arguments that let each [text, row] attend to its visible columns alone."""
        mask = self._spare.new_zeros(visible.shape)
        mask.masked_fill_(torch.from_numpy(~visible).to(mask.device), torch.finfo(mask.dtype).min)
        return {"attention_mask": mask[:, None]} | ({"blocks": blocks_of(visible)} if self._in_blocks else {})


def _lay_out(new: list[Node]) -> tuple[list[Node], np.ndarray]:
    """The computed ancestors that the new nodes need, and which columns (past, then new) each new node sees."""
    rows = {node: row for row, node in enumerate(new)}
    past: dict[Node, int] = {}
    sees_past: dict[int, list[int]] = {}
    for row, node in enumerate(new):
        ancestor = node.parent
        while ancestor and ancestor.parent and ancestor not in rows:
            sees_past.setdefault(row, []).append(past.setdefault(ancestor, len(past)))
            ancestor = ancestor.parent
    visible = np.zeros((len(new), len(past) + len(new)), dtype=bool)
    for row, node in enumerate(new):
        ancestor = node.parent
        while ancestor and ancestor not in rows:
            ancestor = ancestor.parent
        if ancestor:
            visible[row] = visible[rows[ancestor]]
        visible[row, [*sees_past.get(row, []), len(past) + row]] = True
    return list(past), visible
