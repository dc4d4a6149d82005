"""Recognising a key or a password, so that it can be kept out of whatever is written or shown."""

import os
import re
from collections.abc import Iterator

_SECRET_NAME = re.compile(r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD)(?:_|\d*$)", re.IGNORECASE)
_ABOUT_A_SECRET = re.compile(r"_(?:FILE|PATH|DIR|URL|NAME|VARIABLE)$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?i:your|example|placeholder|dummy|changeme|x{6})")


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
    say that they are secret.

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
        text = text.replace(key, "[key]")
    return text


def _keys_in(text: str) -> Iterator[tuple[str, str]]:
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
    if len(value) < 12 or len(set(value)) < 8 or _PLACEHOLDER.search(value[:24]) or re.match(r"[~.]?/\w+/", value):
        return False
    has_digit, has_both_cases = re.search(r"\d", value), re.search("[a-z]", value) and re.search("[A-Z]", value[1:])
    is_jumbled = has_digit or (len(value) >= 20 and has_both_cases) or re.search("[A-Z]{16}", value)
    return bool(is_jumbled and re.search("[A-Za-z]", value))
