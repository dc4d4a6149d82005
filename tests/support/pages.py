"""Follows a page of the manual as its reader would, block by block.

- A block with a title is that file. If the file came from elsewhere, the block must be an excerpt of it.
- A `diff` block edits the file in its title.
- Any other Python is run, and so is each line of a `sh` block.
- A `text` block is part of what the last command printed.
"""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

from helpers import ROOT

BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
CI = (ROOT / ".ci" / "run").read_text(encoding="utf-8")


class Reader:
    """``replaced`` swaps words in commands. ``before`` has what the reader does before a command, by its name."""

    def __init__(self, cli, monkeypatch, replaced=None, before=None):
        self.cli, self.monkeypatch, self.replaced, self.before = cli, monkeypatch, replaced or {}, before or {}
        self.names, self.written, self.printed, self.shown = {"__name__": "page"}, set(), "", []

    def follow(self, page):
        shutil.copytree(ROOT / "examples", "examples")
        self.monkeypatch.syspath_prepend(Path.cwd())
        for name in [name for name in sys.modules if name.partition(".")[0] == "examples"]:
            del sys.modules[name]
        source = (ROOT / page).read_text(encoding="utf-8")
        for language, title, text in BLOCK.findall(source):
            if language == "diff":
                edit(Path(title), text)
            elif title:
                self.save_or_find(Path(title), text)
            elif language == "python":
                exec(text, self.names)
            elif language == "sh":
                for line in text.splitlines():
                    self.run(line)
            else:
                assert language == "text", f"Nothing runs this block:\n{text}"
                self.shown.append((text, self.printed))
        assert [path for path in self.written if f"`{path}`" not in source] == [], "GitHub shows no block's title."
        return self

    def save_or_find(self, path, text):
        if path.exists() and path not in self.written:
            whole = path.read_text(encoding="utf-8")
            assert any(textwrap.indent(text, " " * depth) in whole for depth in (0, 4, 8)), f"{path} lacks:\n{text}"
            return
        self.written.add(path)
        with path.open("a", encoding="utf-8") as file:
            file.write(text)

    def run(self, line):
        for old, new in self.replaced.items():
            line = line.replace(old, new)
        match shlex.split(line, comments=True):
            case ["llmabm", command, *arguments]:
                self.before.get(command, lambda: None)()
                done = self.cli(command, *arguments)
                assert done.status == 0, f"{line}\n{done.out}{done.err}"
                self.printed = done.out
            case ["export", assignment]:
                self.monkeypatch.setenv(*assignment.split("="))
            # The rest install llmabm, which .ci/run does for real.
            case ["make", target]:
                subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True, capture_output=True)
                assert re.search(rf"make {target}\b", CI)
            case ["pip", "install", "-e", wanted]:
                assert re.fullmatch(r"\.\[(\w+)\]", wanted)[1] in EXTRAS
            case _:
                assert f"\n{line}\n" in CI, f"Nothing runs this command: {line}"


def edit(path, diff):
    text = path.read_text(encoding="utf-8")
    for hunk in diff.split("@@\n"):
        old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] != mark) for mark in "+-")
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8")
