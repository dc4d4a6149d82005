"""Fitting a model to the machine: which device, which precision, and the faster way to multiply on x86."""

import os
from typing import Any

import torch

from llmabm.errors import InputError

# Widened weights take twice their file's size, and as much again is left for the cache and other programs.
_ROOM_TO_WIDEN = 4
_LEAST_CACHE = 512 * 1024**2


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
    return not _has_bfloat16() and _cpu_memory(device) >= _ROOM_TO_WIDEN * weight_bytes


def is_quick_in_bfloat16(device: str) -> bool:
    return checked_device(device) != "cpu" or _has_bfloat16()


def cache_bytes(device: str, weight_bytes: int) -> int:
    """Room for computed prefixes. A larger model needs more for each token, and can have an eighth of a CPU's."""
    return max(_LEAST_CACHE, min(weight_bytes, _cpu_memory(device) // 8))


def prepack(model: Any) -> None:
    """Lay out the weights once for oneDNN. Otherwise every pass of a few rows pays to lay them out again."""
    on_x86 = model.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    native = model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and _has_bfloat16())
    if not (on_x86 and native and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")):
        return
    for name in [name for name, module in model.named_modules() if isinstance(module, torch.nn.Linear)]:
        model.set_submodule(name, _PackedLinear(model.get_submodule(name)))


class _PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self.bias = linear.bias

    def forward(self, rows: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(rows.to(self.weight.dtype), self.weight, self.bias, "none", [], "")


def _has_bfloat16() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _cpu_memory(device: str) -> int:
    """0 where the model runs elsewhere, or the system does not say."""
    if checked_device(device) != "cpu" or not hasattr(os, "sysconf"):
        return 0
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _devices() -> dict[str, int]:
    return {
        "cuda": torch.cuda.is_available() * torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
