"""Unpacking a bundle, which may come from anyone."""

import contextlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from llmabm import InputError
from llmabm.batch.folders.folder import MANIFEST

RUN, SOURCE = "run", "source"
MOST_BYTES, MOST_FILES = 10**9, 10_000


@contextlib.contextmanager
def unpacked(bundle: Path) -> Iterator[Path]:
    """A temporary folder with its files. Links become plain files, and zipfile reads no more than a size declares."""
    with tempfile.TemporaryDirectory(prefix="llmabm-") as scratch:
        try:
            with zipfile.ZipFile(bundle) as archive:
                for member in _checked(bundle, archive.infolist()):
                    (target := Path(scratch, member.filename)).parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as packed, target.open("wb") as file:
                        shutil.copyfileobj(packed, file)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
            raise InputError(
                f"Cannot unpack {bundle}, which is neither a run folder nor a whole bundle: {error}."
            ) from None
        yield Path(scratch)


def _checked(bundle: Path, members: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    if len(members) > MOST_FILES or sum(member.file_size for member in members) > MOST_BYTES:
        raise InputError(
            f"{bundle} would unpack to over {MOST_BYTES / 1e9:g} GB or {MOST_FILES:,} files, which is the limit."
        )
    for member in members:
        if (path := PureWindowsPath(member.filename)).anchor or ".." in path.parts:  # It knows both kinds of slash.
            raise InputError(
                f"{bundle} names a file outside its own folder, {member.filename!r}, so it was not unpacked."
            )
    if f"{RUN}/{MANIFEST}" not in (member.filename for member in members):
        raise InputError(f"{bundle} is not a bundle: it has no {RUN}/{MANIFEST}. `llmabm bundle` makes one.")
    return [member for member in members if not member.is_dir()]
