"""The call store: one SQLite file of replies, who asked for each, and what was spent. All SQL stands here."""

import contextlib
import itertools
import json
import os
import re
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from llmabm.errors import InputError, StoreError
from llmabm.llm.encoding import KINDS, call_key, decode, decode_request, encode
from llmabm.llm.protocol import Reply, Request

FORMAT = 1
SCORER_VERSION = 2
"""Of the way that servers score options. A store keeps it in the table ``reading``. With none, it is 1."""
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
CREATE TABLE IF NOT EXISTS reading AS SELECT {SCORER_VERSION} AS version;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_TEXT_COLUMNS = {
    "backends": ["name", "identity"],
    "replies": ["request", "reply"],
    "calls": ["backend"],
    "inputs": ["path", "reading", "data"],
    "code": ["backend"],
}

_LOG_ROWS_A_STATEMENT = 50
_NETWORK_DISK = re.compile(r"nfs|cifs|smb|afp|afs|webdav|lustre|gpfs|beegfs|ceph|gluster|panfs|weka|9p|fuse\.")

Entry = tuple[str, Request, Reply]
"""A reply, with its key and request."""
Stored = tuple[int, Reply]
"""A reply, with its row in the store."""
LogEntry = tuple[int, int, int, str, str, str, int]
"""A call's run, step, agent, purpose, back end, outcome, and the row of its reply."""
Amounts = tuple[int, int, int, float | None]
"""Calls, prompt tokens, completion tokens and dollars."""


class BackendRecord(NamedTuple):
    identity: dict[str, Any]
    scores: bool


class InputRecord(NamedTuple):
    """A user's file: its hash, and the JSON that was read from it."""

    sha256: str
    data: str


def cache_folder() -> Path:
    """Where replies of fixed models are kept between runs."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "llmabm"
    return Path(os.environ.get("LLMABM_CACHE") or default).expanduser()


def _uri(path: Path) -> str:
    """SQLite takes no host in a URI, so a Windows network drive's goes in the path."""
    return re.sub(r"^file://(?!/)", "file:////", path.resolve().as_uri())


def _is_on_a_network(path: Path) -> bool:
    path = path.resolve()  # On Windows, this turns a mapped drive's letter into its server's name.
    disks = [disk for disk in psutil.disk_partitions(all=True) if path.is_relative_to(disk.mountpoint)]
    nearest = max(reversed(disks), key=lambda disk: len(disk.mountpoint), default=None)  # A later mount hides one.
    return path.drive.startswith("\\\\") or bool(nearest and _NETWORK_DISK.match(nearest.fstype))


