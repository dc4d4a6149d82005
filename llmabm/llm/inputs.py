"""What a run read from users' files. It is kept in the store, so that a replay needs none of them."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from llmabm.errors import InputError, unusable
from llmabm.llm.store import CallStore, InputRecord
from llmabm.tables.text import check_size


def file_hash(path: str) -> str:
    try:
        check_size(Path(path).expanduser())
        with Path(path).expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except InputError as error:
        raise unusable(path, error) from None
    except OSError as error:
        raise unusable(path, InputError(f"Cannot read {path}: {error.strerror}.")) from None


def unchanged(store: CallStore, path: str, reading: str) -> tuple[str, str | None]:
    """The hash of a file as it is now, and any JSON that was read from it before."""
    digest, before = file_hash(path), store.inputs().get((path, reading))
    if before and before.sha256 != digest:
        raise InputError(f"{path} has changed since this run began. Restore it, or use another folder.")
    return before or (digest, None)


def read_file(store: CallStore, path: str, reading: str, read: Callable[[Path], Any]) -> InputRecord:
    digest, data = unchanged(store, path, reading)
    return InputRecord(digest, data or json.dumps(read(Path(path).expanduser())))


def reading_name(reader: Callable[..., Any], args: Sequence[Any]) -> str:
    """One file can be read in several ways, and each is kept under its own name."""
    return json.dumps([reader.__name__, *args])
