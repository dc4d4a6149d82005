"""Recognising a key or a password, so that it can be kept out of whatever is written or shown."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from llmabm.errors import InputError

_SECRET_NAME = re.compile(r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD)(?:_|\d*$)", re.IGNORECASE)
_ABOUT_A_SECRET = re.compile(r"_(?:FILE|PATH|DIR|URL|NAME|VARIABLE)$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?i:your|example|placeholder|dummy|changeme|x{6})")
_NAMES_A_KEY = re.compile(
    r"api_?(key|token)$|(access|auth|bearer|hf)_?token$|(secret|subscription)_key$|client_secret$"
)
_NAMES_A_KEY_OF_AN_LLM = re.compile(r"^(key|token|secret|auth)$|(authorization|password|passwd|credentials?)$")
_MAY_NAME_A_KEY = re.compile(r"(key|token|secret|authorization|password)$")
_NAMES_NO_KEY = re.compile(r"(^|_)(cache|idempotency|answer|sort|stop|start|end|[be]os|pad)_?(key|token)$")
_NO_KEY = re.compile(r"(?i).{0,5}|ollama|not.?needed|.*\.(json|toml|txt|csv|pem)")
_KEY_IN_URL = re.compile(r"(?i)(?<=://)[^/\s@:]*:[^/\s]+(?=@)|(?<=[?&])[\w-]*(?:key|token|secret|password)=[^&\s]+")
_SHORTEST = 12
HIDDEN = "[key]"
_given: set[str] = set()


def _shape(start: str, rest: str) -> re.Pattern[str]:
    """A pattern that opens with plain text is searched many times faster, so what precedes it is checked after."""
    return re.compile(rf"{start}(?:(?<![A-Za-z0-9_-]{start})|(?<=\\[nrt]{start}))({rest})", re.ASCII)


_SHAPES = {
    "an Anthropic key": _shape("sk-ant-", r"[\w-]{20,}"),
    "an OpenRouter key": _shape("sk-or-", r"[\w-]{20,}"),
    "a key like OpenAI's": _shape("sk-", r"(?:[\w-]{0,200}?[-_])??[A-Za-z0-9]{16}[\w-]*"),
    "a Google key": _shape("AIza", r"[\w-]{35}(?![\w+/-])"),
    "a Hugging Face token": _shape("hf_", r"[A-Za-z0-9]{30,}"),
    "a Groq key": _shape("gsk_", r"[A-Za-z0-9]{30,}"),
    "an AWS key": _shape("AKIA", r"[A-Z2-7]{16}(?![\w+/-])"),
    "a GitHub token": _shape("gh", r"[pousr]_[A-Za-z0-9]{36,}"),
    "a fine-grained GitHub token": _shape("github_pat_", r"\w{40,}"),
    "a bearer token": _shape("Bearer ", r"(?=[A-Za-z._~+/-]{0,200}\d)[\w.~+/-]{16,}=*"),
}


def find_key(text: str) -> str | None:
    """What kind of key ``text`` holds, in words that never quote it, or None.

    It knows the well-known providers' shapes, and the values of this process's environment variables whose names
    say that they are secret, and those that were passed to ``remember``.

    >>> find_key("token = 'hf_" + "aB3dE5gH7j" * 4 + "'"), find_key("a risk-free task, in sk-learn")
    ('a Hugging Face token', None)
    """
    return next((kind for kind, _ in _keys_in(text)), None)


def without_keys(text: str) -> str:
    """
    >>> without_keys("Bad value 'sk-" + "aB3dE5gH7j" * 4 + "'.")
    "Bad value '[key]'."
    """
    for key in sorted({key for _, key in _keys_in(text)}, key=len, reverse=True):
        text = text.replace(key, HIDDEN)
    return text


def keys_among(values: Mapping[str, Any], *, for_llm: bool) -> Iterator[tuple[str, str]]:
    """Each key in some named values at any depth, after the outermost name.

    A name such as ``secret`` is enough among an LLM's options. In a model it may be part of the story.

    >>> list(keys_among({"extra": {"headers": [{"X-Api-Key": "hunter2"}]}, "stop_token": "</s>"}, for_llm=True))
    [('extra', 'hunter2')]
    """
    for name, value in values.items():
        yield from ((name, key) for key in _keys_under(name, value, for_llm))


def refuse_keys(values: Mapping[str, Any], noun: str, remedy: str, *, for_llm: bool) -> None:
    """For values that would be recorded. ``noun`` is what each is, such as "parameter"."""
    for name, _ in keys_among(values, for_llm=for_llm):
        raise InputError(
            f"The {noun} {without_keys(name)} seems to hold a key or a password, which would be written into the "
            f"run's folder. Put the key in an environment variable, and {remedy}."
        )


def hidden(options: Mapping[str, Any]) -> dict[str, Any]:
    """LLM options as they may be shown.

    >>> hidden({"api_key": "hunter2", "url": "https://ann:hunter2@a.test", "headers": {"Authorization": "hunter2"}})
    {'api_key': '[key]', 'url': 'https://[key]@a.test', 'headers': {'Authorization': '[key]'}}
    """
    return {name: _hidden_under(name, value) for name, value in options.items()}


def remember(key: str) -> None:
    """Have ``find_key`` know a key that was given as an option, since a back end's errors may quote it."""
    if _could_be_a_key(key):
        _given.add(key)


