"""Changes to any model's prompts that should not change a result."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from llmabm.llm import reasoning
from llmabm.llm.parse import SENTENCE_ENDS, SPACED_LETTER, read_option
from llmabm.llm.protocol import Message, Prompted, Text, TextRequest
from llmabm.llm.source import Call
from llmabm.prompts import Prompts

_JOINS = r",? (?:or|and) |, |/"
_LETTERS = "XYZWVUTSRQPNMLKJHGFEDCB"


def _reversed_order(request: Prompted, prompts: Prompts) -> Prompted:
    """The line that lists the options, or else their first listing. A later one may be what other agents chose."""
    if len(options := request.options) < 2 or _is_scale(options):
        return request
    one = f"({'|'.join(map(re.escape, sorted(options, key=len, reverse=True)))})"
    comma, conjunction = (re.escape(prompts(name)) for name in ("llmabm_comma", "llmabm_and"))
    listing = one + f"({_JOINS}|{comma}|{conjunction}){one}" * (len(options) - 1)
    before, _ = _around_the_options(prompts)
    last_first = reversed(list(enumerate(request.messages)))
    for start, messages in (f"(?<={before})", last_first), (f"(?<!{SPACED_LETTER})", enumerate(request.messages)):
        for place, (role, text) in messages:
            for found in re.finditer(f"{start}{listing}(?!{SPACED_LETTER})", text):
                parts = list(found.groups())
                if set(parts[::2]) == set(options):
                    parts[::2] = reversed(parts[::2])
                    changed = Message(role, text[: found.start()] + "".join(parts) + text[found.end() :])
                    turns = *request.messages[:place], changed, *request.messages[place + 1 :]
                    return replace(request, messages=turns)
    return request


def _other_labels(request: Prompted, prompts: Prompts) -> Prompted:
    """Letters become other letters wherever they stand. Words are answered by a letter."""
    options = request.options
    letters = [letter for letter in _LETTERS if letter not in options][: len(options)]
    if not 1 < len(options) == len(letters) or _is_scale(options):
        return request
    new = dict(zip(options, letters, strict=True))
    if all(len(option) == 1 and option.isupper() for option in options):
        # "I think" and "A good idea" are words, and "I or O" and "A is better" are not.
        word = r"[AI](?:['\u2019]| (?!(?:or|and|is)\b)[a-z])"
        symbol = re.compile(rf"(?<!{SPACED_LETTER}|')(?!{word})[{''.join(options)}](?!{SPACED_LETTER})")
        turns = (Message(role, symbol.sub(lambda found: new[found[0]], text)) for role, text in request.messages)
        return replace(request, messages=tuple(turns), options=tuple(letters))
    *before, (role, text) = request.messages
    key = prompts("llmabm_comma").join(prompts("llmabm_letter", letter=new[each], option=each) for each in options)
    text = re.sub(rf"\n?{'.*'.join(_around_the_options(prompts))}.*\Z", "", text)
    asked = Message(role, f"{text}\n{prompts('llmabm_letters', letters=key)}")
    return replace(request, messages=(*before, asked), options=tuple(letters), prefill=prompts("llmabm_answer_prefill"))


def _around_the_options(prompts: Prompts) -> tuple[str, str]:
    """Patterns for what stands before and after them, in the line that lists them."""
    before, _, after = prompts("llmabm_options", options="\0").partition("\0")
    return re.escape(before), re.escape(after)


def _persona_as_list(request: Prompted, prompts: Prompts) -> Prompted:
    (role, text), *rest = request.messages
    if role != "system":
        return request
    sentences = re.split(rf"(?<=[.!?])\s+|(?<=[{SENTENCE_ENDS}])\s*(?=\w)|\n+", text.strip())
    lines = (f"- {sentence}" for sentence in sentences)
    return replace(request, messages=(Message(role, "\n".join([prompts("llmabm_profile"), *lines])), *rest))


def _persona_in_question(request: Prompted, prompts: Prompts) -> Prompted:
    if request.messages[0].role != "system":
        return request
    persona, first, *rest = request.messages
    return replace(request, messages=(Message(first.role, f"{persona.content}\n\n{first.content}"), *rest))


def _is_scale(options: Sequence[str]) -> bool:
    return all(re.fullmatch(r"-?\d+", option) for option in options)


REWORDINGS: dict[str, Callable[[Prompted, Prompts], Prompted]] = {
    "options reversed": _reversed_order,
    "other labels": _other_labels,
    "persona as a list": _persona_as_list,
    "persona in the question": _persona_in_question,
}


class Rewording:
    """It changes calls before they are answered, so the log holds what was really sent, in the words of ``prompts``."""

    def __init__(self, name: str, prompts: Prompts | None = None) -> None:
        self.name, self.prompts = name, prompts or Prompts({})

    def answer(self, calls: Sequence[Call], answer: Callable[[Sequence[Call]], None]) -> None:
        originals = [call.request for call in calls]
        for call, original in zip(calls, originals, strict=True):
            if isinstance(original, Prompted):
                call.request = REWORDINGS[self.name](original, self.prompts)
        answer(calls)
        for call, original in zip(calls, originals, strict=True):
            match call.request, original, call.reply:
                case TextRequest() as sent, TextRequest() as own, Text() as reply if sent.options != own.options:
                    call.reply = replace(reply, text=_in_own_labels(reply.text, sent, own))


def _in_own_labels(text: str, sent: TextRequest, original: TextRequest) -> str:
    index = read_option(reasoning.separate(text).answer, sent.options, sent.prefill)
    return "" if index is None else original.options[index]
