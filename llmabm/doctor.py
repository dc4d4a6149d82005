"""``llmabm doctor``: what is installed, and what a back end can do when it is tried."""

import copy
import importlib.util
import itertools
import json
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel

from llmabm.errors import LLMABMError
from llmabm.llm import Backend, Budget, EmbedRequest, Message, ScoreRequest, Scores, ServerLLM, Text, TextRequest, parse
from llmabm.llm.budget import Ledger
from llmabm.llm.dispatch import Dispatcher
from llmabm.llm.local import memory, precision
from llmabm.llm.local.backend import PACKAGES, LocalLLM
from llmabm.llm.protocol import Reply, Request
from llmabm.llm.source import Source
from llmabm.llm.store import CallStore, cache_folder
from llmabm.versions import versions

_QUESTION = (Message("user", "Is ice cold? Answer Yes or No."),)
_OPTIONS = ("Yes", "No")


class _Animal(BaseModel):
    animal: str
    legs: int


def installation() -> Iterator[tuple[str, str]]:
    yield from ((name, version) for name, version in versions().items() if version)
    yield "cache", str(cache_folder())
    if missing := [package for package in PACKAGES if importlib.util.find_spec(package) is None]:
        yield ("local models", f'no: {", ".join(missing)} missing. In llmabm\'s folder, run: pip install ".[local]"')
    else:
        from llmabm.llm.local.hardware import best_device

        yield "local models", f"yes, on {best_device()}, with {memory.available_bytes() / 1e9:.1f} GB of memory free"


def trials(backend: Backend) -> Iterator[tuple[str, str]]:
    """A few small calls that no store answers. An error that leaves the back end useless is raised."""
    backend = copy.copy(backend)
    backend.retries = min(backend.retries, 1)
    source = Source(str(backend), backend)
    dispatcher = Dispatcher(source, Ledger(CallStore(), Budget()))
    replies: list[Reply] = []

    def ask(request: Request) -> Any:
        dispatcher.send([request], lambda arrived: replies.extend(arrived.values()))
        return replies[-1]

    def text() -> str:
        start = time.monotonic()
        reply = ask(TextRequest(_QUESTION, seed=0, max_tokens=32))
        verdict = "yes" if parse.without_thinking(reply.text) else f"no, the reply was blank ({reply.finish})"
        return f"{verdict}: {reply.text[:60]!r} in {time.monotonic() - start:.1f} s"

    def scores() -> str:
        logprobs = ask(ScoreRequest(_QUESTION, _OPTIONS)).logprobs if backend.scores else ()
        if not logprobs:
            reason = "none given" if source.is_sampled else "an option was not among the likeliest tokens"
            return f"no ({reason}): decisions are sampled and parsed, without conformity or bias"
        return f"yes: is ice cold? Yes {math.exp(logprobs[0]):.3f}, No {math.exp(logprobs[1]):.3f}"

    def temperature() -> str:
        ask(TextRequest(_QUESTION, seed=0, max_tokens=32, temperature=0.5, top_p=0.9))
        return "accepted"

    def schema() -> str:
        shape = json.dumps(_Animal.model_json_schema())
        prompt = (Message("user", f"Name an animal and its number of legs, as JSON with this schema: {shape}"),)
        reply = ask(TextRequest(prompt, seed=0, max_tokens=80, schema=shape))
        return f"{'yes' if parse.read_json(reply.text, _Animal) else 'no'}: {reply.text[:60]!r}"

    def embeddings() -> str:
        return f"yes, {len(ask(EmbedRequest('ice')).vector)} dimensions"

    yield "LLM", str(backend)
    yield from ((name, str(value)) for name, value in backend.identity().items())
    checks: dict[str, Callable[[], str]] = {
        "text": text,
        "log-probabilities": scores,
        "temperature, top-p": temperature,
        "schemas": schema,
        "embeddings": embeddings,
    }
    errors: list[LLMABMError] = []
    for name, check in checks.items():
        try:
            yield name, check()
        except LLMABMError as error:
            errors.append(error)
            yield name, f"no: {error}"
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
    prompts = [f"Your friends said: {', '.join(said)}. Do you agree?" for said in itertools.product(_OPTIONS, repeat=5)]
    first, *requests = [ScoreRequest((Message("user", prompt),), _OPTIONS) for prompt in prompts]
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
