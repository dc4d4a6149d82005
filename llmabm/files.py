"""Writing to a folder safely: one process at a time, and each file whole."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from llmabm.errors import InputError


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one move, so that a crash leaves the old one or the new one."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def held(folder: Path, doing: str, *, reentrant: bool = False) -> Iterator[None]:
    """Make the folder, and keep other processes out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / ".lock", is_singleton=reentrant).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another process is {doing} in {folder}. Wait for it, or choose another --out.") from None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot use {folder} as a folder: {error.strerror}.") from None
    with lock:
        yield


def relative_path(path: Path, start: Path) -> str:
    """From ``start``, so that it says little of this machine; or whole, from another drive."""
    path, start = path.resolve(), start.resolve()
    return (path if path.drive != start.drive else Path(os.path.relpath(path, start))).as_posix()
