"""From a spec such as ``hf:NAME``, ``anthropic:MODEL`` or ``file.py:Class`` to a back end."""

import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from llmabm.errors import InputError
from llmabm.llm import keys
from llmabm.llm.calibrated.backend import CalibratedLLM
from llmabm.llm.calibrated.record import PREFIX, folder_of, llm_of, read_record
from llmabm.llm.local.backend import LocalLLM, LocalOptions
from llmabm.llm.protocol import Backend
from llmabm.llm.server import providers
from llmabm.llm.server.backend import ServerLLM
from llmabm.llm.server.options import ServerOptions
from llmabm.parameters import Settings, from_json_or_text
from llmabm.user_code.importing import USER_MODULE, from_file

BACKEND_MODULE = f"{USER_MODULE}llm_"  # Apart from a model in the same file, which is imported for itself.


def from_spec(spec: str, options: Mapping[str, Any] | None = None) -> Backend:
    """Check a spec and its options. No LLM is loaded or contacted until the first call.

    Args:
        spec: "hf:NAME", "PROVIDER:MODEL", "PROVIDER:MODEL@BASE_URL", "calibrated:DIR", or your own "file.py:Class".
        options: Its LLM options. Your own class gets them as keyword arguments, and any key among them is kept out
            of its name.

    Returns:
        The back end.

    Raises:
        InputError: The spec or an option is wrong, or holds a key that would be recorded.

    >>> from_spec("vllm:qwen3@http://localhost:9000", {"concurrency": 32}).identity()
    {'model': 'qwen3', 'url': 'http://localhost:9000/v1'}
    """
    spec, options = spec.strip(), options or {}
    prefix, _, name = spec.partition(":")
    if any(keys.keys_among({"spec": spec}, for_llm=True)):
        raise InputError(f"An LLM's spec is recorded, so it may hold no user, key or query. {providers.KEY_ADVICE}")
    if name and spec.startswith(PREFIX):
        record = read_record(folder := folder_of(spec))
        return CalibratedLLM(spec, folder, record, to_calibrate(llm_of(record, folder), record.options | dict(options)))
    if options_class(spec) is LocalOptions:
        keys.refuse_keys(options, "LLM option", "call that HF_TOKEN", for_llm=True)
        return LocalLLM(name, **options)
    if options_class(spec) is ServerOptions:
        model, *url = re.split(r"@(?=\w+://|localhost|[\d.]+:\d|\[)", name, maxsplit=1)
        return ServerLLM(model, url[0] if url else None, prefix, **options)
    if name and prefix in providers.registered():
        return _own(spec, providers.registered()[prefix], [name], options)
    if re.search(r"\.py(:\w*)?$", spec):
        return _own(spec, from_file(spec, Backend, "MyLLM", BACKEND_MODULE), [], options)
    shown = re.sub(r"://.*", "://...", spec)  # A URL may hold a key.
    known = [each for each in providers.providers() | providers.registered() if each != "other"]
    raise InputError(
        f"Unknown LLM {shown!r}. Write hf:NAME_OR_FOLDER, openai:MODEL@BASE_URL, calibrated:DIR, file.py:Class or "
        f"PROVIDER:MODEL, where PROVIDER is one of {', '.join(known)}."
    )


def to_calibrate(spec: str, options: Mapping[str, Any]) -> Backend:
    """A user's own back end is named without its file's folder, so that it is the same LLM after a move."""
    backend = from_spec(spec, options)
    if not options_class(spec) and Path(spec).is_absolute() and backend.name.startswith(spec):
        backend.name = Path(spec).name + backend.name.removeprefix(spec)
    return backend


def options_class(text: str) -> type[Settings] | None:
    """The options that a spec takes. None if it names a user's code, or is no spec."""
    prefix, _, name = text.strip().partition(":")
    if name and f"{prefix}:" == PREFIX:
        try:
            return options_class(read_record(folder_of(text.strip())).llm)
        except InputError:  # A replay needs no calibration's folder, and ``from_spec`` names the fault.
            return None
    if name and prefix == "hf":
        return LocalOptions
    if name and prefix != "other" and (prefix in providers.built_in() or prefix in providers.providers()):
        return ServerOptions
    return None


def _own(spec: str, make: Callable[..., Any], arguments: list[str], options: Mapping[str, Any]) -> Backend:
    """Unless it names itself, it is named by its spec and options, so that two settings never share a reply."""
    options = {name: from_json_or_text(f"The LLM option {name}", value) for name, value in sorted(options.items())}
    secrets = [key for _, key in keys.keys_among(options, for_llm=True)]
    for key in secrets:
        keys.remember(key)
    try:
        inspect.signature(make).bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"Cannot make {spec} with these LLM options: {error}.") from None
    if not isinstance(backend := make(*arguments, **options), Backend):
        raise InputError(f"{spec} must be a subclass of llmabm.llm.Backend.")
    shown = [f"{name}={value}" for name, value in keys.hidden(options).items() if str(value) != keys.HIDDEN]
    given = f" ({', '.join(shown)})" if shown else ""
    if not backend.name:
        backend.name = spec + given
    elif given and type(backend).identity is Backend.identity:
        backend.name += given
    if any(key in f"{backend} {backend.identity()}" for key in secrets):
        raise InputError(
            f"{spec} puts its key in its name or its identity(), which are recorded. Leave it out of both."
        )
    return backend
