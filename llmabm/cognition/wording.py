"""Between memories and prompts: times in words, lists that keep to a budget, and reading replies back."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime

from llmabm.agent.asking import CutOff
from llmabm.cognition.memory import Memory
from llmabm.cognition.quotation import OPENING, SENTENCE_END, closing_place, is_in_a_quotation, unquoted
from llmabm.prompts import Prompts

BYTES_PER_TOKEN = 4  # An estimate that needs no tokenizer, so a replay needs no model.
YES_NO = "Yes", "No"
"""The options of a yes/no question."""
_TOKENS_PER_LINE = 4
_DATED = "observation", "incident", "hearsay", "talk"
_JOINING = "'\u2019,"
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
"""In the order of ``datetime.weekday``."""
_MARKER = re.compile(r"\s*(?:(?:step\s*)?\d+[.):](?!\d)|[-*•](?=\s))\s*", re.IGNORECASE)
_ENGLISH = Prompts({})


def weekday(time: datetime, prompts: Prompts = _ENGLISH) -> str:
    """Name the day of the week, whatever the machine's language.

    Args:
        time: Only its date counts.
        prompts: A model's ``prompts``, for its own words. By default, English.

    Returns:
        In English, one of ``WEEKDAYS``, such as "Monday".
    """
    return prompts.labels(*(f"llmabm_{day.lower()}" for day in WEEKDAYS))[time.weekday()]


def clock(time: datetime, prompts: Prompts = _ENGLISH) -> str:
    """Write a time of day as people say it.

    Args:
        time: Only its hour and minute count.
        prompts: A model's ``prompts``, for its own words. By default, English.

    Returns:
        In English, the time on a 12-hour clock, with no minutes on the hour.

    >>> clock(datetime(2025, 6, 2, 17)), clock(datetime(2025, 6, 2, 0, 5))
    ('5 pm', '12:05 am')
    """
    minutes = f":{time.minute:02}" if time.minute else ""
    half = "llmabm_am" if time.hour < 12 else "llmabm_pm"
    return prompts(half, time=f"{time.hour % 12 or 12}{minutes}", time24=f"{time.hour}:{time.minute:02}")


def part_of_day(time: datetime, prompts: Prompts = _ENGLISH) -> str:
    """Name the part of the day in which a time falls.

    Args:
        time: Only its hour counts.
        prompts: A model's ``prompts``, for its own words. By default, English.

    Returns:
        "morning" from midnight, "afternoon" from noon, and "evening" from 5 pm.
    """
    return prompts("llmabm_morning" if time.hour < 12 else "llmabm_afternoon" if time.hour < 17 else "llmabm_evening")


def within(memories: Iterable[Memory], tokens: int) -> list[Memory]:
    """Memories from the front, each text once, until the next would pass the budget. The first always stays."""
    kept: dict[str, Memory] = {}
    for memory in memories:
        if memory.text not in kept:
            tokens -= _TOKENS_PER_LINE + math.ceil(len(memory.text.encode(errors="replace")) / BYTES_PER_TOKEN)
            if tokens < 0 and kept:
                break
            kept[memory.text] = memory
    return list(kept.values())


def listing(
    memories: Iterable[Memory], now: datetime, tokens: int, prompts: Prompts = _ENGLISH, *, numbered: bool = False
) -> str:
    """A line a memory. One that is longer than the whole budget is cut short here, and stays whole in the stream."""
    lines = []
    for number, memory in enumerate(memories, 1):
        days = (now.date() - memory.time.date()).days if memory.kind in _DATED else 0
        text = " ".join(memory.text.split()).encode(errors="replace")
        room = BYTES_PER_TOKEN * tokens
        shown = text[:room].decode(errors="ignore") + ("..." if len(text) > room else "")
        if memory.kind == "hearsay" and memory.speaker:
            shown = prompts("llmabm_heard_from", memory=shown, speaker=memory.speaker)
        if days >= 1:
            shown = prompts("llmabm_yesterday" if days == 1 else "llmabm_days_ago", days=days, memory=shown)
        lines.append(f"{f'{number}.' if numbered else '-'} {shown}")
    return "\n".join(lines) or prompts("llmabm_no_memories")


def items(reply: str) -> list[str]:
    """The items of a list whose first marker may have been in the prefill. A lead-in and what follows are dropped.

    >>> items("Mix flour.\\n2. **Knead** it\\n\\nEnjoy!"), items("Here you are:\\n1) Wash\\n2) Dry")
    (['Mix flour', 'Knead it'], ['Wash', 'Dry'])
    """
    found = []
    for index, line in enumerate(reply.replace("**", "").splitlines()):
        marker = _MARKER.match(line)
        text = line[marker.end() if marker else 0 :].strip().rstrip(".")
        if (marker or index == 0) and not text.endswith(":") and any(map(str.isalpha, text)):
            found.append(text)
    return found


def whole_sentences(text: str) -> str:
    """Drop an unfinished last sentence, so that a reply cut off at its limit ends cleanly.

    Args:
        text: A reply that was cut off, in any script. The full stop of Dr, Mr, Ms or Mrs ends no sentence.

    Returns:
        The text up to the end of its last whole sentence. Empty if it has none.

    >>> whole_sentences("Hello, Dr. Lee! I was about to"), whole_sentences("Hello, Dr. Lee, I was")
    ('Hello, Dr. Lee!', '')
    """
    ends = list(SENTENCE_END.finditer(text))
    whole = text[: ends[-1].end()].strip() if ends else ""
    return whole if any(map(str.isalnum, whole)) else ""


def _trimmed(text: str) -> str:
    """Text that was cut off, up to its last whole sentence. If it has none, "..." shows that it broke off."""
    return whole_sentences(text) or f"{text.rstrip(',;:')}..."


def tidy(reply: str, prefill: str = "") -> str:
    """Make a reply one line, without quotes around it. A finished reply loses no words.

    Args:
        reply: What ``say`` returned, unchanged, since that knows whether it ran into ``max_tokens``.
        prefill: The words that it went on from, to which it is joined. A server that cannot prefill begins the
            sentence itself, and that is kept.

    Returns:
        The line. One that was cut off ends at its last whole sentence, or else in "...". It is empty if the reply has
        no letter or digit.

    >>> tidy('"I agree.\\nBut not now"'), tidy(CutOff('"I agree. But')), tidy(CutOff("It is a matter of")), tidy('"')
    ('I agree. But not now', 'I agree.', 'It is a matter of...', '')
    >>> tidy("42.", "Hi. You are"), tidy("'re 42.", "You"), tidy("You're 42.", "Hi. You are")
    ('Hi. You are 42.', "You're 42.", "Hi. You're 42.")
    """
    text = unquoted(" ".join(reply.split()))
    if not any(map(str.isalnum, text)):
        return ""
    text = _trimmed(text) if isinstance(reply, CutOff) else text
    finished = whole_sentences(prefill)
    begun = prefill.removeprefix(finished).split()
    if begun and re.match(rf"{re.escape(begun[0])}\b", text):
        prefill = finished
    return f"{prefill}{'' if text[0] in _JOINING else ' '}{text}".lstrip()


def spoken(reply: str, names: Sequence[str], others: Sequence[str]) -> str:
    """Take a speaker's own words from a reply that was begun with its name and a quotation mark.

    They end where that quotation closes, or another speaker's turn begins. Only a reply that was cut off is trimmed.

    Args:
        reply: What ``say`` returned, unchanged. A server that cannot prefill may write the name and the mark itself.
        names: What the speaker is called.
        others: What the other speakers are called.

    Returns:
        The words, or nothing if it has none.

    >>> spoken('Fine. Go." She stood up.', ["Ann"], ["Bo"]), spoken('**Ann:** I like "jazz"! Bo: I', ["Ann"], ["Bo"])
    ('Fine. Go.', 'I like "jazz"!')
    """
    text, is_cut = re.sub(rf"\A{_label(names)}", "", reply), isinstance(reply, CutOff)
    opening, text = (text[0], text[1:]) if text != reply and text.startswith(OPENING) else ('"', text)
    if (turn := _next_turn(text, others)) is not None:
        text, is_cut = text[:turn], False
    if (end := closing_place(text, opening)) is not None:
        text, is_cut = text[:end], False
    text = unquoted(text.strip())
    if all(unicodedata.category(each)[0] in "PZ" for each in text):
        return ""
    return _trimmed(text) if is_cut else text


def _next_turn(text: str, others: Sequence[str]) -> int | None:
    """Where another speaker's name and a colon follow the end of a sentence, outside any quotation."""
    after_an_end = rf"(\A|{SENTENCE_END.pattern}|[.!?]\b|\S[\"\u201d\u300d]|\u00bb)[\s\u2013\u2014-]*{_label(others)}"
    turns = (found for found in re.finditer(after_an_end, text) if not is_in_a_quotation(text, found.end(1)))
    return next((found.end(1) for found in turns), None)


def _label(names: Sequence[str]) -> str:
    return rf"[*_]*(?:{'|'.join(map(re.escape, names))})[*_]*\s?[:\uff1a][*_]*\s*"
