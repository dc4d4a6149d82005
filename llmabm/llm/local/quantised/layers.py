"""Putting converted layers in the place of a model's own. Everything else in it runs in torch, in float32."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

from llmabm.errors import BackendError
from llmabm.llm.local.memory import is_exhaustion

_MOST_THREADS = 16  # For each session. Beyond that, memory is the limit.


def install(model: Any, folder: Path) -> None:
    """The model's weights are mapped from their files, so those that this replaces are never read."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(torch.get_num_threads(), _MOST_THREADS)
    options.enable_cpu_mem_arena = False  # Each session would keep its largest product.
    options.enable_mem_pattern = False  # It would keep a plan for each layer and number of rows.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # An error is raised, and need not be printed too.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The next layer's threads need the cores.
    files = list(folder.glob("*.onnx"))
    if not files or not all(file.stem.endswith(f"-of-{len(files)}") for file in files):
        raise _damaged(folder, "a file is missing")
    for file in files:
        try:
            session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:
            if is_exhaustion(error):
                raise
            raise _damaged(folder, str(error)[-200:]) from None
        for rows, product in zip(session.get_inputs(), session.get_outputs(), strict=True):
            adapted = hasattr(model.get_submodule(rows.name), "base_layer")
            name = f"{rows.name}.base_layer" if adapted else rows.name
            bias = model.get_submodule(name).bias
            model.set_submodule(name, _QuantisedLinear(session, rows.name, product.name, bias))
    widen(model)


def widen(model: Any) -> None:
    """A table of embeddings stays in its file, and only the rows that are looked up are widened."""
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Embedding):
            module.register_forward_hook(lambda _, tokens, rows: rows.float())
        elif type(module) is torch.nn.Linear and "lora_" not in name:
            continue  # No text reaches it, as in a tower that reads images.
        else:
            module._apply(lambda values: values.float() if values.is_floating_point() else values, recurse=False)


def _damaged(folder: Path, reason: str) -> BackendError:
    return BackendError(f"Cannot load the weights in {folder} ({reason}). Delete that folder, to convert them again.")


class _QuantisedLinear(torch.nn.Module):
    def __init__(self, session: onnxruntime.InferenceSession, rows: str, product: str, bias: Any) -> None:
        super().__init__()
        self._session, self._rows, self._product, self.bias = session, rows, product, bias
        self._no_rows = {each.name: np.empty((0, each.shape[1]), np.float32) for each in session.get_inputs()}

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        array = rows.numpy()
        (flat,) = self._session.run([self._product], self._no_rows | {self._rows: array.reshape(-1, array.shape[-1])})
        product = torch.from_numpy(flat.reshape(*array.shape[:-1], flat.shape[1]))
        return product if self.bias is None else product + self.bias
