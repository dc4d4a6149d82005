"""From an agent's persona, history, prompt and options to checked turns and labels."""

import functools
import json
import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import mesa
from mesa.discrete_space import Cell
from pydantic import BaseModel, TypeAdapter

from llmabm.errors import InputError
from llmabm.llm.missing import refuse_missing
from llmabm.llm.protocol import Message
from llmabm.prompts import Prompts, library_prompts

Prompt: TypeAlias = str | Sequence[Message]
Turns: TypeAlias = tuple[Message, ...]

_JSON: TypeAdapter[Any] = TypeAdapter(Any)
_ADDRESS = re.compile(r"<.* at 0x[0-9a-fA-F]+>")


def turns_of(prompt: Prompt, may_be_blank: bool = False) -> Turns:
    if isinstance(prompt, str) and (may_be_blank or prompt.strip()):
        return (Message("user", prompt),)
    refuse_missing(prompt, "A prompt")
    if isinstance(prompt, str | Message) or not isinstance(prompt, Sequence) or not prompt:
        raise InputError(f"A prompt must be text that is not blank, or a list of Messages, not {prompt!r}.")
    turns = tuple(map(_message, prompt))
    if any(turn.role == "system" for turn in turns[1:]):
        raise InputError("Only the first Message of a prompt may have the role 'system'.")
    if turns[-1].role != "user" or not turns[-1].content.strip():
        raise InputError("A prompt's last Message must be the user's question. To begin the reply, use prefill.")
    return turns


def with_line(turns: Turns, line: str) -> Turns:
    return (*turns[:-1], Message("user", f"{turns[-1].content}\n{line}"))


class Line(NamedTuple):
    """The line that ends a question, as a function of its labels. Lines in the same words are equal, as cache keys."""

    template: str
    comma: str = ""

    def __call__(self, labels: Sequence[str]) -> str:
        return self.template.format(options=self.comma.format().join(labels), low=labels[0], high=labels[-1])


_line = functools.lru_cache(maxsize=256)(Line)  # Finding one is faster than making it.
_IN_ENGLISH = Line(library_prompts()["llmabm_options"], library_prompts()["llmabm_comma"])


def listing(prompts: Prompts) -> Line:
    if "llmabm_options" not in prompts.templates and "llmabm_comma" not in prompts.templates:
        return _IN_ENGLISH  # Most decisions pass here: see benchmarks/warm.py.
    return _line(prompts.template("llmabm_options"), prompts.template("llmabm_comma"))


def scale_line(prompts: Prompts) -> Line:
    return _line(prompts.template("llmabm_scale"))


def messages(persona: str, past: Turns, turns: Turns) -> Turns:
    """Many chat templates need the roles to alternate, so turns of one role in a row are joined."""
    if not isinstance(persona, str):
        raise InputError(f"A persona must be text, not {persona!r}.")
    system = (Message("system", persona),) if persona else ()
    if not past and len(turns) == 1:
        return system + turns
    own = turns[:1] if turns[0].role == "system" else ()
    joined: list[Message] = []
    for turn in (*system, *own, *past, *turns[len(own) :]):
        if joined and joined[-1].role == turn.role:
            turn = Message(turn.role, f"{joined.pop().content}\n{turn.content}")
        joined.append(turn)
    return tuple(joined)


def label(option: object) -> str:
    """How an option is shown. A place in memory differs in every process, and no run that showed one could replay.

    >>> label(10), label("park")
    ('10', 'park')
    """
    if isinstance(option, str):
        return option
    if isinstance(option, Cell) and type(option).__str__ is object.__str__:
        return str(option.coordinate)
    if not _ADDRESS.search(text := str(option)):
        return text
    if isinstance(option, mesa.Agent):
        own = getattr(option.model, "prompts", None)
        prompts = own if isinstance(own, Prompts) else Prompts({})
        return str(getattr(option, "name", None) or prompts("llmabm_agent", number=option.unique_id))
    raise InputError(f"A {type(option).__name__} has no text to show an LLM. Give it a __str__, or pass show=.")


def labelled(options: Iterable[Any], show: Callable[[Any], str] | None = None) -> dict[str, Any]:
    """Each option by the text that shows it. A set's order differs in every process, so it is sorted."""
    if isinstance(options, str) or not isinstance(options, Iterable) or not (things := list(options)):
        raise InputError(f"Options must be a list of distinct texts or other objects, not {options!r}.")
    labels = list(map(show or label, things))
    _check(labels)
    found = dict(zip(labels, things, strict=True))
    return dict(sorted(found.items(), key=_place)) if isinstance(options, set | frozenset) else found


def as_json(form: BaseModel, by_alias: bool = True) -> str:
    """A filled form as every process writes it, which pydantic does not if it holds a set."""
    return _JSON.dump_json(_with_sets_sorted(form, json.loads(form.model_dump_json(by_alias=by_alias)))).decode()


def _with_sets_sorted(value: Any, data: Any) -> Any:
    """``data`` is ``value`` as JSON holds it."""
    if isinstance(value, BaseModel) and isinstance(data, dict):
        names = {field.serialization_alias or name: name for name, field in type(value).model_fields.items()}
        return {
            key: _with_sets_sorted(getattr(value, str(names.get(key, key)), None), item) for key, item in data.items()
        }
    if isinstance(value, dict) and isinstance(data, dict) and len(value) == len(data):
        return dict(zip(data, map(_with_sets_sorted, value.values(), data.values()), strict=True))
    if isinstance(value, list | tuple | set | frozenset) and isinstance(data, list) and len(value) == len(data):
        items = list(map(_with_sets_sorted, value, data))
        return items if isinstance(value, list | tuple) else sorted(items, key=repr)
    return data


def _place(option: tuple[str, Any]) -> tuple[Any, str]:
    text, thing = option
    return thing if isinstance(thing, numbers.Real) else getattr(thing, "unique_id", 0), text


def _check(labels: Sequence[Any]) -> None:
    plain = all(isinstance(each, str) and each and each == each.strip() for each in labels)
    refuse_missing(str(labels), "An option")
    if not plain or len(set(labels)) < len(labels):
        raise InputError(f"Options must be shown as distinct texts with no space around them, not {labels!r}.")


def _message(turn: object) -> Message:
    match turn:
        case Message("system" | "user" | "assistant", str()):
            return turn
        case Mapping() if turn.keys() == {"role", "content"}:
            return _message(Message(turn["role"], turn["content"]))
    raise InputError(f"A turn of a prompt must be a Message of 'system', 'user' or 'assistant' and text, not {turn!r}.")
