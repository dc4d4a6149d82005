"""Reading an option or a rating out of a reply, in any language. A reader returns None rather than guess."""

import json
import re
import unicodedata
from collections.abc import Sequence

_DECORATION = " \t\r\n*_`\"'\u201c\u201d\u2018\u2019()[]#>"
# Words that announce an answer: "Answer:", "My choice is", "I would pick option".
_LEAD_IN = re.compile(
    r"(?:(?:the |my |our )?(?:final |own )?(?:answer|choice|rating|response|vote|pick|decision|score)"
    r"(?: is| would be)?[*_]*\s*[:=]?"
    r"|i(?:'d|'ll| would| will)? (?:choose|chose|pick|select|prefer|say|back|go with|vote for|rate it|give it)"
    r":?(?: an?(?= \d))?|option)"
    r"(?: the)?(?: (?:option|symbol|letter))?(?![^\W_])",
    re.IGNORECASE,
)
# What may follow an answer: the end, the end of a sentence or line, or a reason.
_TAIL = re.compile(r"[*_`\"'\u201d\u2019)\]]*(?:$|[.!]+[*_\"'\u201d]*(?:\s|$)|[ \t]*\n|,? (?:because|since)\b)", re.I)
_SECOND_THOUGHT = re.compile(r"\b(?:no|not|never|wrong|incorrect|actually|wait|instead)\b|n['\u2019]t\b", re.I)
_DECLINING = re.compile(
    r"(?:(?:I'm |I am )?sorry|I apologi[sz]e|as an AI[^,]*)?[,.]? ?(?:but )?"
    r"I(?: can't| cannot| can not| won't| will not|(?:'m| am) (?:not able|unable) to) "
    r"(?:help|assist|comply|do|provide|rewrite|fulfil|engage|continue)",
    re.IGNORECASE,
)
_WORD_LIKE = {"i", "a"}

SPACED_LETTER = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af]"
"""A letter that would make the word beside it a longer one. In Chinese, Thai and the like, words have no such edges."""
SENTENCE_ENDS = "。｡！？।॥؟۔։።፧။។៕།᠃᙮"  # noqa: RUF001
"""The marks that end a sentence in scripts other than the Latin one. No space need follow them."""

_QUOTES = "„“”‚‘’«»‹›「」『』【】〈〉《》¡"  # noqa: RUF001
_PUNCTUATION = str.maketrans(dict.fromkeys(_QUOTES, '"') | dict.fromkeys("。।۔։።", ". ") | dict.fromkeys("、،", ","))  # noqa: RUF001
# A label is listed, since any word might be "Wrong:" or the name of another speaker.
_MY = "die|meine|la|le|ma|mon|mi|el|a|minha|la mia|mijn|het|mitt|mit|moja|мой|моя|我的|私の|제"
_ANSWER = (
    "antwort|wahl|auswahl|bewertung|réponse|choix|respuesta|elección|resposta|escolha|risposta|scelta|antwoord|keuze"
    "|svar|vastaus|odpowiedź|odpověď|válasz|răspuns|cevap|yanıt|jawaban|jibu|câu trả lời|trả lời|απάντηση|ответ|выбор"  # noqa: RUF001
    "|оценка|відповідь|отговор|答案|回答|答え|答|选择|選擇|選択|评分|評価|답변|대답|답|الإجابة|الجواب|پاسخ|جواب|תשובה|उत्तर"
    "|जवाब|উত্তর|คำตอบ"
)
_IS = "ist|lautet|est|es|é|è|is|är|er|to|是|为|は"
_I_CHOOSE = "ich wähle|je choisis|elijo|escolho|scelgo|ik kies|wybieram|я выбираю|我选择?|我選擇?"
_LABEL = rf"(?:(?:{_MY}) ?)?(?:{_ANSWER})[*_]*(?: ?(?:{_IS})(?![a-z]) ?:?| ?[:=])|(?:{_I_CHOOSE}) ?:?"
_MARKUP = r"[\s*_\"]*"
_LISTED = re.compile(rf"{_MARKUP}\(?([A-Za-z]|\d{{1,2}})[).:]{_MARKUP}\s")
_NO = {"no", "nein", "non", "não", "nee", "nej", "nie", "нет", "ні", "いいえ", "不", "否"}
_DENIAL = re.compile(r"(?<!\w)(?:no|not|never|nicht|pas|niet|não|не)(?!\w)|n't(?!\w)|不|ない|ません", re.IGNORECASE)
_HEDGE = re.compile(
    r"(?<!\w)(?:but|or|if|unless|maybe|perhaps|possibly|though|although|however|actually|wait|instead|except|depends"
    r"|aber|oder|wenn|vielleicht|mais|ou|si|peut-être|pero|o|quizás?|mas|se|talvez|ma|forse|maar|misschien|но|или|если"
    r"|может)(?!\w)|但|或|如果|也许|可能|でも|しかし|または|かも|[?؟¿]",
    re.IGNORECASE,
)
_UNABLE = re.compile(r"(?:cannot|can't|won't|unable to|don't) (?:answer|say|know|help|assist|decide)", re.IGNORECASE)


