"""Where a sentence or a quotation ends, in any script."""

import re

from llmabm.llm.parse import SENTENCE_ENDS, SPACED_LETTER

QUESTION_MARKS = "?？؟፧"  # noqa: RUF001
_CLOSED_BY = {'"': '"”', "“": '”"', "„": '“”"', "”": "”", "«": "»", "»": "«»", "「": "」", "『": "』"}
OPENING = tuple(_CLOSED_BY)
_MARK = re.compile('["“„”«»「」『』]')
_END = rf"(?<!\bDr)(?<!\bMr)(?<!\bMs)(?<!\bMrs)(?:[.!?…](?!{SPACED_LETTER}|[.!?])|[{SENTENCE_ENDS}])"
SENTENCE_END = re.compile(rf"{_END}(?:[”»」』]|\"(?!\w))*")
"""With any quotation marks that close there."""
_AFTER_A_SENTENCE = re.compile(rf"{_END}\Z")


def closing_place(text: str, opened_with: str = '"') -> int | None:
    """Where a quotation closes that was opened just before ``text``. Quotations inside it are passed over.

    >>> closing_place('It says "Go!" here." He left.'), closing_place('A 6" pipe says "Go!"')
    (19, None)
    """
    return _read_marks(text, opened_with)[0]


def is_in_a_quotation(text: str, place: int) -> bool:
    """Whether a quotation that opens in ``text`` before this place closes after it.

    >>> [is_in_a_quotation(text, 9) for text in ("Il dit « Non. Jamais. »", "Il dit « Non. Jamais.")]
    [True, False]
    """
    return any(start < place <= end for start, end in _read_marks(text, '"')[1])


def _read_marks(text: str, opened_with: str) -> tuple[int | None, list[tuple[int, int]]]:
    """Where the outer quotation closes, and the two ends of each one inside it."""
    inner: list[re.Match[str]] = []
    spans: list[tuple[int, int]] = []
    closing = _CLOSED_BY[opened_with] + "»" * (opened_with == '"')  # A French reply closes our prefill in its own way.
    marks = list(_MARK.finditer(text))
    for mark in marks:
        before, after = text[: mark.start()], text[mark.end() :]
        if inner and mark[0] in _CLOSED_BY[inner[-1][0]]:
            spans.append((inner.pop().start(), mark.start()))
        elif mark[0] in "“„«「『" or (mark[0] in OPENING and mark is not marks[-1] and not after[0].isspace()):
            inner.append(mark)
        elif mark[0] in closing:
            ends_a_sentence = _AFTER_A_SENTENCE.search(before.rstrip() if mark[0] == "»" else before)
            if ends_a_sentence or not after.strip(". "):
                return mark.start(), spans
    return None, spans


def unquoted(text: str) -> str:
    """Without quotation marks around the whole of it, of which either may be missing.

    >>> unquoted('"Go."'), unquoted('"Go'), unquoted('Go."'), unquoted('"Go" is not "stop"')
    ('Go.', 'Go', 'Go.', '"Go" is not "stop"')
    """
    if (end := closing_place(text)) is not None:
        text = _without_last_mark(text, end)
    if not text.startswith(OPENING):
        return text
    rest = text[1:]
    if (end := closing_place(rest, text[0])) is None:
        return text if len(_MARK.findall(text)) % 2 == 0 else rest.strip()
    return text if (inner := _without_last_mark(rest, end)) == rest else inner


def _without_last_mark(text: str, place: int) -> str:
    """Unless words follow the mark at ``place``."""
    return text if text[place + 1 :].strip(". ") else (text[:place] + text[place + 1 :]).strip()
