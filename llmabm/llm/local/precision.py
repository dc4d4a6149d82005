"""Which dtype a model runs in: what each would need, the choice that ``auto`` makes, and the check before loading."""

import functools
import importlib.util
import warnings

from llmabm.errors import BackendError, InputError, LLMWarning
from llmabm.llm.local import memory
from llmabm.llm.local.families import QUANTISABLE
from llmabm.llm.local.files import ModelFiles

QUANTISED = {"int8": 8, "int4": 4}
QUANTISING_PACKAGES = ("onnx", "onnxruntime")
SMALL_MODEL_BYTES = 2 * 1024**3
# Quantised weights come with their scales, and int4 keeps a few layers in 8 bits.
_BYTES_PER_WEIGHT = {"float32": 4, "bfloat16": 2, "float16": 2, "int8": 1.05, "int4": 0.68}
_LEAST_CACHE = 512 * 1024**2
_WORKING_SHARE, _MOST_WORKING_BYTES = 0.5, 0.9e9  # Prefixes and activations, beside the weights.


def needed_bytes(files: ModelFiles, dtype: str) -> float:
    saved = _BYTES_PER_WEIGHT.get(files.saved_dtype, 2)
    weights = files.weight_bytes / saved * _BYTES_PER_WEIGHT.get(dtype, saved)
    return weights + min(_WORKING_SHARE * files.weight_bytes, _MOST_WORKING_BYTES)


def choices(files: ModelFiles) -> list[str]:
    """From the most exact to the smallest."""
    return ["float32", "bfloat16", *(QUANTISED if _is_known_to_quantise(files) else ())]


@functools.cache  # Once the model is loaded, there is less memory left, which must not change the choice.
def automatic(files: ModelFiles, device: str) -> str:
    """float32 for a small model. A large one takes the most exact type that is quick here and fits, never int4."""
    if files.weight_bytes <= SMALL_MODEL_BYTES:
        return "float32"
    from llmabm.llm.local import hardware

    place, saved = hardware.checked_device(device), files.saved_dtype
    quantised = ["int8"] if _is_known_to_quantise(files) and _has_kernels() and device in ("auto", "cpu") else []
    if place != "cpu" and needed_bytes(files, saved) > hardware.usable_bytes(place):
        wanted = quantised or [saved]
    elif place != "cpu":
        return saved
    else:
        wanted = quantised or ([saved] if hardware.has_bfloat16() else ["float32", saved])
    free = memory.available_bytes()
    chosen = next((dtype for dtype in wanted[:-1] if needed_bytes(files, dtype) <= free), wanted[-1])
    if chosen == "int8" and needed_bytes(files, "int4") <= free < needed_bytes(files, "int8"):
        raise InputError(
            f"{files.name} needs about {needed_bytes(files, 'int8') / 1e9:.1f} GB of memory in int8, and "
            f"{free / 1e9:.1f} GB is free. Close other programs, or ask for int4 with --llm-option dtype=int4. That "
            "fits, but its probabilities differ so much that it counts as another LLM."
        )
    return chosen


def cache_bytes(files: ModelFiles, dtype: str, device: str) -> int:
    """Room for computed prefixes. A larger model needs more for each token, and may take a quarter of what is spare."""
    spare = memory.available_bytes() - needed_bytes(files, dtype) if device == "cpu" else 0
    if dtype in QUANTISED:  # It keeps them in 16 bits. A game master's worked examples need more than the least.
        return int(max(_LEAST_CACHE // 2, min(_LEAST_CACHE, spare / 4)))
    return int(max(_LEAST_CACHE, min(files.weight_bytes, spare / 4)))


def check_room(files: ModelFiles, dtype: str, device: str) -> None:
    """Refuse a model that the system would kill the process for, and warn of one that would make it swap."""
    from llmabm.llm.local import hardware

    if (needed := needed_bytes(files, dtype)) <= (free := hardware.free_bytes(device)):
        return
    on_cuda = hardware.is_cuda(device)
    shortage = (
        f"{files.name} needs about {needed / 1e9:.1f} GB of {'GPU ' if on_cuda else ''}memory in {dtype}, "
        f"and {free / 1e9:.1f} GB is free."
    )
    if on_cuda or needed > memory.obtainable_bytes():
        raise BackendError(f"{shortage} {advice(files, dtype, device, free)}")
    warnings.warn(f"{shortage} It may be very slow. {advice(files, dtype, device, free)}", LLMWarning, stacklevel=2)


def advice(files: ModelFiles, dtype: str, device: str, free: float = float("inf")) -> str:
    """What to try where ``dtype`` takes too much."""
    from llmabm.llm.local import hardware

    if dtype not in QUANTISED and hardware.is_cuda(device):
        if (needed := needed_bytes(files, "bfloat16")) < min(free, needed_bytes(files, dtype)):
            return f"Try --llm-option dtype=bfloat16 (about {needed / 1e9:.1f} GB), or close other programs."
        return "Try --llm-option device=cpu or a smaller LLM, or close other programs on the GPU."
    for each in QUANTISED if _is_known_to_quantise(files) else ["bfloat16"]:
        if (needed := needed_bytes(files, each)) < min(free, needed_bytes(files, dtype)):
            where = " on the CPU" if each in QUANTISED else ""
            lacks = each in QUANTISED and not _has_kernels()
            install = ' For that dtype, run this in llmabm\'s folder: pip install -e ".[quantised]"' if lacks else ""
            return (
                f"Try --llm-option dtype={each} (about {needed / 1e9:.1f} GB{where}), or close other programs.{install}"
            )
    return "Try a smaller LLM, or close other programs."


def check_quantisable(files: ModelFiles, dtype: str, device: str) -> None:
    if device not in ("auto", "cpu"):
        raise InputError(f"dtype={dtype} runs on the CPU. Leave out device={device}, or use dtype=bfloat16 there.")
    if files.unquantisable:
        raise InputError(f"{files.name} cannot be quantised: {files.unquantisable}. Leave out dtype={dtype}.")


def _has_kernels() -> bool:
    return all(map(importlib.util.find_spec, QUANTISING_PACKAGES))


def _is_known_to_quantise(files: ModelFiles) -> bool:
    return files.model_type in QUANTISABLE and not files.unquantisable
