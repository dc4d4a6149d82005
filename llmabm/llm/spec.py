"""From a spec such as ``hf:NAME`` or ``openai:MODEL@URL`` to a back end."""

import re
from collections.abc import Mapping
from typing import Any

from llmabm.errors import InputError
from llmabm.llm.local.backend import LocalLLM
from llmabm.llm.protocol import Backend
from llmabm.llm.server.backend import ServerLLM


def from_spec(spec: str, options: Mapping[str, Any] | None = None) -> Backend:
    """Check a spec and its options. Nothing is loaded or contacted until the first call."""
    provider, _, name = spec.strip().partition(":")
    if provider == "hf" and name:
        return LocalLLM(name, **(options or {}))
    if provider == "openai" and name:
        model, *url = re.split(r"@(?=\w+://|localhost|[\d.]+:\d|\[)", name, maxsplit=1)
        return ServerLLM(model, url[0] if url else None, **(options or {}))
    shown = re.sub(r"://.*", "://...", spec)  # A URL may hold a key.
    raise InputError(f"Unknown LLM {shown!r}. Write hf:NAME_OR_FOLDER, openai:MODEL or openai:MODEL@BASE_URL.")
