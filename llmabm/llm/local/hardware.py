"""What this machine can do: its devices, and the faster way to multiply on x86."""

from typing import Any

import torch

from llmabm.errors import InputError
from llmabm.llm.local import memory


def best_device() -> str:
    return next(kind for kind, count in _devices().items() if count)


def checked_device(name: str) -> str:
    if name == "auto":
        return best_device()
    kind, _, index = name.partition(":")
    if int(index or 0) >= _devices()[kind]:
        raise InputError(f"The device {name} is not available here.")
    return name


def is_cuda(name: str) -> bool:
    return (best_device() if name == "auto" else name).startswith("cuda")


def free_bytes(device: str) -> float:
    """What can be taken now. MPS shares the CPU's memory."""
    return max(0, usable_bytes(device) - (torch.cuda.memory_allocated(device) if is_cuda(device) else 0))


def usable_bytes(device: str) -> float:
    """On CUDA, this counts what the process holds already, since unloading earlier models gives that back."""
    if not is_cuda(device):
        return memory.available_bytes()
    try:
        free, total = torch.cuda.mem_get_info(device)
    except RuntimeError as error:
        if memory.is_exhaustion(error):  # Other programs have left no room even to ask.
            return 0
        raise
    share = torch.cuda.get_per_process_memory_fraction(torch.device(device).index)
    return min(free + torch.cuda.memory_reserved(device), share * total)


def has_bfloat16() -> bool:
    """A CPU with no instructions for it emulates them slowly."""
    return bool(torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def is_quick_in_bfloat16(device: str) -> bool:
    """Cards before Ampere only emulate it."""
    if is_cuda(device := checked_device(device)):
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device != "cpu" or has_bfloat16()


def prepack(model: Any) -> None:
    """Lay out the weights once for oneDNN. Otherwise every pass of a few rows pays to lay them out again."""
    on_x86 = model.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    native = model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and has_bfloat16())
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


def _devices() -> dict[str, int]:
    return {
        "cuda": torch.cuda.is_available() * torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
