"""An extension of mkdocstrings' parser, which turns the docstrings' examples into Markdown."""

import re
import textwrap
from typing import Any

import griffe

DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
EXAMPLE = re.compile(r"^Example::\n\n((?: {4}.*\n*)+)", re.MULTILINE)


class Examples(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        if obj.docstring:
            text = EXAMPLE.sub(lambda code: _fenced(code[1], "python") + "\n\n", obj.docstring.value)
            obj.docstring.value = DOCTEST.sub(lambda code: _fenced(code[0], "pycon"), text)


def _fenced(code: str, language: str) -> str:
    return f"**Example:**\n\n```{language}\n{textwrap.dedent(code).strip()}\n```"
