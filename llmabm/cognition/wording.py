"""Between memories and prompts: times in words, lists that keep to a budget, and reading lists back."""

import math
import re
from collections.abc import Iterable
from datetime import datetime

from llmabm.cognition.memory import Memory

BYTES_PER_TOKEN = 4  # An estimate that needs no tokenizer, so a replay needs no model.
YES_NO = "Yes", "No"
"""The options of a yes/no question."""
_TOKENS_PER_LINE = 4
_JOINING = "'\u2019,"
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
"""In the order of ``datetime.weekday``."""
_MARKER = re.compile(r"\s*(?:(?:step\s*)?\d+[.):](?!\d)|[-*•](?=\s))\s*", re.IGNORECASE)


def weekday(time: datetime) -> str:
    """Name the day of the week in English, whatever the machine's language.

    Args:
        time: Only its date counts.

    Returns:
        One of ``WEEKDAYS``, such as "Monday".
    """
    return WEEKDAYS[time.weekday()]


def clock(time: datetime) -> str:
    """Write a time of day as people say it.

    Args:
        time: Only its hour and minute count.

    Returns:
        The time on a 12-hour clock, with no minutes on the hour.

    >>> clock(datetime(2025, 6, 2, 17)), clock(datetime(2025, 6, 2, 0, 5))
    ('5 pm', '12:05 am')
    """
    minutes = f":{time.minute:02}" if time.minute else ""
    return f"{time.hour % 12 or 12}{minutes} {'am' if time.hour < 12 else 'pm'}"


def part_of_day(time: datetime) -> str:
    """Name the part of the day in which a time falls.

    Args:
        time: Only its hour counts.

    Returns:
        "morning" from midnight, "afternoon" from noon, and "evening" from 5 pm.
    """
    return "morning" if time.hour < 12 else "afternoon" if time.hour < 17 else "evening"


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


def listing(memories: Iterable[Memory], now: datetime, tokens: int, *, numbered: bool = False) -> str:
    """A line a memory. One that is longer than the whole budget is cut short here, and stays whole in the stream."""
    lines = []
    for number, memory in enumerate(memories, 1):
        days = (now.date() - memory.time.date()).days if memory.kind in ("observation", "incident", "talk") else 0
        when = "" if days < 1 else "(yesterday) " if days == 1 else f"({days} days ago) "
        text = " ".join(memory.text.split()).encode(errors="replace")
        room = BYTES_PER_TOKEN * tokens
        shown = text[:room].decode(errors="ignore") + ("..." if len(text) > room else "")
        lines.append(f"{f'{number}.' if numbered else '-'} {when}{shown}")
    return "\n".join(lines) or "(nothing)"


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
        text: A reply. The full stop of Dr, Mr, Ms or Mrs ends no sentence.

    Returns:
        The text up to the end of its last whole sentence. Empty if it has none.

    >>> whole_sentences("Hello, Dr. Lee! I was about to"), whole_sentences("Hello, Dr. Lee, I was")
    ('Hello, Dr. Lee!', '')
    """
    ends = list(re.finditer(r"(?<!\bDr)(?<!\bMr)(?<!\bMs)(?<!\bMrs)(?:[.!?…](?![\w.!?])|[\u3002\uff01\uff1f])", text))
    whole = text[: ends[-1].end()].strip() if ends else ""
    return whole if any(map(str.isalnum, whole)) else ""


def tidy(reply: str, prefill: str = "") -> str:
    """Make a reply one line, without quotes around it.

    Args:
        reply: What the LLM wrote.
        prefill: The words that it went on from, to which it is joined. A server that cannot prefill begins the
            sentence itself, and that is kept.

    Returns:
        The line, which ends at its last whole sentence, or else in "...". Empty if the reply has no letter or digit.

    >>> tidy('"I agree.\\nBut then'), tidy("It is a matter of"), tidy('"')
    ('I agree.', 'It is a matter of...', '')
    >>> tidy("42.", "Hi. You are"), tidy("'re 42.", "You"), tidy("You're 42.", "Hi. You are")
    ('Hi. You are 42.', "You're 42.", "Hi. You're 42.")
    """
    text = " ".join(reply.split()).strip('"\u201c\u201d ')
    if not any(map(str.isalnum, text)):
        return ""
    text = whole_sentences(text) or f"{text.rstrip(',;:')}..."
    finished = whole_sentences(prefill)
    begun = prefill.removeprefix(finished).split()
    if begun and re.match(rf"{re.escape(begun[0])}\b", text):
        prefill = finished
    return f"{prefill}{'' if text[0] in _JOINING else ' '}{text}".lstrip()
