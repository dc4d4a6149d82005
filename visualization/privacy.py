"""What a class is told in place of the host's paths and servers.

Nothing is scrubbed from a text. A page is built from these names, and prose that may hold others is not sent.
"""

import re
from pathlib import PureWindowsPath
from typing import Any

from llmabm.llm import Session

_PATH = re.compile(r"(\w+:)?[/\\~.]|.*[/\\].*\.[A-Za-z]\w*(:\w+)?\Z", re.DOTALL)


def public(value: Any) -> Any:
    """A setting with each file by its name alone, and each LLM without its server and options.

    >>> public(["/home/ann/My  lab/ties.csv", "openai:m@http://10.0.0.5/v1", "hf:org/name (dtype=int8)", "yes/no", 3])
    ['ties.csv', 'openai:m', 'hf:org/name', 'yes/no', 3]
    """
    if not isinstance(value, str):
        return list(map(public, value)) if isinstance(value, list) else value
    name = re.split(r"@https?://| \(\w+=", value)[0]
    return PureWindowsPath(name).name if _PATH.match(name) else name


def is_private(value: Any) -> bool:
    """Whether it names a file's folder or a server. An LLM's options, such as its dtype, name neither."""
    return isinstance(value, str) and public(value) != re.sub(r" \(\w+=[^/\\]*\)\Z", "", value)


class Aliased(Session):
    """A replay whose model knows its files and LLMs only by their public names, and so can show no others."""

    def __init__(self, session: Session, real: dict[str, str]) -> None:
        self.shared, self.run, self._real = session.shared, session.run, real

    def source(self, llm: Any, **how: Any) -> Any:
        return super().source(self._real.get(llm, llm) if isinstance(llm, str) else llm, **how)

    def load(self, path: str, *reading: Any, **how: Any) -> Any:
        return super().load(self._real.get(path, path), *reading, **how)
