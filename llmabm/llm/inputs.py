"""What a run read from users' files. It is kept in the store, so that a replay needs none of them."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from llmabm.errors import InputError
from llmabm.llm.store import CallStore
from llmabm.tables.text import check_size


def file_hash(path: str) -> str:
    check_size(Path(path).expanduser())
    try:
        with Path(path).expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def recorded(store: CallStore, path: str, reading: str) -> tuple[str, str] | None:
    """The hash of a file, and the JSON that was read from it."""
    rows = store.query("SELECT sha256, data FROM inputs WHERE path = ? AND reading = ?", path, reading)
    return next(iter(list(rows)), None)


def unchanged(store: CallStore, path: str, reading: str) -> tuple[str, str | None]:
    """The hash of a file as it is now, and any JSON that was read from it before."""
    digest, before = file_hash(path), recorded(store, path, reading)
    if before and before[0] != digest:
        raise InputError(f"{path} has changed since this run began. Restore it, or use another folder.")
    return before or (digest, None)


def fresh(store: CallStore, path: str, reading: str, read: Callable[[Path], Any]) -> tuple[str, str]:
    digest, data = unchanged(store, path, reading)
    return digest, data or json.dumps(read(Path(path).expanduser()))


def reading_name(reader: Callable[..., Any], args: Sequence[Any]) -> str:
    """One file can be read in several ways, and each is kept under its own name."""
    return json.dumps([reader.__name__, *args])
