"""What a player's words literally hold: numbers, names, and quotations of a secret. No LLM is asked."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from text_to_num import alpha2digit

from llmabm.cognition.quotation import SENTENCE_END
from llmabm.errors import InputError
from llmabm.llm.parse import SPACED_LETTER

DIGITS_ALONE = "digits"
CUT = "[...]"
_NUMBER = re.compile(
    r"(?<![\d.,])(?P<minus>(?<![\w%-])(?:-|minus )[$£€]?)?(?<![A-Za-z])"
    r"(?P<whole>\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,15})(?:\.(?P<decimals>\d{1,9}))?"
    r"(?![\dA-Za-z]|\.\d)(?P<percent> ?(?:%|per ?cent))?"
)
_OTHER_MARKS = str.maketrans(".,", ",.")


def numbers_in(words: str, language: str, *, percentages: bool = False) -> list[int | float]:
    """Each number once, in order. "3rd" and "5k" hold none.

    >>> numbers_in("On the 3rd I pay twenty-five, not $1,200 or 2.5, and 10% later.", "en")
    [25, 1200, 2.5]
    >>> numbers_in("Doy veinte, no 1.200", "es")
    [20, 1200]
    """
    text = unicodedata.normalize("NFKC", words).replace("\u2212", "-")
    if language != DIGITS_ALONE:
        try:
            text = alpha2digit(text, language, threshold=0)
        except ValueError:
            raise InputError(
                f"Numbers cannot be read as words in the language {language!r}. Set the prompt llmabm_number_language "
                f"to one of de, en, es, fr, it, nl and pt, or else to {DIGITS_ALONE!r}."
            ) from None
    if language not in ("en", DIGITS_ALONE):
        text = re.sub(r"(?<=\d)[.,](?=\d)", lambda mark: mark[0].translate(_OTHER_MARKS), text)
    found = [each for each in _NUMBER.finditer(text) if percentages or not each["percent"]]
    return list(dict.fromkeys(map(_value, found)))


def _value(number: re.Match[str]) -> int | float:
    whole, decimals = number["whole"].replace(",", ""), number["decimals"] or "0"
    return (float(f"{whole}.{decimals}") if int(decimals) else int(whole)) * (-1 if number["minus"] else 1)


def names_in(words: str, names: Iterable[str]) -> list[str]:
    """Those that are written whole, or by a part that no other name has.

    >>> names_in("I pay ann's friend, Dr Roy.", ["Ann Lee", "Anna Lee", "Uma Roy", "Player 1"])
    ['Ann Lee', 'Uma Roy']
    """
    parts = {name: set(re.findall(r"[^\W\d_]{2,}", name.casefold())) for name in names}
    uses = Counter(part for own in parts.values() for part in own)
    spellings = {name: [name, *(part for part in own if uses[part] == 1)] for name, own in parts.items()}
    return [name for name, own in spellings.items() if any(_as_words([each]).search(words) for each in own)]


def without_secrets(words: str, secrets: Iterable[str]) -> str:
    """Cut out each sentence of a secret that is repeated word for word.

    >>> without_secrets("I smile, to make  friends!", ["Make friends. Spend nothing."])
    'I smile, to [...]!'
    """
    for secret in secrets:
        for sentence in SENTENCE_END.sub(lambda end: f"{end[0]}\n", secret).splitlines():
            if own := re.findall(r"\w+", sentence):
                words = _as_words(own).sub(CUT, words)
    return words


def _as_words(words: list[str]) -> re.Pattern[str]:
    joined = r"\W+".join(map(re.escape, words))
    return re.compile(rf"(?<!{SPACED_LETTER}){joined}(?!{SPACED_LETTER})", re.IGNORECASE)
