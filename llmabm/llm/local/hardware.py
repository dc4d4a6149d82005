"""Fitting a model to the machine: which device, which precision, and the faster way to multiply on x86."""

import os
from typing import Any

import torch

from llmabm.errors import InputError

# Widened weights take twice their file's size, and as much again is left for the cache and other programs.
_ROOM_TO_WIDEN = 4


def best_device() -> str:
    return next(kind for kind, count in _devices().items() if count)


def checked_device(name: str) -> str:
    if name == "auto":
        return best_device()
    kind, _, index = name.partition(":")
    if int(index or 0) >= _devices()[kind]:
        raise InputError(f"The device {name} is not available here.")
    return name


def should_widen(device: str, weight_bytes: int) -> bool:
    """Whether 16-bit weights are better run as float32: a CPU with no bfloat16 instructions emulates them slowly."""
    if checked_device(device) != "cpu" or not hasattr(os, "sysconf"):
        return False
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    native = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return not native and memory >= _ROOM_TO_WIDEN * weight_bytes


def prepack(model: Any) -> None:
    """Lay out float32 weights once for oneDNN. Otherwise every pass of a few rows pays to lay them out again."""
    on_x86 = model.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (on_x86 and model.dtype == torch.float32 and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")):
        return
    for name in [name for name, module in model.named_modules() if type(module) is torch.nn.Linear]:
        model.set_submodule(name, _PackedLinear(model.get_submodule(name)))


class _PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self.bias = linear.bias

    def forward(self, rows: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")


def _devices() -> dict[str, int]:
    return {
        "cuda": torch.cuda.is_available() * torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
