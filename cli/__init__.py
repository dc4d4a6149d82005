"""The ``llmabm`` command. Each command parses its arguments, calls a Python function, and prints."""

from llmabm.cli.entry import app, main

__all__ = ["app", "main"]