def _keys_under(name: object, value: Any, for_llm: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for inner, item in value.items():
            yield from _keys_under(inner, item, for_llm)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _keys_under(name, item, for_llm)
    elif isinstance(value, str | int) and _is_a_key_by_name(str(name), str(value), for_llm):
        yield str(value)
    elif isinstance(value, str):
        yield from _KEY_IN_URL.findall(value) if "://" in value else ()
        yield from (key for _, key in _keys_in(value))


def _hidden_under(name: object, value: Any) -> Any:
    if isinstance(value, Mapping):
        shown = {inner: _hidden_under(inner, item) for inner, item in value.items()}
        return value if shown == value else shown
    if isinstance(value, list | tuple):
        items = [_hidden_under(name, item) for item in value]
        return value if items == list(value) else items
    for key in list(_keys_under(name, value, for_llm=True)):
        value = str(value).replace(key, HIDDEN)
    return value


def _is_a_key_by_name(name: str, value: str, for_llm: bool) -> bool:
    name = name.lower().replace("-", "_")
    if _NAMES_A_KEY.search(name) or (for_llm and _NAMES_A_KEY_OF_AN_LLM.search(name)):
        return not _NO_KEY.fullmatch(value)
    if not _MAY_NAME_A_KEY.search(name) or _NAMES_NO_KEY.search(name) or _NO_KEY.fullmatch(value):
        return False
    return bool(re.fullmatch(r"[\w.~+/=:-]+", value, re.ASCII)) and _could_be_a_key(value)


def _keys_in(text: str) -> Iterator[tuple[str, str]]:
    if len(text) < _SHORTEST:
        return
    yield from (("a key that was given as an LLM option", key) for key in tuple(_given) if key in text)
    for name, value in sorted(os.environ.items()):
        is_secret = _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name)
        if is_secret and _could_be_a_key(value) and value.strip() in text:
            yield f"the value of the environment variable {name}", value.strip()
    for kind, shape in _SHAPES.items():
        yield from ((kind, found[0]) for found in shape.finditer(text) if _could_be_a_key(found[1]))


def _could_be_a_key(value: str) -> bool:
    """Whether it is unlike a word, a number, a path and a placeholder.

    >>> [_could_be_a_key(value) for value in ("sk-no-key-required", "YOUR_KEY_HERE_123", "/run/keys/lab2.pem")]
    [False, False, False]
    """
    if (
        len(value) < _SHORTEST
        or len(set(value)) < 8
        or _PLACEHOLDER.search(value[:24])
        or re.match(r"[~.]?/\w+/", value)
    ):
        return False
    has_digit, has_both_cases = re.search(r"\d", value), re.search("[a-z]", value) and re.search("[A-Z]", value[1:])
    is_jumbled = has_digit or (len(value) >= 20 and has_both_cases) or re.search("[A-Z]{16}", value)
    return bool(is_jumbled and re.search("[A-Za-z]", value))
