"""Keeping the paths of the author's machine out of a bundle."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

from llmabm.parameters import leaves

_FILE_IN_A_SPEC = re.compile(r"(?:hf|calibrated):(.+?)(?: \(\w+=.*)?$|(.+\.py):\w+")
_PICTURE = re.compile(r"(?<=data:image/svg\+xml;base64,)[A-Za-z0-9+/=]+")


class PrivatePaths:
    """Gives the home folder as ``~``, and any other folder that a run's files were in as ``folder1`` and so on.

    A path is changed in the same way wherever it stands, so the bundle still replays.
    """

    def __init__(self, manifests: Iterable[Mapping[str, Any]], source_folders: Iterable[Path]) -> None:
        home, folders, short = Path.home(), list[PurePath](), dict[str, str]()
        known = {path for each in manifests for path in _paths_in(each)}
        known |= {folder for folder in source_folders if len(folder.parts) > 2}
        for path in sorted(known, key=lambda each: each.parts):
            if path.is_relative_to(home) and home != home.parent:
                short[str(path)] = str("~" / path.relative_to(home))
            elif not any(map(path.is_relative_to, short)):
                folders += [] if path.parent in folders else [path.parent]
                short[str(path)] = str(Path(f"folder{folders.index(path.parent) + 1}", path.name))
        if len(home.parts) > 2:  # One such as /root names nobody, and may stand in a prompt for its own sake.
            short[str(home)] = "~"
        short |= {Path(path).as_posix(): Path(new).as_posix() for path, new in short.items()}
        self._short = {spell(path): spell(new) for path, new in short.items() for spell in (str, _in_json, html.escape)}
        paths = "|".join(map(re.escape, sorted(self._short, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:{paths or '(?!)'})(?![A-Za-z0-9_-])")

    def hide(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._short[found[0]], text)

    def hide_in_file(self, content: bytes) -> bytes:
        """Also in the figures that a report holds."""

        def in_picture(found: re.Match[str]) -> str:
            return base64.b64encode(self.hide_in_file(base64.b64decode(found[0]))).decode()

        text = self.hide(content.decode(errors="surrogateescape"))
        return (_PICTURE.sub(in_picture, text) if text.startswith("<!") else text).encode(errors="surrogateescape")


def _paths_in(manifest: Mapping[str, Any]) -> Iterator[Path]:
    """Input files, settings that name their folders, and LLMs' files. Any other setting may only look like a path."""
    inputs = [Path(path) for path in manifest.get("inputs", {})]
    yield from (path for path in inputs if path.is_absolute())
    fields = "parameters", "vary", "conditions", "forks", "llm", "llms", "models"
    for text in map(str, leaves([manifest.get(name) for name in fields])):
        spec = _FILE_IN_A_SPEC.match(text)
        path = Path(spec[1] or spec[2] if spec else text)
        if path.is_absolute() and path != path.parent and (spec or any(each.is_relative_to(path) for each in inputs)):
            yield path


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]
