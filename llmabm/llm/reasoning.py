"""Telling a model's reasoning from its answer, where both come as one text."""

import re
from typing import NamedTuple

# Only what models write of their own accord. A tag such as <reasoning> may be one that a prompt asked for.
OPENING = re.compile(r"<(?:seed:|mm:)?think>|<thought>|\[THINK\]|◁think▷|<\|channel\|>analysis|<\|channel>thought")
_CLOSING = re.compile(
    r"</(?:seed:|mm:)?think>|</thought>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>|<channel\|>"
)


class Parts(NamedTuple):
    reasoning: str
    answer: str


def separate(text: str) -> Parts:
    """The opening tag may have been in the prompt. Reasoning that never closes leaves no answer.

    >>> separate("[THINK]Yes? Better not.[/THINK]\\nNo")
    Parts(reasoning='[THINK]Yes? Better not.[/THINK]', answer='No')
    >>> separate("Hm.</think>No"), separate("<think>Hm").answer
    (Parts(reasoning='Hm.</think>', answer='No'), '')
    """
    start = max((tag.end() for tag in _CLOSING.finditer(text)), default=0)
    end = unclosed.start() if (unclosed := OPENING.search(text, start)) else len(text)
    return Parts(text[:start] + text[end:], text[start:end].lstrip() if start else text[:end])
