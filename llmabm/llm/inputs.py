"""What a run read from users' files. It is kept in the store, so that a replay needs none of them.

One file can be read in several ways. Each *reading* has a name, from its reader and the reader's arguments. A reader
that is not llmabm's own can be edited, so its fingerprint follows on a second line, and it reads the file afresh
wherever the file is to be had.
"""

import functools
import hashlib
import inspect
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from llmabm.errors import InputError, unusable
from llmabm.llm.store import CallStore, InputRecord
from llmabm.tables.text import check_size
from llmabm.user_code.fingerprints import PLAIN, captured, fingerprint, is_the_librarys

_THIS_PYTHON = "Python {}.{}: ".format(*sys.version_info)


def file_hash(path: str) -> str:
    try:
        check_size(Path(path).expanduser())
        with Path(path).expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except InputError as error:
        raise unusable(path, error) from None
    except OSError as error:
        raise unusable(path, InputError(f"Cannot read {path}: {error.strerror}.")) from None


def reading_name(reader: Callable[..., Any], args: Sequence[Any]) -> str:
    name = json.dumps([getattr(reader, "__name__", type(reader).__name__), *args])
    return name if is_the_librarys(reader) else f"{name}\n{_THIS_PYTHON}{fingerprint(reader, with_data=False)}"


def is_settled(reader: Any) -> bool:
    """Whether its reading's name tells all that it depends on. That of a lambda which uses ``self`` does not."""
    if isinstance(reader, tuple):
        return all(map(is_settled, reader))
    if isinstance(reader, functools.partial):
        return is_settled((reader.func, *reader.args, *reader.keywords.values()))
    if inspect.isfunction(reader):
        return is_the_librarys(reader) or all(isinstance(each, PLAIN | type) for each in captured(reader))
    return isinstance(reader, PLAIN | type)


def unchanged(store: CallStore, path: str, reading: str) -> tuple[str, str | None]:
    """The hash of a file as it is now, and any JSON from before that will do in place of reading it."""
    digest = file_hash(path)
    if store.input_hashes().get(path, digest) != digest:
        raise InputError(f"{path} has changed since this run began. Restore it, or use another folder.")
    before = None if _is_users(reading) else store.inputs().get((path, reading))
    return before or (digest, None)


def read_file(store: CallStore, path: str, reading: str, read: Callable[[Path], Any]) -> InputRecord:
    digest, data = unchanged(store, path, reading)
    return InputRecord(digest, data or json.dumps(read(Path(path).expanduser())))


def read_as_recorded(store: CallStore, path: str, reading: str, read: Callable[[Path], Any]) -> InputRecord | None:
    """From the very file that the store's run read, if that is here, or else from the store."""
    hashes, file = store.input_hashes(), Path(path).expanduser()
    if (recorded := _path_on_record(path, hashes)) is None:
        return None
    records = store.inputs()
    found = records.get((recorded, reading_on_record(reading, (name for own, name in records if own == recorded))))
    if found and recorded == path and not _is_users(reading):
        return found
    if not file.is_file():
        return found
    if file_hash(path) == hashes[recorded]:
        return InputRecord(hashes[recorded], json.dumps(read(file)))
    return found if recorded == path else None


def reading_on_record(reading: str, recorded: Iterable[str]) -> str:
    """Another version of Python gives another fingerprint. A reading from there goes by its name, if that is unique."""
    name = reading.partition("\n")[0]
    namesakes = [each for each in recorded if each.partition("\n")[0] == name]
    return namesakes[0] if len(namesakes) == 1 and f"\n{_THIS_PYTHON}" not in namesakes[0] else reading


def _path_on_record(path: str, recorded: Iterable[str]) -> str | None:
    """A whole path, such as one made from ``__file__``, is another on another machine, so its file's name decides."""
    if path in (recorded := list(recorded)):
        return path
    namesakes = [each for each in recorded if PureWindowsPath(each).name == PureWindowsPath(path).name]
    return namesakes[0] if len(namesakes) == 1 and Path(path).expanduser().is_absolute() else None


def _is_users(reading: str) -> bool:
    return "\n" in reading