def declines(text: str) -> bool:
    """Whether a reply opens by refusing its task, which a server need not flag.

    >>> declines("I'm sorry, but I can't assist with that."), declines("Officials say that they can't help.")
    (True, False)
    """
    return bool(_DECLINING.match(text.lstrip(_DECORATION).replace("\u2019", "'")))


def read_option(text: str, options: Sequence[str], prefill: str = "") -> int | None:
    """The index of the option that ``text`` plainly gives as its answer.

    The option must open the reply, after any markup, the ``prefill`` or a label such as "Answer:". What follows may
    explain, but not hedge, name another option or take the answer back.

    >>> [read_option(text, ["Nein", "Ja"]) for text in ("Antwort: „Ja“", "b) Ja, gern.", "Ja, oder nein.")]
    [1, 1, None]
    """
    if text in options:
        return options.index(text)
    plain = [_plain(option) for option in options]
    if (index := _opening_option(text, options)) is None and len(set(plain)) == len(plain):
        own = f"|{re.escape(_plain(prefill))}" if prefill.strip() else ""
        text = re.sub(rf"\A{_MARKUP}(?:{_LABEL}{own})", "", _plain(text), count=1, flags=re.IGNORECASE)
        text = re.sub(r"(?:です|입니다)(?=[.!]|\Z)", "", text) if text not in plain else text
        if (index := _with_comment(text, plain)) is None:
            index = _listed(text, plain)
    if index is None or _names_another(_plain(text), plain[index], plain) or _takes_back(_plain(text), plain[index]):
        return None
    return index


def read_rating(text: str, scale: Sequence[str], prefill: str = "") -> int | None:
    """Like ``read_option``, and "7/10" or "7 out of 10" is 7 on a scale that ends at 10."""
    return read_option(re.sub(rf"(?<=\d) ?(?:/|out of) ?{scale[-1]}(?!\d|\.\d)", "", _plain(text)), scale, prefill)


def _opening_option(text: str, options: Sequence[str]) -> int | None:
    """As in "**B**" or "I choose b.": the option ends its sentence."""
    text = text if text in options else text.strip()
    if fenced := re.fullmatch(r"```(?:\w*\n)?(.*?)```", text, re.DOTALL):
        text = fenced[1].strip()
    if text in options:
        return options.index(text)
    text = _only_value(text).lstrip(_DECORATION)
    readings = [text]
    if lead_in := _LEAD_IN.match(text):
        readings.append(text[lead_in.end() :].lstrip(_DECORATION))
    elif text.startswith("I ") and "I" not in options:  # As in "I don't know".
        readings.append(text[2:].replace("\u2019", "'").replace("do not ", "don't ", 1))
    flags = re.IGNORECASE if len({option.casefold() for option in options}) == len(options) else re.NOFLAG
    longest_first = sorted(range(len(options)), key=lambda index: -len(options[index]))
    for reading in readings:
        for index in longest_first:
            head = re.match(re.escape(options[index]), reading, flags)
            if head and (tail := _TAIL.match(reading, head.end())):
                others = [option for option in options if option != options[index]]
                return None if _wavers(reading[tail.end() :], others, flags) else index
    return None


