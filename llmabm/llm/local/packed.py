"""The fast path: a batch is packed into one prefix tree, so that each distinct token is computed once.

All new tokens travel in one row. Each is given its position in its own text, and a mask lets it see its
ancestors alone, so the result is that of a separate pass for each text.
"""

import math
from collections import deque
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
    """One layer's keys and values in room set aside beforehand, so a new token copies no old one.

    New tokens follow the first ``used`` columns. Or with ``columns``, each row has one, at a place of its own.
    """

    def __init__(self, room: torch.Tensor, used: int, columns: torch.Tensor | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._room, self._columns, self.is_initialized = room, columns, True
        self.keys, self.values = room[:, :, :, :used]

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        for part, states in zip(self._room, (key_states, value_states), strict=True):
            if self._columns is None:
                part[:, :, start:end] = states
            else:
                part.scatter_(2, self._columns.view(-1, 1, 1, 1).expand_as(states), states.to(part.dtype))
        keys, values = self.keys, self.values = self._room[:, :, :, :end]
        return keys, values


class _Seats:
    """The texts that are being written, a row of ``room`` each. Those in use are always the first rows."""

    def __init__(self, room: torch.Tensor) -> None:
        self._room, self._cleared = room, 0
        self.writers: list[Writer] = []
        self.lengths: list[int] = []
        """Of what each row holds. Its writer's last token is yet to be added."""

    @property
    def free(self) -> int:
        return self._room.shape[2] - len(self.writers)

    def take(self, writer: Writer) -> torch.Tensor:
        """Returns the place for its prompt."""
        self.writers.append(writer)
        self.lengths.append(len(writer.prompt))
        return self.in_use()[:, :, -1, :, : len(writer.prompt)]

    def in_use(self) -> torch.Tensor:
        if (needed := max(self.lengths) + 1) > self._cleared:
            self._room[:, :, :, :, self._cleared : needed] = 0  # Unused places are masked, but must not be NaN.
            self._cleared = needed
        return self._room[:, :, : len(self.writers)]

    def vacate(self) -> None:
        """The last row moves into that of each writer who has finished."""
        for row in reversed([row for row, writer in enumerate(self.writers) if writer.finish]):
            writer, length = self.writers.pop(), self.lengths.pop()
            if row < len(self.writers):
                self._room[:, :, row, :, :length] = self._room[:, :, len(self.writers), :, :length]
                self.writers[row], self.lengths[row] = writer, length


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

    def write(self, writers: Sequence[Writer], most_at_once: int) -> Iterator[list[Writer]]:
        """Yields the writers as they finish. Where memory is short, those of like length go together."""
        left = sorted(writers, key=lambda writer: writer.prompt)
        while left:
            width = max(writer.longest for writer in left)
            wanted = min(most_at_once, len(left))
            rows = max(1, int(min(wanted, self._tokens_per_text_batch / width)))
            shortest = 0 if rows == wanted else width / 2
            group = deque(writer for writer in left if writer.longest > shortest)
            left = [writer for writer in left if writer.longest <= shortest]
            room = self._spare.new_empty(self._shape(min(rows, len(group)), width))
            yield from filter(None, self._write(group, _Seats(room)))
            del room  # Or two would be held for a moment.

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
        room = self._room(len(past) + len(new))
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

    def _write(self, waiting: deque[Writer], seats: _Seats) -> Iterator[list[Writer]]:
        """A token a pass for each seated writer. A seat that falls free goes at once to one who is waiting."""
        while waiting or seats.writers:
            if waiting and seats.free:
                active = [waiting.popleft() for _ in range(min(len(waiting), seats.free))]
                self._read_prompts(active, seats)
            else:
                active = list(seats.writers)
                self._write_a_token_each(seats)
                seats.vacate()
            yield [writer for writer in active if writer.finish]

    def _read_prompts(self, writers: list[Writer], seats: _Seats) -> None:
        paths = [self.tree.path(writer.prompt) for writer in writers]
        logits = self._compute([(path, 1) for path in paths])
        for writer, path in zip(writers, paths, strict=True):
            writer.pick(logits[path[-1]].cpu())
            if not writer.finish:
                self._restore(seats.take(writer), path)
        self.tree.trim()

    def _write_a_token_each(self, seats: _Seats) -> None:
        lengths, used = self._row(seats.lengths), max(seats.lengths)
        logits = self._model(
            input_ids=self._row([writer.last_token for writer in seats.writers]).T,
            position_ids=lengths.T,
            cache=self._cache(seats.in_use(), used, lengths),
            **self._seeing(np.arange(used + 1) <= np.array(seats.lengths)[:, None, None]),
        ).logits[:, 0]
        seats.lengths = [length + 1 for length in seats.lengths]
        self.computed_tokens += len(logits)
        for writer, row in zip(seats.writers, logits.float().cpu(), strict=True):
            writer.pick(row)

    def _cache(self, room: torch.Tensor, used: int, columns: torch.Tensor | None = None) -> Cache:
        parts = (layer[:, :, :heads, :, :size] for layer, (heads, size) in zip(room, self._shapes, strict=True))
        return Cache(layers=[_Layer(part, used, columns) for part in parts])

    def _shape(self, rows: int, width: int) -> tuple[int, ...]:
        return len(self._shapes), 2, rows, self._heads, width, self._dimension

    def _room(self, width: int) -> torch.Tensor:
        """It replaces the last room given. Fresh memory for every pass would cost a twentieth of the time."""
        shape = self._shape(1, width)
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
