"""Text files as editors and spreadsheets save them, and the limit on any file's size."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llmabm.errors import InputError

LARGEST_FILE = 1024**3


def check_size(path: Path) -> None:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is larger than the limit of 1 GB. Save only the columns that you need.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: str | Path) -> str:
    """Read a text file as editors and spreadsheets save it.

    Args:
        path: A file in UTF-8, UTF-16 with a byte-order mark, or else Windows-1252.

    Returns:
        Its text, with "\\n" for every kind of line ending.

    Raises:
        InputError: The file cannot be read, is not text, or is larger than 1 GB.
    """
    check_size(path := Path(path))
    try:
        data = path.read_bytes()
        try:
            text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_records(path: str | Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Read the objects of a JSON Lines file, or of a JSON list.

    Args:
        path: A file that ``read_text`` can read. Blank lines are passed over.

    Yields:
        Each object's line number, or its place in the list counted from 1, and the object.

    Raises:
        InputError: The file cannot be read, is not valid JSON, or holds something other than objects.
    """
    text = read_text(path)
    number = 1
    try:
        is_list = text.lstrip().startswith("[")
        for number, item in enumerate(json.loads(text) if is_list else text.split("\n"), 1):
            if not is_list and not item.strip():
                continue
            record = item if is_list else json.loads(item)
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {number}: expected a JSON object.")
            yield number, record
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {number + error.lineno - 1}: not valid JSON ({error.msg}).") from None
