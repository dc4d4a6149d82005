"""Exchanging names in a text, both ways at once."""

import re
from collections.abc import Iterable, Sequence

from llmabm.errors import InputError
from llmabm.llm.parse import SPACED_LETTER

Pair = tuple[str | Sequence[str], str | Sequence[str]]
"""Two sides. A side may list several names, and the first is the one that the other side becomes."""

_ENDS_SENTENCE = re.compile(r"\s*$|\n| +(?:The|Then|This|It|He|She|They|But|An?|In)\b")


class Swap:
    """A function of a text that exchanges names in it, both ways at once.

    It takes whole words, the longest name first, and keeps their case. "China" is not "china", nor "US" "us".

    Args:
        pairs: Each has two sides. A side is a name, or a list whose first name is what the other side becomes.

    Raises:
        InputError: A side has no name or a blank one, or a name would become two different ones.

    >>> swap = Swap([("China", ["America", "the US"]), ("yuan", "dollar")])
    >>> swap("Yuan falls as the US tells us to buy CHINA's machinery.")
    "Dollar falls as China tells us to buy AMERICA's machinery."

    A name paired with itself stays, with any shorter name inside it.

    >>> Swap([("China", "America"), ("Latin America", "Latin America")])("China courts Latin America")
    'America courts Latin America'
    """

    def __init__(self, pairs: Iterable[Pair]) -> None:
        becomes: dict[str, str] = {}
        for pair in pairs:
            left, right = map(_names, pair)
            for names, other in (left, right), (right, left):
                for name in names:
                    if becomes.setdefault(name, other[0]) != other[0]:
                        raise InputError(f"{name!r} cannot become both {becomes[name]!r} and {other[0]!r}.")
        self._rules = sorted(becomes.items(), key=lambda rule: (-len(rule[0]), rule[0].islower()))
        names_in_order = "|".join(f"({_pattern(name)})" for name, _ in self._rules)
        self._pattern = re.compile(rf"(?<!{SPACED_LETTER})(?:{names_in_order or '(?!)'})(?!{SPACED_LETTER}|\$)")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text)

    def _replacement(self, match: re.Match[str]) -> str:
        found, (name, other) = match[0], self._rules[(match.lastindex or 1) - 1]
        if name == other:
            return found
        if found.isupper() and not name.isupper():
            return other.upper()
        if found.endswith(".") and _ENDS_SENTENCE.match(match.string, match.end()) and not other.endswith("."):
            other += "."
        opens_sentence = re.search(r"(^|[.!?]\s|\n)\W*$", match.string[max(0, match.start() - 8) : match.start()])
        if found[0].isupper() and (name[0].islower() or opens_sentence):
            return other[0].upper() + other[1:]
        return other


def _names(side: str | Sequence[str]) -> list[str]:
    names = [" ".join(name.split()) for name in ([side] if isinstance(side, str) else side)]
    if not names or "" in names:
        raise InputError(f"Each side of a swap needs a name, and none can be blank: {side!r}.")
    return names


def _pattern(name: str) -> str:
    """A word with a capital matches as written or all in capitals, and any other in every case."""
    words = [re.escape(word).replace("'", "['\u2019]") for word in name.split()]
    return r"\s+".join(f"(?i:{word})" if word.islower() else f"(?:{word}|{word.upper()})" for word in words)
