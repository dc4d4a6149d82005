"""The one-off conversion: the model reads a short text, and each linear layer is rounded as the text reaches it."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import rich.console
import rich.progress
import torch

from llmabm.errors import BackendError, InputError
from llmabm.llm.local.chat import Chat
from llmabm.llm.local.files import ModelFiles
from llmabm.llm.local.loading import load_causal, load_tokenizer
from llmabm.llm.local.quantised import rounding
from llmabm.llm.local.quantised.graph import GraphWriter
from llmabm.llm.local.quantised.layers import widen
from llmabm.llm.protocol import Message

_TEXT = Path(__file__).with_name("calibration.txt")
# These are few, and rounding them costs the most, so int4 leaves them 8 bits.
_SENSITIVE = ("lm_head", "k_proj", "v_proj")


def convert(files: ModelFiles, bits: int, target: Path) -> None:
    """Make the folder ``target``, unless it is there. It appears whole or not at all, and one process makes it."""
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{target.name}.draft")
    with filelock.FileLock(f"{target}.lock"):
        if target.exists():
            return
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            writer = GraphWriter(draft)
            _round_layers(files, bits, writer)
            writer.finish()
            draft.rename(target)
        except OSError as error:
            raise BackendError(
                f"Cannot write the int{bits} weights to {target.parent}: {error.strerror}. "
                "Make room there, or set LLMABM_CACHE to another folder."
            ) from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@torch.inference_mode()
def _round_layers(files: ModelFiles, bits: int, writer: GraphWriter) -> None:
    model = load_causal(files.folder, "auto", "cpu")  # Mapped from its files, and not copied.
    layers = _linear_layers(files, model)
    title = f"Converting {files.name} to int{bits}, once"
    console = rich.console.Console(stderr=True)
    if not console.is_terminal:
        console.print(title, markup=False, highlight=False, soft_wrap=True)
    columns = rich.progress.TextColumn("{task.description}", markup=False), rich.progress.BarColumn()
    with rich.progress.Progress(
        *columns, rich.progress.TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=sum(layer.weight.numel() for layer in layers.values()))

        def round_layer(name: str, rows: torch.Tensor) -> None:
            if name not in writer:
                weights, sensitive = layers[name].weight, name.endswith(_SENSITIVE)
                writer.add(name, weights, rounding.gains(rows), 8 if sensitive else bits)
                bar.advance(task, weights.numel())

        for name, layer in layers.items():
            model.set_submodule(name, _Watched(name, layer, round_layer))
        widen(model)
        system, user, reply = _TEXT.read_text(encoding="utf-8").split("\n\n\n")
        chat = Chat(load_tokenizer(files.folder), [])
        tokens = chat.encode((Message("system", system), Message("user", user)), reply)
        context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        try:
            model(input_ids=torch.tensor([tokens[:context]]), use_cache=False)
        except AttributeError:
            raise InputError(f"{files.name} cannot be quantised: it reads its layers' weights directly.") from None


def _linear_layers(files: ModelFiles, model: Any) -> dict[str, torch.nn.Linear]:
    """A subclass, such as a router of experts, may do more than multiply, so it is left alone."""
    layers = {name: module for name, module in model.named_modules() if type(module) is torch.nn.Linear}
    others = [
        each for each in model.get_decoder().modules() if not isinstance(each, torch.nn.Linear | torch.nn.Embedding)
    ]
    left = sum(weights.numel() for each in others for weights in each.parameters(recurse=False))
    if left > sum(layer.weight.numel() for layer in layers.values()) / 4:
        raise InputError(
            f"{files.name} cannot be quantised: many of its weights are not in plain linear layers. Leave out dtype."
        )
    return layers


class _Watched(torch.nn.Module):
    """A linear layer in float32 that widens a few rows at a time, and shows its input to ``watch``."""

    def __init__(self, name: str, layer: torch.nn.Linear, watch: Callable[[str, torch.Tensor], None]) -> None:
        super().__init__()
        self._name, self._watch, self._weights, self.bias = name, watch, layer.weight.detach(), layer.bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        self._watch(self._name, rows)
        product = torch.cat([rows @ part.float().T for part in self._weights.split(rounding.ROWS_AT_ONCE)], -1)
        return product if self.bias is None else product + self.bias