def _only_value(text: str) -> str:
    """The answer inside a JSON object such as {"answer": "b"}; any other text as it is."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(data, dict):
        return text
    values = [value for key, value in data.items() if _LEAD_IN.fullmatch(key.replace("_", " "))]
    return str(values[0]) if len(values) == 1 and isinstance(values[0], str | int) else text


def _wavers(rest: str, others: Sequence[str], flags: re.RegexFlag) -> bool:
    for option in others:
        # "I" and "a" are also words: before a lower-case word they are not the option.
        word_use = r"(?!['\u2019]| (?!(?:is|or|and|too|instead)\b)(?-i:[a-z]))" if option.lower() in _WORD_LIKE else ""
        if re.search(rf"(?<![^\W_]){re.escape(option)}(?![^\W_]){word_use}", rest, flags):
            return True
    return bool(_SECOND_THOUGHT.search(" ".join(rest.split()[:4])))


def _takes_back(text: str, chosen: str) -> bool:
    """As in "Ja. Eigentlich nicht.": a denial in the few words that make up the next sentence."""
    after = re.search(rf"{re.escape(chosen)}\W*?[.!]\s+((?:\w+\s){{0,2}}\w+)\s*(?:[.!]|\Z)", text, re.IGNORECASE)
    return bool(after and _DENIAL.search(after[1]) and chosen.lower() not in _NO)


def _plain(text: str) -> str:
    text = re.sub(r"(?<=\w)\u2019(?=\w)", "'", text).replace("\uff0c", ", ").replace("\uff01", "! ")
    text = re.sub(r"(?<=«)\s|\s(?=»)", "", unicodedata.normalize("NFKC", text)).translate(_PUNCTUATION)
    return re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text).strip()


def _with_comment(text: str, options: Sequence[str]) -> int | None:
    """As in "Yes, I do." The comment may neither hedge nor name another option."""
    if (index := _opening_option(text, options)) is not None:
        return index
    head, *comment = re.split(r"[,;](?!\d)| [-\u2013] |\u2014", text, maxsplit=1)
    if not comment or (index := _opening_option(head.strip(), options)) is None or options[index].lower() in _WORD_LIKE:
        return None
    sentence, *later = re.split(r"[.!]\s|\n", comment[0].strip(), maxsplit=1)
    denies = _DENIAL.search(" ".join(sentence.split()[:4])) and options[index].lower() not in _NO
    if denies or _HEDGE.search(sentence) or _UNABLE.search(sentence) or _regrades(sentence, options[index], options):
        return None
    # The checks on what follows an answer, which look for second thoughts in its first words.
    followed = f"It is just so: {comment[0]}", *later
    return index if all(_opening_option(f"{head.strip()}. {rest}", options) == index for rest in followed) else None


def _regrades(comment: str, chosen: str, options: Sequence[str]) -> bool:
    """As in "7, out of 100", or "Agree, strongly" where "Strongly agree" is an option."""
    if chosen[-1:].isdigit() and re.search(r"\d", comment):
        return True
    own, said = _words(chosen), _words(f"{chosen} {comment}")
    return any(own < _words(option) <= said for option in options)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _listed(text: str, options: Sequence[str]) -> int | None:
    """As in "b) Yes", where the letter or number is the option's own place in the list."""
    if not (listed := _LISTED.match(text)) or listed[1].lower() in (option.lower() for option in options):
        return None
    place = int(listed[1]) - 1 if listed[1].isdigit() else ord(listed[1].lower()) - ord("a")
    return place if _with_comment(text[listed.end() :], options) == place else None


def _names_another(text: str, chosen: str, options: Sequence[str]) -> bool:
    """In a script with no spaces, a word has no edges to look for."""
    rest = text.replace(chosen, " ", 1)
    others = [
        option for option in options if option != chosen and unicodedata.east_asian_width(option[:1] or " ") == "W"
    ]
    return any(other in (rest.replace(chosen, " ") if other in chosen else rest) for other in others)
