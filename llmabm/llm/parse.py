"""Reading an answer out of generated text. A reader returns None rather than guess."""

import contextlib
import functools
import json
import re
from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from llmabm.errors import InputError
from llmabm.llm import forms
from llmabm.parameters import check_size

Schema = TypeVar("Schema", bound=BaseModel)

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
WORD_LIKE = {"i", "a"}


def without_thinking(text: str) -> str:
    """The text after a reasoning model's ``<think>`` block; nothing, if the block never closes."""
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()


def declines(text: str) -> bool:
    """Whether a reply opens by refusing its task, which a server need not flag.

    >>> declines("I'm sorry, but I can't assist with that."), declines("Officials say that they can't help.")
    (True, False)
    """
    return bool(_DECLINING.match(text.lstrip(_DECORATION).replace("\u2019", "'")))


def read_option(text: str, options: Sequence[str]) -> int | None:
    """The index of the option that ``text`` plainly gives as its answer.

    The option must open the reply, after any markup or a phrase like "Answer:", and must end its sentence.
    What follows may explain, but not name another option or take the answer back. So "**B**" and
    "I choose b." are read, while "not a but b", "a or b" and "I cannot say" are not.
    """
    text = text if text in options else without_thinking(text)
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


def read_rating(text: str, scale: Sequence[str]) -> int | None:
    """Like ``read_option``, and "7/10" or "7 out of 10" is 7 on a scale that ends at 10."""
    return read_option(re.sub(rf"(?<=\d) ?(?:/|out of) ?{scale[-1]}(?!\d|\.\d)", "", text), scale)


def read_json(text: str, schema: type[Schema], only_its_keys: bool = True) -> Schema | None:
    """The one JSON object in ``text`` that fits ``schema``, fenced or not.

    With ``only_its_keys``, other keys are dropped. But an object that has such a key, at any depth, and leaves a field
    to its default, is no answer: that key may have been meant for that field. Nor is a copy of the schema.
    """
    text, decoder, found, position = without_thinking(text), json.JSONDecoder(), [], 0
    while (start := text.find("{", position)) >= 0:
        try:
            data, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return None  # An object nested in a broken one is not the answer.
        with contextlib.suppress(InputError, ValidationError):
            check_size("A reply", data)
            read = functools.partial(schema.model_validate_json, text[start:position])
            form = read()
            if not only_its_keys:
                found.append(form)
            elif not forms.echoes(data, schema) and not forms.has_wrong_keys(text[start:position], schema):
                found.append(read(extra="ignore"))
    return found[0] if found and all(other == found[0] for other in found) else None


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
        word_use = r"(?!['\u2019]| (?!(?:is|or|and|too|instead)\b)(?-i:[a-z]))" if option.lower() in WORD_LIKE else ""
        if re.search(rf"(?<![^\W_]){re.escape(option)}(?![^\W_]){word_use}", rest, flags):
            return True
    return bool(_SECOND_THOUGHT.search(" ".join(rest.split()[:4])))
