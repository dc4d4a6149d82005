"""The call store: one SQLite file of replies, who asked for each, and what was spent."""

import contextlib
import dataclasses
import hashlib
import json
import os
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from llmabm.errors import InputError, StoreError
from llmabm.llm.protocol import Embedding, EmbedRequest, Reply, Request, ScoreRequest, Scores, Text, TextRequest

FORMAT = 1
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS backends (name TEXT PRIMARY KEY, identity TEXT NOT NULL, scores INTEGER);
CREATE TABLE IF NOT EXISTS replies (
    id INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL, kind TEXT NOT NULL, request TEXT NOT NULL, reply TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS calls (
    run INTEGER NOT NULL, step INTEGER NOT NULL, agent INTEGER NOT NULL, purpose TEXT NOT NULL,
    backend TEXT NOT NULL, outcome TEXT NOT NULL, reply INTEGER NOT NULL REFERENCES replies (id));
CREATE TABLE IF NOT EXISTS spending (
    id INTEGER PRIMARY KEY, calls INTEGER NOT NULL, prompt_tokens INTEGER NOT NULL,
    completion_tokens INTEGER NOT NULL, cost REAL);
CREATE TABLE IF NOT EXISTS inputs (
    path TEXT NOT NULL, reading TEXT NOT NULL, sha256 TEXT NOT NULL, data TEXT NOT NULL, PRIMARY KEY (path, reading));
PRAGMA user_version = {FORMAT};
COMMIT;
"""
KINDS: dict[type, str] = {ScoreRequest: "score", TextRequest: "text", EmbedRequest: "embed"}
REPLY_TYPES: dict[str, type[Reply]] = {"score": Scores, "text": Text, "embed": Embedding}


def cache_folder() -> Path:
    """Where replies of fixed models are kept between runs."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "llmabm"
    return Path(os.environ.get("LLMABM_CACHE") or default).expanduser()


def encode(value: Request | Reply) -> str:
    """A request or reply as JSON. Fields at their default are left out, so a new field changes no old key."""
    pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
    return json.dumps({field.name: item for field, item in pairs if item != field.default}, sort_keys=True)


def decode(kind: str, reply: str) -> Reply:
    fields: dict[str, Any] = {
        name: tuple(item) if isinstance(item, list) else item for name, item in json.loads(reply).items()
    }
    return REPLY_TYPES[kind](**fields)


def call_key(identity: Mapping[str, Any], request: Request) -> str:
    text = "\n".join([json.dumps(identity, sort_keys=True), KINDS[type(request)], encode(request)])
    return hashlib.sha256(text.encode()).hexdigest()


class CallStore:
    """Replies by key. With no path it lives in memory. Several processes may share one file."""

    def __init__(self, path: Path | None = None, *, read_only: bool = False) -> None:
        self.path, self._read_only = path, read_only
        with self._errors():
            if path is None:
                target = "file::memory:"
            elif read_only:
                target = f"{path.resolve().as_uri()}?mode=ro"
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                target = path.resolve().as_uri()
            self._db = sqlite3.connect(target, uri=True, timeout=60, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise InputError(f"{path} has format {version}, from a newer llmabm. Upgrade to open it.")
            if not read_only:
                self._set_journal("WAL")
                self._db.execute("PRAGMA synchronous = NORMAL")
                if version == 0:
                    self._db.executescript(_TABLES)

    def get(self, key: str) -> tuple[int, Reply] | None:
        """The row id and reply stored under ``key``."""
        for row, kind, reply in self.query("SELECT id, kind, reply FROM replies WHERE key = ?", key):
            with self._errors():
                return row, decode(kind, reply)
        return None

    def get_all(self, keys: Iterable[str]) -> dict[str, tuple[int, Reply]]:
        """What ``get`` gives for those of the keys that are stored."""
        return {key: stored for key in keys if (stored := self.get(key))}

    def put(self, entries: Iterable[tuple[str, Request, Reply]]) -> list[tuple[int, Reply]]:
        """Store replies and return what the store now holds for their keys: the first writer wins."""
        rows = [(key, KINDS[type(request)], encode(request), encode(reply)) for key, request, reply in entries]
        self.write("INSERT OR IGNORE INTO replies (key, kind, request, reply) VALUES (?, ?, ?, ?)", rows)
        return [stored for row in rows if (stored := self.get(row[0]))]

    def query(self, sql: str, *values: object) -> Iterator[tuple[Any, ...]]:
        with self._errors():
            yield from self._db.execute(sql, values)

    def write(self, sql: str, rows: Iterable[tuple[object, ...]] = ((),)) -> None:
        """Run one statement for each row, in one transaction."""
        with self._errors(), self._db:
            self._db.executemany(sql, rows)

    def insert(self, sql: str, *values: object) -> int:
        """Insert one row and return its id."""
        with self._errors(), self._db:
            return self._db.execute(sql, values).lastrowid or 0

    def close(self, *, seal: bool = False) -> None:
        """``seal`` folds the write-ahead log into the file, so it can be copied alone or read from read-only media."""
        if seal and not self._read_only:
            self._set_journal("DELETE")
        self._db.close()

    def _set_journal(self, mode: str) -> None:
        # The switch fails while another process holds the file, or on a full disk. Either mode is safe.
        with contextlib.suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA busy_timeout = 200")
            self._db.execute(f"PRAGMA journal_mode = {mode}")
        self._db.execute("PRAGMA busy_timeout = 60000")

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, json.JSONDecodeError) as error:
            raise StoreError(f"Cannot use the call store {self.path or 'in memory'}: {error}.") from None
