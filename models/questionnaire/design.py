"""A questionnaire as both of its file formats are read: a flow of steps, some of which are questions.

A text may hold *pipes*, which are filled in for each respondent: ``{answer:ID}``, ``{field:NAME}``, ``{count:NAME}``
for how often that pipe has been met, and ``{random:LOW:HIGH}``. ``{unknown:WHAT}`` is one that llmabm cannot fill.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

ARM = "arm"
LOOP_COUNT = "rounds of the loop "
"""How the name of a field that counts a loop's rounds begins."""
MOST_POINTS, MOST_OPTIONS, MOST_TICKS = 101, 300, 50
PIPE = re.compile(r"\{\{|\}\}|\{(answer|field|count|random|unknown):([^{}]*)\}")


class _Part(BaseModel, frozen=True, extra="forbid"):
    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Rule(_Part, frozen=True):
    """Of an answer or a field. ``value`` is what it is compared with, or for "selected" an option's key."""

    source: Literal["answer", "field", "unknown"]
    subject: str
    op: Literal["selected", "shown", "empty", "contains", "matches", "==", "<", "<=", ">", ">="] = "shown"
    value: str = ""
    must_be_met: bool = False
    """It was typed by hand, so if no attribute's value meets it, it is mistyped."""


class Logic(_Part, frozen=True):
    join: Literal["all", "any", "none"]
    parts: list["Logic | Rule"]


Condition = Logic | Rule


class Option(_Part, frozen=True):
    """``value`` is its place on any scale. The LLM answers with ``reply``, and is shown any ``label`` too."""

    key: str
    text: str
    code: int
    reply: str
    label: str = ""
    value: float | None = None
    is_exclusive: bool = False
    show_if: Condition | None = None


class Question(_Part, frozen=True):
    """``low`` and ``high`` bound a number, or how many options are ticked.

    Questions with one ``measure`` are the same question in different arms. ``names`` are others that it goes by, and
    ``columns`` those that people's answers to it may be under. If it is ``left_out``, that says why.
    """

    step: Literal["ask"] = "ask"
    id: str
    kind: Literal["info", "single", "multiple", "ranking", "number", "open"]
    text: str
    options: list[Option] = []
    low: float | None = None
    high: float | None = None
    measure: str = ""
    arm: str = ""
    names: list[str] = []
    columns: list[str] = []
    left_out: str = ""
    remark: str = ""
    """What is left out of it, if it is asked even so."""

    has_codes: bool = False
    """Whether people's answers may be given as its options' codes, as Qualtrics exports them."""

    @property
    def is_scale(self) -> bool:
        return self.kind == "single" and any(option.value is not None for option in self.options)


class Assign(_Part, frozen=True):
    """Sets fields, which Qualtrics calls embedded data."""

    step: Literal["assign"] = "assign"
    fields: dict[str, str]


class End(_Part, frozen=True):
    step: Literal["end"] = "end"


class Branch(_Part, frozen=True):
    """With no condition, it merely keeps its steps together."""

    step: Literal["branch"] = "branch"
    condition: Condition | None = None
    steps: list["Step"]


class Shuffle(_Part, frozen=True):
    """Takes its steps in a random order: all of them, or ``pick`` of them."""

    step: Literal["shuffle"] = "shuffle"
    steps: list["Step"]
    pick: int | None = None


class Arms(_Part, frozen=True):
    """Each respondent is dealt one of its steps. ``levels`` name them, and ``key`` differs from any other's."""

    step: Literal["arms"] = "arms"
    key: str
    factor: str
    levels: list[str]
    steps: list["Step"]


Step = Annotated[Question | Assign | End | Branch | Shuffle | Arms, Field(discriminator="step")]


class Design(_Part, frozen=True):
    """``within`` are the arms, if each respondent has them all. ``notes`` say what was left out or assumed."""

    steps: list[Step]
    within: list[str] = []
    notes: list[str] = []

    @property
    def questions(self) -> dict[str, Question]:
        """Those that have an answer, by id."""
        return {each.id: each for each in every_step(self.steps) if isinstance(each, Question) and each.kind != "info"}

    @property
    def randomisers(self) -> list[Arms]:
        return list({each.key: each for each in every_step(self.steps) if isinstance(each, Arms)}.values())

    @property
    def factors(self) -> dict[str, list[str]]:
        """The levels of each thing that is dealt at random."""
        found: dict[str, list[str]] = {}
        for each in self.randomisers:
            found[each.factor] = list(dict.fromkeys([*found.get(each.factor, []), *each.levels]))
        return {ARM: self.within} if self.within else found


def every_step(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Branch | Shuffle | Arms):
            yield from every_step(step.steps)


def every_rule(condition: Condition | None) -> Iterator[Rule]:
    if isinstance(condition, Rule):
        yield condition
    elif condition:
        for part in condition.parts:
            yield from every_rule(part)


def negated(condition: Condition) -> Logic:
    return Logic(join="none", parts=[condition])


def only_if(condition: Condition | None, steps: list[Step]) -> Step:
    return steps[0] if condition is None and len(steps) == 1 else Branch(condition=condition, steps=steps)


def escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def readable(text: str) -> str:
    """
    >>> readable("Why {answer:vote}? {{sic}}")
    'Why [vote]? {sic}'
    """
    return PIPE.sub(lambda pipe: f"[{pipe[2]}]" if pipe[1] else pipe[0][0], text)


def points(low: int, high: int, ends: Sequence[str] = ("", "")) -> list[Option]:
    """The options of a scale of whole numbers, with words for its two ends."""
    labels = {low: ends[0], high: ends[1]}
    return [
        Option(key=str(each), text=str(each), code=each, reply=str(each), label=labels.get(each, ""), value=each)
        for each in range(low, high + 1)
    ]
