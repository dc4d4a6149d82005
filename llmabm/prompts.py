"""Prompts as data: named templates that a run can override, sweep and save."""

import copy
import functools
import re
import string
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from llmabm.errors import InputError, unknown
from llmabm.parameters import check_size, too_deep, too_large

LIBRARY_FILE = Path(__file__).with_name("prompts.toml")
"""Every word that llmabm itself adds to a prompt. The names begin with ``LIBRARY_PREFIX``, so they clash with none."""
LIBRARY_PREFIX = "llmabm_"

_OPTIONAL_SLOTS = {"llmabm_am": {"time", "time24"}, "llmabm_pm": {"time", "time24"}}
_MOST_MEGABYTES = 10
# tomllib takes time and memory that grow with the square of a dotted key's length.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){500}""")


def read_toml(path: str | Path) -> dict[str, Any]:
    """Read a TOML file as editors save it.

    Args:
        path: A file in UTF-8 with or without a byte-order mark, or UTF-16 with one.

    Returns:
        Its keys and tables, as a fresh copy that is safe to change.

    Raises:
        InputError: The file cannot be read, is in another encoding, is not valid TOML, or is larger than 10 MB.
    """
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_MEGABYTES * 10**6 + 1)
        if len(data) > _MOST_MEGABYTES * 10**6:
            raise InputError(f"{path} is larger than the limit of {_MOST_MEGABYTES} MB. Keep data in a table's file.")
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        parsed = _parsed(str(path), text)
        return {name: item if isinstance(item, str) else copy.deepcopy(item) for name, item in parsed.items()}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (line {line}). Save it as UTF-8.") from None


@functools.lru_cache(maxsize=32)
def _parsed(path: str, text: str) -> dict[str, Any]:
    """Every run of a sweep reads its prompts again."""
    if _ENDLESS_KEY.search(text):
        raise too_deep(path)
    try:
        parsed = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise too_deep(path) from None
    except ValueError:  # Python's limit on the digits of a whole number.
        raise too_large(path) from None
    check_size(path, parsed)
    return parsed


@functools.cache
def library_prompts() -> Mapping[str, str]:
    """The library's own templates, in English."""
    return read_toml(LIBRARY_FILE)


class Prompts:
    """Templates with ``{name}`` slots. A value is inserted as text and is never read as a template.

    An override must have the slots of the template that it replaces, so that a typo cannot hide what
    an agent was meant to hear.

    The library's own prompts can always be filled in and overridden. ``templates`` has one only if it was given.
    """

    def __init__(self, templates: Mapping[str, str], overrides: Mapping[str, str] | None = None) -> None:
        own = {name: text for name, text in templates.items() if not name.startswith(LIBRARY_PREFIX)}
        self.templates = dict(own)
        self.rendered: set[str] = set()
        self._library = library_prompts()
        slots = {name: _slots(name, template) for name, template in own.items()}
        given = {name: text for name, text in templates.items() if name not in own} | dict(overrides or {})
        for name, template in given.items():
            if name not in own and name not in self._library:
                raise self._unknown(name)
            wanted, found = slots[name] if name in own else _slots(name, self._library[name]), _slots(name, template)
            if name in _OPTIONAL_SLOTS and not found:
                raise InputError(f"The prompt {name!r} must have one of {_describe(_OPTIONAL_SLOTS[name])}.")
            of_its_question = slots.get(name.removesuffix("_prefill"), set()) - wanted  # A prefill may repeat these.
            if (found ^ wanted) - _OPTIONAL_SLOTS.get(name, of_its_question):
                raise InputError(
                    f"The prompt {name!r} must have {_describe(wanted)}, but has {_describe(found)}. "
                    "Write {{ and }} for literal braces."
                )
            self.templates[name] = template

    def __call__(self, prompt: str, /, **values: object) -> str:
        """The template named ``prompt``, with its slots filled."""
        template = self.template(prompt)
        try:
            return template.format_map(values)
        except KeyError:
            missing = _slots(prompt, template) - values.keys()
            raise InputError(f"The prompt {prompt!r} was given no value for {_describe(missing)}.") from None

    def template(self, prompt: str) -> str:
        """The template itself, for a caller that will fill it in."""
        try:
            template = self.templates[prompt] if prompt in self.templates else self._library[prompt]
        except KeyError:
            raise self._unknown(prompt) from None
        self.rendered.add(prompt)
        return template

    def labels(self, *prompts: str) -> tuple[str, ...]:
        """Prompts that stand for different answers, such as yes and no."""
        texts = tuple(map(self, prompts))
        if len(set(texts)) < len(texts) or not all(text and text == text.strip() for text in texts):
            raise InputError(f"The prompts {', '.join(prompts)} must differ, with no space around them: {texts}.")
        return texts

    def _unknown(self, name: str) -> InputError:
        is_the_librarys = name.startswith(LIBRARY_PREFIX) or any(
            each.startswith(LIBRARY_PREFIX + name) for each in self._library
        )
        return unknown("prompt", name, {**self.templates, **self._library} if is_the_librarys else self.templates)


def _slots(name: str, template: object) -> set[str]:
    if not isinstance(template, str):
        raise InputError(f"The prompt {name!r} must be text, not {template!r}.")
    return _slots_in(name, template)


@functools.lru_cache(maxsize=1024)
def _slots_in(name: str, template: str) -> set[str]:
    try:
        fields = [part[1:] for part in string.Formatter().parse(template) if part[1] is not None]
    except ValueError:
        raise InputError(f"The prompt {name!r} has an unmatched brace. Write {{{{ or }}}} for one.") from None
    for field, spec, conversion in fields:
        # format() would follow {a.b} and {a[0]} into Python objects; a prompt from a file must stay data.
        if not field or not field.isidentifier() or spec or conversion:
            raise InputError(
                f"The prompt {name!r} has the slot {{{field}}}, but a slot holds one plain name. "
                "Write {{ and }} for literal braces."
            )
    return {field for field, _, _ in fields if field}


def _describe(slots: set[str]) -> str:
    return ", ".join(f"{{{slot}}}" for slot in sorted(slots)) or "no slots"
