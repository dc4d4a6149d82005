"""From an agent's persona, prompt and options to a checked request."""

import functools
from collections.abc import Sequence

from llmabm.errors import InputError
from llmabm.llm.protocol import Message, ScoreRequest


def messages(persona: str, prompt: str) -> tuple[Message, ...]:
    if not isinstance(prompt, str) or not prompt.strip() or not isinstance(persona, str):
        raise InputError(f"A prompt and persona must be text, and the prompt not blank: {prompt!r}, {persona!r}.")
    user = Message("user", prompt)
    return (Message("system", persona), user) if persona else (user,)


def options_request(persona: str, prompt: str, options: Sequence[str], prefill: str, instruct: bool) -> ScoreRequest:
    """Agents ask the same few things again and again, so the latest requests are kept."""
    listed = options if isinstance(options, str) else tuple(options)
    try:
        return _kept(persona, prompt, listed, prefill, instruct)
    except TypeError:  # Something cannot be hashed, so it is not text. The checks will name it.
        return _build(persona, prompt, listed, prefill, instruct)


def _build(persona: str, prompt: str, options: str | tuple[str, ...], prefill: str, instruct: bool) -> ScoreRequest:
    plain = all(isinstance(option, str) and option and option == option.strip() for option in options)
    if isinstance(options, str) or not options or not plain or len(set(options)) < len(options):
        raise InputError(f"Options must be a list of distinct texts with no space around them, not {options!r}.")
    if instruct:
        prompt = f"{prompt}\nAnswer with exactly one of: {', '.join(options)}."
    return ScoreRequest(messages(persona, prompt), options, prefill)


_kept = functools.lru_cache(maxsize=4096)(_build)
