"""The lines that ``llmabm doctor`` prints."""

import copy
import importlib.util
import itertools
import time
from collections.abc import Iterator

from llmabm.doctor.checks import OPTIONS, Checks
from llmabm.errors import BackendError, LLMABMError
from llmabm.llm import Backend, Message, ScoreRequest, Scores, ServerLLM, Text
from llmabm.llm.local import precision
from llmabm.llm.local.backend import PACKAGES, LocalLLM
from llmabm.llm.store import cache_folder
from llmabm.versions import versions


def installation() -> Iterator[tuple[str, str]]:
    yield from ((name, version) for name, version in versions().items() if version)
    yield "cache", str(cache_folder())
    if missing := [package for package in PACKAGES if importlib.util.find_spec(package) is None]:
        yield ("local LLMs", f'no: {", ".join(missing)} missing. In llmabm\'s folder, run: pip install -e ".[local]"')
    else:
        from llmabm.llm.local.hardware import best_device, free_bytes

        yield "local LLMs", f"yes, on {best_device()}, with {free_bytes(best_device()) / 1e9:.1f} GB of memory free"


def trials(backend: Backend) -> Iterator[tuple[str, str]]:
    """A few small calls that no store answers. An error that leaves the back end useless is raised."""
    backend = copy.copy(backend)
    backend.retries = min(backend.retries, 1)
    checks = Checks(backend)
    replies = checks.replies
    yield "LLM", str(backend)
    yield from ((name, str(value)) for name, value in backend.identity().items())
    errors: list[LLMABMError] = []
    for name, check in checks.by_name().items():
        try:
            yield name, check()
        except LLMABMError as error:
            errors.append(error)
            yield name, f"no: {error}"
            if error._unusable and not replies and isinstance(error, BackendError):
                raise
    if not any(isinstance(reply, Text | Scores) for reply in replies) and errors:
        raise errors[0]
    if isinstance(backend, LocalLLM) and Scores in map(type, replies):
        files = backend._files
        sizes = (f"{precision.needed_bytes(files, each) / 1e9:.1f} GB in {each}" for each in precision.choices(files))
        yield "memory", f"about {', '.join(sizes)}"
        if backend.identity()["dtype"] == "float32" and files.weight_bytes <= precision.SMALL_MODEL_BYTES:
            yield "bfloat16", _in_bfloat16(backend)
    if isinstance(backend, ServerLLM):
        yield "server", backend.kind
    yield from (("fingerprint", name) for name in sorted({reply.fingerprint for reply in replies} - {""}))
    yield from (("upstream", name) for name in sorted({reply.upstream for reply in replies} - {""}))
    yield from (("caution", note) for note in sorted({note for reply in replies for note in reply.notes}))
    prices = backend.price(1000, 0), backend.price(0, 1000)
    known = [f"${1000 * price:g}" for price in prices if price is not None]
    yield (
        "price",
        f"{' in, '.join(known)} out, per million tokens" if known else "unknown: set price_in and price_out",
    )


def _in_bfloat16(exact: LocalLLM) -> str:
    """What the lower precision would gain and cost on this machine. It is never switched on for a small model."""
    from llmabm.llm.local.hardware import is_quick_in_bfloat16

    if not is_quick_in_bfloat16(exact.options.device):
        return "this processor has no instructions for it, so float32 is faster"
    prompts = [f"Your friends said: {', '.join(said)}. Do you agree?" for said in itertools.product(OPTIONS, repeat=5)]
    first, *requests = [ScoreRequest((Message("user", prompt),), OPTIONS) for prompt in prompts]
    seconds, leans = [], []
    for llm in exact, LocalLLM(exact.model, **exact.options.model_dump() | {"dtype": "bfloat16"}):
        llm.score([first])
        start = time.monotonic()
        leans.append([reply.logprobs[0] - reply.logprobs[1] for reply in llm.score(requests)])
        seconds.append(time.monotonic() - start)
    error = max(abs(one - other) for one, other in zip(*leans, strict=True))
    return (
        f"{seconds[0] / seconds[1]:.1f} times the speed, and log-odds move by up to {error:.2f} in {len(requests)} "
        "prompts. To accept that, add --llm-option dtype=bfloat16"
    )
