"""How much memory this process can really have, and what to say when it runs out."""

import contextlib
import math
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

import psutil

from llmabm.errors import BackendError, LLMABMError

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For version 2 of control groups and for version 1: the folder, the limit, the use, and the use that is only cache.
_VERSION_2 = "", "memory.max", "memory.current", r"^(?:in)?active_file (\d+)"
_VERSION_1 = "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", r"^total_(?:in)?active_file (\d+)"
_EXHAUSTED = re.compile(
    r"out of memory|(can't|cannot|failed to) allocate|not enough memory|bad.alloc|alloc(ation)?_failed", re.IGNORECASE
)


def available_bytes() -> float:
    """What can be taken now without swapping, and within the limits of a container or a cluster's job."""
    return min(psutil.virtual_memory().available, _left_in_cgroups())


def obtainable_bytes() -> float:
    """The same, if other programs are swapped out. macOS makes swap space as it needs it."""
    memory = psutil.virtual_memory()
    swapping = memory.total if sys.platform == "darwin" else memory.available + psutil.swap_memory().free
    return min(swapping, _left_in_cgroups())


def is_exhaustion(error: BaseException) -> bool:
    """torch, CUDA, cuBLAS, MPS and ONNX Runtime each say it in their own words."""
    return isinstance(error, MemoryError) or bool(_EXHAUSTED.search(str(error)))


@contextlib.contextmanager
def exhaustion_explained(who: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_exhaustion(error) and not isinstance(error, LLMABMError):
            traceback.clear_frames(error.__traceback__)  # A notebook keeps the error, and with it their tensors.
            raise BackendError(f"{who} ran out of memory. {advice}") from None
        raise


def _left_in_cgroups() -> float:
    """A limit may be set on the process's own group, or on any above it."""
    left = math.inf
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        root, limit, use, cache = _VERSION_1 if controllers else _VERSION_2
        own = Path(path.lstrip("/"))
        for group in (CGROUPS / root / each for each in [own, *own.parents]):
            with contextlib.suppress(OSError, ValueError):  # The group is not visible here, or its limit is "max".
                cached = sum(map(int, re.findall(cache, (group / "memory.stat").read_text(), re.MULTILINE)))
                left = min(left, int((group / limit).read_text()) - int((group / use).read_text()) + cached)
    return left
