"""Having an LLM put a model's prompts in other words. The file that it writes is the user's to edit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from llmabm import Assistant, InputError, LLMModel, MissingAnswer, or_missing
from llmabm.files import write_whole
from llmabm.llm import Backend, Message, Session
from llmabm.llm.parse import SPACED_LETTER
from llmabm.prompts import Prompts, read_toml

FEWEST_WORDS = 4
_SLOT = re.compile(r"\{\w+\}")
_WORD = re.compile(rf"(?:(?!{SPACED_LETTER})\w){{1,2}}|(?:{SPACED_LETTER}|[^\w\s])+")
"""In a script with no spaces, two letters count as one."""


def worth_rewording(templates: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in templates.items() if len(_WORD.findall(_SLOT.sub("", text))) >= FEWEST_WORDS}


def written(
    templates: Mapping[str, str], count: int, writer: Backend, session: Session, prompts: Prompts
) -> dict[str, dict[str, str]]:
    """A prompt for which no reply passes the checks is left out of its set, and so stays as it was.

    ``prompts`` are the model's, which may have put the request for a paraphrase in another language.
    """
    model = LLMModel(llm=writer, session=session, seed=0)
    model.prompts = prompts
    wanted = [(f"paraphrase {number}", name) for number in range(1, count + 1) for name in templates]
    replies = model.think_together(
        or_missing(_paraphrase(Assistant(model, temperature=1), templates[name])) for _, name in wanted
    )
    sets: dict[str, dict[str, str]] = {}
    for (label, name), reply in zip(wanted, replies, strict=True):
        sets.setdefault(label, {}).update({} if isinstance(reply, MissingAnswer) else {name: reply})
    return sets


def save(path: Path, sets: Mapping[str, Mapping[str, str]], writer: Backend) -> None:
    heading = (
        f"# Written by an LLM, {writer!s:.200}. Read them, mend any that changes the meaning, and run the check "
        "again.\n"
    )
    write_whole(path, (heading.replace("\n", " ").strip() + "\n\n" + tomli_w.dumps(sets)).encode())


def read(path: Path, templates: Mapping[str, str]) -> dict[str, dict[str, str]]:
    sets = read_toml(path)
    for label, own in sets.items():
        if not isinstance(own, dict):
            raise InputError(
                f'In {path}, each set of prompts goes under a line such as ["paraphrase 1"], and {label} does not.'
            )
        try:
            Prompts(templates, own)
        except InputError as error:
            raise InputError(f"In {path}, under {label}: {error}") from None
    return sets


async def _paraphrase(writer: Assistant, template: str) -> str:
    def keeps_what_matters(text: str) -> bool:
        try:
            Prompts({"it": template}, {"it": text})
        except InputError:
            return False
        is_new = text.casefold() != template.strip().casefold() and "curly" not in text
        is_alike = _marks(text) == _marks(template) and _script(text) == _script(template)
        return is_new and is_alike and 0.5 < len(text) / len(template) < 2

    prompts, room = writer.model.prompts, 40 + len(template.encode()) // 2
    turns = [
        Message("user", prompts("llmabm_paraphrase", text=prompts("llmabm_paraphrase_example"))),
        Message("assistant", prompts("llmabm_paraphrase_example_reply")),
        Message("user", prompts("llmabm_paraphrase", text=template)),
    ]
    return await writer.say(turns, max_tokens=room, check=keeps_what_matters, purpose="paraphrase")


def _script(text: str) -> str | None:
    """That of most of its letters, such as LATIN or CYRILLIC. A translation is no paraphrase."""
    names = (unicodedata.name(letter, "?").split()[0] for letter in _SLOT.sub("", text) if letter.isalpha())
    scripts = Counter("CJK" if name in ("HIRAGANA", "KATAKANA") else name for name in names)
    return max(scripts, key=scripts.__getitem__, default=None)


def _marks(text: str) -> list[str]:
    """Numbers, and letters that may be options, in the order in which they first stand."""
    mark = rf"(?<!{SPACED_LETTER})(?:\d+|(?![AI] (?!or|and)[a-z])[A-Z])(?!{SPACED_LETTER})"
    return list(dict.fromkeys(re.findall(mark, text)))
