"""Finding where a prompt lists its options, and putting the same question again with a letter for each."""

import re
import string
from typing import NamedTuple

from pydantic import BaseModel

from llmabm.llm.protocol import Message, ScoreRequest

MOST_LETTERED = 12
_MOST_WORDS_AROUND_A_LIST = 8


class Wording(BaseModel, frozen=True):
    """The templates of the lettered question. A calibration keeps its own, since its weights hold for those alone."""

    option: str
    prefill: str
    statement: str
    which_group: str
    no_group: str


class Lettered(NamedTuple):
    """A question in the one form that a layer or an adapter was fitted on.

    The persona comes last, so that a local LLM reads the question once for all personas.
    """

    turns: tuple[Message, ...]
    options: tuple[str, ...]
    persona: str
    wording: Wording

    def by_letter(self, *, as_anyone: bool = False) -> ScoreRequest:
        persona = [] if as_anyone or not self.persona else [self.persona]
        return ScoreRequest(self._messages(persona), letters(self.options), self.wording.prefill)

    def in_words(self) -> ScoreRequest:
        """Each option as a whole reply, with no persona."""
        statements = tuple(self.wording.statement.format(option=option) for option in self.options)
        return ScoreRequest(self._messages([]), statements, self.wording.prefill)

    def _messages(self, ending: list[str]) -> tuple[Message, ...]:
        pairs = zip(letters(self.options), self.options, strict=True)
        lines = [self.wording.option.format(letter=letter, option=option) for letter, option in pairs]
        return (*self.turns[:-1], Message("user", "\n".join([self.turns[-1].content, *lines, *ending])))


def letters(options: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(string.ascii_uppercase[: len(options)])


def can_be_lettered(options: tuple[str, ...]) -> bool:
    """Scales of numbers and bare labels say nothing by themselves.

    >>> can_be_lettered(("Yes", "No")), can_be_lettered(("1", "2", "10")), can_be_lettered(("I", "O"))
    (True, False, False)
    """
    return 2 <= len(options) <= MOST_LETTERED and not all(re.fullmatch(r"[-+\d.,]+|[A-Za-z]", each) for each in options)


def lettered(request: ScoreRequest, wording: Wording) -> Lettered:
    """Its options are in the order that the prompt shows, and the prompt's own line of them is dropped."""
    first, *rest = request.messages
    persona, turns = (first.content, rest) if first.role == "system" and rest else ("", [first, *rest])
    question, _, last_line = turns[-1].content.rpartition("\n")
    if question.strip() and _only_lists(last_line, request.options):
        turns[-1] = Message("user", question)
    return Lettered(tuple(turns), as_shown(request) or request.options, persona, wording)


def as_shown(request: ScoreRequest) -> tuple[str, ...] | None:
    """The options in the order of their last mention in the question. None unless it names them all.

    >>> question = Message("user", "Agree or not? Say: Agree strongly, Agree.")
    >>> as_shown(ScoreRequest((question,), ("Agree", "Agree strongly")))
    ('Agree strongly', 'Agree')
    """
    mentions = _any_of(request.options).findall(request.messages[-1].content)
    order = tuple(reversed(dict.fromkeys(reversed(mentions))))
    return order if len(order) == len(request.options) else None


def _only_lists(line: str, options: tuple[str, ...]) -> bool:
    pattern = _any_of(options)
    around = pattern.sub(" ", line)
    is_short = len(re.findall(r"\w+", around)) <= _MOST_WORDS_AROUND_A_LIST and "?" not in around
    return is_short and set(pattern.findall(line)) == set(options)


def _any_of(options: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(options, key=len, reverse=True)))
    return re.compile(rf"(?<![A-Za-z\d])(?:{longest_first})(?![A-Za-z\d])")
