"""Records in JSON: an object a line, a list of them, or a list inside the envelope that a web API puts around it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from llmabm.errors import InputError
from llmabm.tables.text import read_text

Record = dict[str, Any]
_DEEPEST_ENVELOPE = 4


def read_records(path: str | Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Read the objects of a JSON Lines file, of a JSON list, or of the one list in a ``.json`` file's envelope.

    Args:
        path: A file that ``read_text`` can read. Blank lines are passed over.

    Yields:
        Each object's line number, or its place in the list counted from 1, and the object.

    Raises:
        InputError: The file cannot be read, is not valid JSON, or holds something other than objects.
    """
    records = outer_records(Path(path))
    if len(records) == 1 and Path(path).suffix.lower() == ".json" and len(lists := enclosed(records.values())) == 1:
        (records,) = lists.values()
    yield from records.items()


def outer_records(path: Path) -> dict[int, Record]:
    """The file's outermost objects, by line or by place in their list."""
    text = read_text(path)
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    first = next(iter(lines.values()), "").strip()
    if first.startswith("["):
        items = dict(enumerate(_parsed(path, text), 1))
    elif first.startswith("{") and not _is_json(first):  # One object, over several lines.
        items = {1: _parsed(path, text)}
    else:
        items = {number: _parsed(path, line, number) for number, line in lines.items()}
    for number, item in items.items():
        if not isinstance(item, dict):
            raise InputError(f"{path}, line {number}: expected a JSON object.")
    return items


def enclosed(envelopes: Iterable[Record]) -> dict[str, dict[int, Record]]:
    """Each list of objects inside, by its keys. Those of several envelopes, which are an API's pages, are joined.

    >>> enclosed([{"status": "ok", "response": {"docs": [{"a": 1}]}}, {"response": {"docs": [{"a": 2}]}}])
    {'response.docs': {1: {'a': 1}, 2: {'a': 2}}}
    """
    lists: dict[str, list[Record]] = defaultdict(list)

    def look_in(envelope: Record, *keys: str) -> None:
        for key, value in envelope.items():
            if isinstance(value, dict) and len(keys) < _DEEPEST_ENVELOPE:
                look_in(value, *keys, key)
            elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
                lists[".".join([*keys, key])] += value

    for envelope in envelopes:
        look_in(envelope)
    return {name: dict(enumerate(records, 1)) for name, records in lists.items()}


def flattened(record: Record) -> Record:
    """
    >>> flattened({"source": {"name": "Daily"}, "title": "Rain"})
    {'source_name': 'Daily', 'title': 'Rain'}
    """
    flat: Record = {}
    for key, value in record.items():
        flat |= {f"{key}_{part}": item for part, item in value.items()} if isinstance(value, dict) else {key: value}
    return flat


def _parsed(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, line {first_line}: this JSON nests too deeply, or has too long a number.") from None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (RecursionError, ValueError):
        return False
    return True
