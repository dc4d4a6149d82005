"""What all visitors of one app share."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from llmabm.batch.folders.folder import MANIFEST
from llmabm.visualization.setups import RunSetup
from llmabm.visualization.shelf import Shelf

OPEN = "open-a-folder"
MOST_FOLDERS = 40


@dataclass(frozen=True)
class Site:
    """``pages`` has each page's setups by its title. An ``embedded`` one, as in Jupyter, leaves the URL alone."""

    pages: Mapping[str, Sequence[RunSetup]]
    shared: bool = False
    open_folder: Callable[[str], Sequence[RunSetup]] | None = None
    embedded: bool = False
    shelf: Shelf = field(default_factory=Shelf)
    code: Mapping[Path, bytes] = field(default_factory=dict)
    """The user's files, as they were read."""

    @property
    def is_edited(self) -> bool:
        return any(not path.exists() or path.read_bytes() != content for path, content in self.code.items())

    @property
    def titles(self) -> dict[str, str]:
        """By the name that a page has in an address."""
        own = {re.sub(r"\W+", "-", title.lower()).strip("-"): title for title in self.pages}
        return own | ({OPEN: "Open a folder"} if self.open_folder else {})


def folders_nearby() -> list[str]:
    """Run folders up to three levels below the working directory, the latest first."""
    found = [
        path
        for depth in range(4)
        for path in Path().glob("[!.]*/" * depth + MANIFEST)
        if path.with_name("calls.sqlite").exists()
    ]
    return [str(path.parent) for path in sorted(found, key=lambda path: -path.stat().st_mtime)[:MOST_FOLDERS]]
