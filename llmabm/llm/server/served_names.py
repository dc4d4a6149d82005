"""Whether the model that a server says has answered is the one that was asked for."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from llmabm.llm.server.providers import Provider

_DATE = re.compile(r"(?<=[-@])(20\d\d-\d\d-\d\d|20\d{6}|\d\d-20\d\d|\d\d-\d\d|\d{4}|00\d)(?![\da-z])")
_PRECISION = re.compile(
    r"(?<![a-z\d])(i?q\d(_[a-z\d]{1,2}(?![a-z\d]))*|b?fp?(8|16|32)|mxfp4|\d-?bit|int[48])(?![a-z\d])"
)
_PACKAGING = re.compile(
    r"\.(gguf|bin)$|-\d{5}-of-\d{5}|(sha256-)?[\da-f]{40,}|(-v?\d)?:\d+$|:(free|nitro|floor|exacto)$|\blatest\b"
)
_VENDOR = re.compile(r"^([a-z]+\.)+(?=[a-z])")  # Bedrock's us.openai.gpt-oss-20b.
_WORD = re.compile(r"\d+(?:\.\d+)*(?:[a-z](?![a-z]))?|[a-z]+")
_OFTEN_LEFT_OUT = re.compile(r"instruct|it|chat|preview|exp|hf|gguf|mlx|qat|ud|awq|gptq|v|a|[\d.]+[bm]?")


class _Name(NamedTuple):
    words: list[str]
    date: set[str]
    precision: set[str]

    @property
    def has_version(self) -> bool:
        """With no version or size, as in "default" or "deepseek-chat", a name stands for no one model."""
        return any(word[0].isdigit() for word in self.words)


@dataclass(frozen=True)
class NameCheck:
    """``expected`` is the LLM option answers_as. ``rivals`` are the other models that a run asks of this server."""

    asked: str
    expected: str | None
    rivals: tuple[str, ...]
    provider: Provider
    listed: Callable[[], list[dict[str, Any]]]

    def other_model(self, served: str) -> str | None:
        """The name of the model that answered, if that is not the one that was asked for."""
        if self.provider.answers_any_name and served == self.asked and len(listed := self.listed()) == 1:
            served = str(listed[0].get("id"))
        if self.expected:
            return None if not served or is_named(self.expected, served) else served
        return None if served in ("", self.asked) or self._is_another_name(served) else served

    def _is_another_name(self, served: str) -> bool:
        asked = _parsed(self.asked)
        if self.provider.has_deployments:
            return True
        if is_named(self.asked, served):
            as_exact = (each for each in self.rivals if len(_parsed(each).words) >= len(asked.words))
            return not any(is_named(each, served) for each in as_exact)
        if self.provider.address:
            return not asked.has_version
        roots = {str(model.get("id")): model.get("root") for model in self.listed()}
        if roots.get(served) and roots[served] == roots.get(self.asked):  # vLLM lists each of its aliases.
            return True
        if self.asked in roots:  # A gateway's alias. A server that has not loaded a model lists the other too.
            return not asked.has_version and not any(is_named(each, served) for each in roots)
        return len(roots) == 1 and not self.rivals and not (asked.has_version and _parsed(served).has_version)


def is_named(asked: str, served: str) -> bool:
    """Whether ``served`` is a fuller name for ``asked``, or is a path with such a name in it.

    >>> [is_named("gpt-4o", served) for served in ("openai/gpt-4o-2024-08-06", "gpt-4o-mini", "gpt-4")]
    [True, False, False]
    """
    short = _parsed(asked)
    return asked == served or any(_abbreviates(short, _parsed(part)) for part in re.split(r"[/\\]", served))


def _abbreviates(short: _Name, full: _Name) -> bool:
    if not short.words or not set(short.words) <= set(full.words):
        return False
    details = (short.date, full.date), (short.precision, full.precision)
    if any(one and other and one != other for one, other in details):
        return False
    start = min(map(full.words.index, short.words))
    maker, rest = full.words[:start], set(full.words[start:]) - set(short.words)
    return not short.has_version or (all(map(str.isalpha, maker)) and all(map(_OFTEN_LEFT_OUT.fullmatch, rest)))


@functools.lru_cache(maxsize=1024)
def _parsed(name: str) -> _Name:
    """
    >>> _parsed("bartowski/Meta-Llama-3_1-8B-2407-Q4_K_M.gguf")
    _Name(words=['meta', 'llama', '3.1', '8b'], date={'2407'}, precision={'q4'})
    """
    text = _VENDOR.sub("", _PACKAGING.sub("", re.split(r"[/\\]", name.lower().rstrip("/"))[-1]))
    date = {found[0].replace("-", "")[-4:] for found in _DATE.finditer(text)}
    precision = {found[0].partition("_")[0].replace("p", "") for found in _PRECISION.finditer(text)}
    text = _PRECISION.sub("", _DATE.sub("", text))
    text = re.sub(r"(?<=\d)[-_p](?=\d(?![\da-z.]))", ".", text)
    return _Name([word.removesuffix(".0") for word in _WORD.findall(text)], date, precision)
