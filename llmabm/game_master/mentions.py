"""What a player's words literally hold: numbers, names, and quotations of a secret. No LLM is asked."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction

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
_DOZENS = re.compile(r"\b(half(?: a)?|a|\d{1,3})[ -]dozen\b", re.IGNORECASE)
SHARES = {
    "all": Fraction(1),
    "half": Fraction(1, 2),
    "a third": Fraction(1, 3),
    "two thirds": Fraction(2, 3),
    "a quarter": Fraction(1, 4),
    "three quarters": Fraction(3, 4),
}
_SHARE = rf"(?P<share>{'|'.join(SHARES)})"
_OWN_SHARE = re.compile(rf"(?<!nearly )(?<!almost )(?<!than )(?<!not )\b{_SHARE} (?:of )?my\b", re.IGNORECASE)
_HOLDINGS = re.compile(r"\byou (?:now |still )?(?:have|own|hold) (.*?)(?:[.!?](?!\d)|$)", re.IGNORECASE | re.MULTILINE)


def numbers_in(words: str, language: str, *, percentages: bool = False, units: Sequence[str] = ()) -> list[int | float]:
    """Each number once, in order. "3rd" and "5k" hold none. In English, "a" is one where it counts one of ``units``.

    >>> numbers_in("On the 3rd I pay twenty-five, not $1,200 or 2.5, and 10% later.", "en")
    [25, 1200, 2.5]
    >>> numbers_in("Doy veinte, no 1.200", "es")
    [20, 1200]
    >>> numbers_in("For a hug I pay a coin, or two dozen.", "en", units=["coins"])
    [1, 24]
    """
    text = unicodedata.normalize("NFKC", words).replace("\u2212", "-")
    if language == "en":
        text = re.sub(rf"\b{_SHARE}\b(?= of| my)|(?<=[a-z])-(?=[a-z])", " ", text, flags=re.IGNORECASE)
    if language != DIGITS_ALONE:
        try:
            text = alpha2digit(text, language, threshold=0)
        except ValueError:
            raise InputError(
                f"Numbers cannot be read as words in the language {language!r}. Set the prompt llmabm_number_language "
                f"to one of de, en, es, fr, it, nl and pt, or else to {DIGITS_ALONE!r}."
            ) from None
    if language == "en":
        text = _DOZENS.sub(_dozens, re.sub(r"(?<=\d) and a half\b", ".5", text))
        if {"dollars", "euros", "pounds"} & set(units) and "cents" not in units:
            text = re.sub(r"[\d.,]+ (?:cents?|pence)\b", " ", text)  # 50 cents are not 50 dollars.
        for unit in units:
            text = re.sub(rf"\ban? (?:single )?(?={re.escape(unit.removesuffix('s'))}\b)", "1 ", text, flags=re.I)
    elif language != DIGITS_ALONE:
        text = re.sub(r"(?<=\d)[.,](?=\d)", lambda mark: mark[0].translate(_OTHER_MARKS), text)
    found = [each for each in _NUMBER.finditer(text) if percentages or not each["percent"]]
    return list(dict.fromkeys(map(_value, found)))


def _dozens(found: re.Match[str]) -> str:
    count = found[1].lower()
    return str(6 if count.startswith("half") else 12 if count == "a" else 12 * int(count))


def shares_in(words: str, language: str) -> dict[str, Fraction]:
    """Exact shares of what the speaker has, in English alone.

    >>> shares_in("All of you get half my pie and nearly all my jam.", "en")
    {'half': Fraction(1, 2)}
    """
    return {each.lower(): SHARES[each.lower()] for each in _OWN_SHARE.findall(words)} if language == "en" else {}


def held_in(situation: str, units: Sequence[str]) -> int | None:
    """How many of these units a player is told that it has, if it is told just one such number.

    >>> held_in("The pot has 5 coins. You have 1,200 coins, 3 eggs.", ["coins"])
    1200
    """
    amounts = {
        _value(number)
        for told in _HOLDINGS.findall(situation)
        for number in _NUMBER.finditer(told)
        if told[number.end() :].startswith(tuple(f" {unit}" for unit in units))
    }
    return amount if len(amounts) == 1 and isinstance(amount := amounts.pop(), int) else None


def _value(number: re.Match[str]) -> int | float:
    whole, decimals = number["whole"].replace(",", ""), number["decimals"] or "0"
    return (float(f"{whole}.{decimals}") if int(decimals) else int(whole)) * (-1 if number["minus"] else 1)


def names_in(words: str, names: Iterable[str]) -> list[str]:
    """Those that are written whole, or by a part that no other name has. A possessive may lack its apostrophe.

    >>> names_in("I pay anns friend, Dr Roy.", ["Ann Lee", "Anna Lee", "Uma Roy", "Player 1"])
    ['Ann Lee', 'Uma Roy']
    """
    parts = {name: set(re.findall(r"[^\W\d_]{2,}", name.casefold())) for name in names}
    uses = Counter(part for own in parts.values() for part in own)
    spellings = {name: [name, *(part for part in own if uses[part] == 1)] for name, own in parts.items()}
    for own in spellings.values():
        own += [f"{each}s" for each in own if each.isalpha() and not uses[f"{each.casefold()}s"]]
    return [name for name, own in spellings.items() if any(_as_words([each]).search(words) for each in own)]


def without_numbered(words: str, names: Iterable[str]) -> str:
    """A number in a name is no amount.

    >>> without_numbered("I pay player 12 twelve coins.", ["Player 1", "Player 12"])
    'I pay [...] twelve coins.'
    """
    for name in names:
        if re.search(r"\D \d", name):
            words = _as_words(name.split()).sub(CUT, words)
    return words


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
