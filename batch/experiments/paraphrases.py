"""Having an LLM put a model's prompts in other words. The file that it writes is the user's to edit."""

import re
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from llmabm import InputError, LLMAgent, LLMModel, MissingAnswer, or_missing
from llmabm.files import write_whole
from llmabm.llm import Backend, Message, Session
from llmabm.prompts import Prompts, read_toml

FEWEST_WORDS = 4
_SLOT = re.compile(r"\{\w+\}")
_ASK = (
    "Say this in other words, with exactly the same meaning. Keep every name, number and capital letter that stands "
    "alone, and everything in curly brackets. Reply with the new wording only.\n\n"
)
_EXAMPLE = (
    Message("user", _ASK + "{name} has offered you 5 coins. Do you take them? Answer Y or N."),
    Message("assistant", "You have an offer of 5 coins from {name}. Will you accept it? Reply with Y or N."),
)


def worth_rewording(templates: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in templates.items() if len(_SLOT.sub("", text).split()) >= FEWEST_WORDS}


def written(templates: Mapping[str, str], count: int, writer: Backend, session: Session) -> dict[str, dict[str, str]]:
    """A prompt for which no reply passes the checks is left out of its set, and so stays as it was."""
    model = LLMModel(llm=writer, session=session, seed=0)
    wanted = [(f"paraphrase {number}", name, LLMAgent(model)) for number in range(1, count + 1) for name in templates]
    replies = model.think_together(or_missing(_paraphrase(agent, templates[name])) for _, name, agent in wanted)
    sets: dict[str, dict[str, str]] = {}
    for (label, name, _), reply in zip(wanted, replies, strict=True):
        sets.setdefault(label, {}).update({} if isinstance(reply, MissingAnswer) else {name: reply})
    return sets


def save(path: Path, sets: Mapping[str, Mapping[str, str]], writer: Backend) -> None:
    heading = (
        f"# Model-written, by {writer!s:.200}. Read them, mend any that changes the meaning, and run the check again.\n"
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


async def _paraphrase(agent: LLMAgent, template: str) -> str:
    def keeps_what_matters(text: str) -> bool:
        try:
            Prompts({"it": template}, {"it": text})
        except InputError:
            return False
        is_new = text.casefold() != template.strip().casefold() and "curly" not in text
        return is_new and _marks(text) == _marks(template) and 0.5 < len(text) / len(template) < 2

    turns = [*_EXAMPLE, Message("user", _ASK + template)]
    return await agent.say(turns, max_tokens=40 + len(template) // 2, check=keeps_what_matters, purpose="paraphrase")


def _marks(text: str) -> list[str]:
    """Numbers, and letters that may be options, in the order in which they first stand."""
    return list(dict.fromkeys(re.findall(r"\b(?:\d+|(?![AI] (?!or|and)[a-z])[A-Z])\b", text)))