class CallStore:
    """Replies by key. With no path it lives in memory. Several processes may share one file.

    A write-ahead log is faster, but needs them all on one machine. So a file that is ``shared`` between machines, or
    is on a network's disk, has none.
    """

    def __init__(self, path: Path | None = None, *, read_only: bool = False, shared: bool = False) -> None:
        self.path, self._read_only = path, read_only
        with self._errors():
            if path is None:
                target = "file::memory:"
            elif read_only:
                target = f"{_uri(path)}?mode=ro"
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                target = _uri(path)
            self._db = sqlite3.connect(target, uri=True, timeout=60, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise InputError(f"{path} has format {version}, from a newer llmabm. Upgrade to open it.")
            if not read_only:
                self._set_journal("DELETE" if shared or (path and _is_on_a_network(path)) else "WAL")
                self._db.execute("PRAGMA synchronous = NORMAL")
                if version == 0:
                    self._db.executescript(_TABLES)

    def get(self, keys: Iterable[str]) -> dict[str, Stored]:
        """What is stored under those of the keys that have a reply."""
        sql = "SELECT replies.key, replies.id, kind, reply FROM json_each(?) CROSS JOIN replies ON replies.key = value"
        with self._errors():
            rows = self._db.execute(sql, [json.dumps(list(keys))])
            return {key: (row, decode(kind, reply)) for key, row, kind, reply in rows}

    def put(self, entries: Iterable[Entry]) -> None:
        """A key that has a reply keeps it: the first writer wins."""
        rows = [(key, KINDS[type(request)], encode(request), encode(reply)) for key, request, reply in entries]
        self._write("INSERT OR IGNORE INTO replies (key, kind, request, reply) VALUES (?, ?, ?, ?)", rows)

    def retire(self, rows: Iterable[int]) -> None:
        """Keep these replies under other keys, so that they no longer answer their requests."""
        self._write("UPDATE replies SET key = 'retired ' || id || ' ' || key WHERE id = ?", zip(rows))

    def scorer_version(self) -> int:
        return int(next(self._read("SELECT version FROM reading"))[0]) if self._has_table("reading") else 1

    def set_scorer_version(self, version: int) -> None:
        if version != self.scorer_version():
            self._write("CREATE TABLE IF NOT EXISTS reading AS SELECT 1 AS version")
            self._write("UPDATE reading SET version = ?", [(version,)])

    def has_replies(self) -> bool:
        return bool(list(self._read("SELECT 1 FROM replies LIMIT 1")))

    def encoded_replies(self) -> Iterator[tuple[str, str]]:
        """Each key with its reply, in the order of the keys."""
        return self._read("SELECT key, reply FROM replies ORDER BY key")

    def replies(self, kind: str) -> list[tuple[int, str, Request, Reply]]:
        """The row, key, request and reply of each call of a kind. A recording has no requests, and so gives none."""
        rows = self._read("SELECT id, key, request, reply FROM replies WHERE kind = ? AND request != ''", kind)
        return [(row, key, decode_request(kind, request), decode(kind, reply)) for row, key, request, reply in rows]

    def used_replies(self, backend: str) -> Iterator[tuple[Reply, int]]:
        """Each reply of a back end that the log names, with how often, in the order of the keys."""
        rows = self._read(
            "SELECT kind, replies.reply, uses FROM replies JOIN "
            "(SELECT reply AS id, count(*) AS uses FROM calls WHERE backend = ? GROUP BY 1) USING (id) ORDER BY key",
            backend,
        )
        return ((decode(kind, reply), uses) for kind, reply, uses in rows)

    def backends(self) -> dict[str, BackendRecord]:
        rows = self._read("SELECT name, identity, scores FROM backends ORDER BY name")
        return {name: BackendRecord(json.loads(identity), bool(scores)) for name, identity, scores in rows}

    def add_backend(self, name: str, identity: Mapping[str, Any], scores: bool) -> BackendRecord:
        """Returns what is then on record: the first writer wins."""
        self._write("INSERT OR IGNORE INTO backends VALUES (?, ?, ?)", [(name, json.dumps(identity), scores)])
        return self.backends()[name]

    def code(self) -> dict[str, str]:
        """For each back end of the user's own, the fingerprint of the code that gave its replies."""
        return dict(self._read("SELECT backend, fingerprint FROM code")) if self._has_table("code") else {}

    def set_code(self, fingerprints: Mapping[str, str]) -> None:
        if fingerprints:
            self._write("CREATE TABLE IF NOT EXISTS code (backend TEXT PRIMARY KEY, fingerprint TEXT NOT NULL)")
            self._write("INSERT OR REPLACE INTO code VALUES (?, ?)", fingerprints.items())

    def mark_sampled(self, backend: str) -> None:
        self._write("UPDATE backends SET scores = 0 WHERE name = ?", [(backend,)])

    def inputs(self) -> dict[tuple[str, str], InputRecord]:
        """By the file's path and the name of the way that it was read."""
        rows = self._read("SELECT path, reading, sha256, data FROM inputs ORDER BY path")
        return {(path, reading): InputRecord(*record) for path, reading, *record in rows}

    def input_hashes(self) -> dict[str, str]:
        return dict(self._read("SELECT path, sha256 FROM inputs ORDER BY path"))

    def add_input(self, path: str, reading: str, record: InputRecord) -> None:
        self._write("INSERT OR REPLACE INTO inputs VALUES (?, ?, ?, ?)", [(path, reading, *record)])

    def keep_inputs(self, kept: Iterable[tuple[str, str]]) -> None:
        """Drop all other readings, such as those of a reader that has since been mended."""
        self._write("DELETE FROM inputs WHERE path = ? AND reading = ?", self.inputs().keys() - set(kept))

    def add_to_log(self, entries: Iterable[LogEntry]) -> None:
        """Many rows to a statement, which halves the cost of each."""
        values = itertools.chain.from_iterable(entries)
        with self._errors(), self._db:
            while lot := list(itertools.islice(values, 7 * _LOG_ROWS_A_STATEMENT)):
                self._db.execute(
                    f"INSERT INTO calls VALUES {', '.join(['(?, ?, ?, ?, ?, ?, ?)'] * (len(lot) // 7))}", lot
                )

    def clear_log(self) -> None:
        self._write("DELETE FROM calls")

    def log(self) -> Iterator[LogEntry]:
        return self._read("SELECT * FROM calls ORDER BY rowid")

    def log_length(self) -> int:
        return int(next(self._read("SELECT count(*) FROM calls"))[0])

    def outcomes(self, backend: str) -> dict[str, int]:
        """How many of a back end's calls had each outcome."""
        return dict(self._read("SELECT outcome, count(*) FROM calls WHERE backend = ? GROUP BY 1", backend))

    def outcomes_by_run(self) -> list[tuple[int, str, str, int]]:
        """Each run, purpose and outcome, with how many calls had them."""
        return list(self._read("SELECT run, purpose, outcome, count(*) FROM calls GROUP BY 1, 2, 3"))

    def options(self) -> set[str]:
        """Every option that a logged call offered."""
        sql = "SELECT DISTINCT value FROM replies, json_each(request, '$.options') WHERE replies.id IN"
        return {option for (option,) in self._read(f"{sql} (SELECT reply FROM calls)")}

    def texts(self, run: int, most: int) -> list[tuple[int, int, str, str]]:
        """The step, agent, purpose and words of a run's first usable replies in free text."""
        rows = self._read(
            "SELECT step, agent, purpose, replies.reply FROM calls JOIN replies ON replies.id = calls.reply "
            "WHERE run = ? AND outcome = 'ok' AND kind = 'text' ORDER BY calls.rowid LIMIT ?",
            *(run, most),
        )
        return [(step, agent, purpose, json.loads(reply)["text"]) for step, agent, purpose, reply in rows]

    def encoded_calls(self, *, examples: bool, skip: int) -> Iterator[tuple[Any, ...]]:
        """The log past its first ``skip`` entries, with each reply's kind, request and content in place of its row.

        ``examples`` keeps the first call of each purpose and outcome.
        """
        first = "AND calls.rowid IN (SELECT min(rowid) FROM calls GROUP BY purpose, outcome)" if examples else ""
        return self._read(
            "SELECT run, step, agent, purpose, backend, outcome, kind, request, replies.reply "
            f"FROM calls JOIN replies ON replies.id = calls.reply WHERE calls.rowid > ? {first} ORDER BY calls.rowid",
            skip,  # Rows count up from 1, since the log is only ever emptied whole.
        )

    def spending(self) -> Iterator[Amounts]:
        return self._read("SELECT calls, prompt_tokens, completion_tokens, cost FROM spending")

    def add_spending(self, amounts: Iterable[Amounts]) -> list[int]:
        """Returns the row of each."""
        sql = "INSERT INTO spending (calls, prompt_tokens, completion_tokens, cost) VALUES (?, ?, ?, ?)"
        with self._errors(), self._db:
            return [self._db.execute(sql, each).lastrowid or 0 for each in amounts]

    def correct_spending(self, amounts: Mapping[int, Amounts]) -> None:
        sql = "UPDATE spending SET calls = ?, prompt_tokens = ?, completion_tokens = ?, cost = ? WHERE id = ?"
        self._write(sql, [(*each, row) for row, each in amounts.items()])

    def shrink(self, shorten: Callable[[Reply], Reply]) -> None:
        """Keep no more than a replay reads, with each reply shortened. A replay has its own requests and log."""
        rows = list(self._read("SELECT id, kind, reply FROM replies"))
        shorter = [(encode(shorten(decode(kind, reply))), row) for row, kind, reply in rows]
        self._write("UPDATE replies SET request = '', reply = ? WHERE id = ?", shorter)
        with self._errors():
            self._db.executescript("DELETE FROM calls; DELETE FROM spending; VACUUM;")

    def copy_to(self, path: Path, rewrite: Callable[[str], str]) -> None:
        """Make a new store with ``rewrite`` applied to its names, prompts and inputs, and the keys that then follow."""
        with self._errors(), contextlib.closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)
            copy.create_function("rewrite", 1, rewrite, deterministic=True)
            identities = [json.loads(text) for (text,) in copy.execute("SELECT identity FROM backends")]
            for kind in KINDS.values():
                for row, key, request, _ in self.replies(kind):
                    new = decode_request(kind, rewrite(encode(request)))
                    for identity in (each for each in identities if call_key(each, request) == key):
                        new_key = call_key(json.loads(rewrite(json.dumps(identity))), new)
                        copy.execute("UPDATE replies SET key = ? WHERE id = ? AND key != ?", [new_key, row, new_key])
            for table, columns in _TEXT_COLUMNS.items():
                if self._has_table(table):
                    copy.execute(f"UPDATE {table} SET {', '.join(f'{name} = rewrite({name})' for name in columns)}")
            copy.commit()
            copy.executescript("PRAGMA journal_mode = DELETE; VACUUM;")  # No old text is left in free pages.

    def close(self, *, seal: bool = False) -> None:
        """``seal`` folds the write-ahead log into the file, so it can be copied alone or read from read-only media."""
        if seal and not self._read_only:
            self._set_journal("DELETE")
        self._db.close()

    def _has_table(self, name: str) -> bool:
        return bool(list(self._read("SELECT 1 FROM sqlite_master WHERE name = ?", name)))

    def _read(self, sql: str, *values: object) -> Iterator[Any]:
        with self._errors():
            yield from self._db.execute(sql, values)

    def _write(self, sql: str, rows: Iterable[tuple[object, ...]] = ((),)) -> None:
        """Run one statement for each row, in one transaction."""
        with self._errors(), self._db:
            self._db.executemany(sql, rows)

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
