"""The cache: bytes under keys that are made from content, so that nothing in it can go stale."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.folders import cache_folder

MOST_BYTES = 1_000_000_000

_FILE = "cache.sqlite"
_SAVE_EVERY, _KEYS_PER_QUERY, _HOUR = 0.5, 500, 3600
_SCHEMA = """
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used INTEGER, value BLOB);
"""


class Cache:
    """For one thread. What is put is on disk within half a second, so a killed audit resumes.

    The audit never fails for the cache's sake: after any fault it goes on with a temporary one,
    and `trouble` says why.
    """

    def __init__(self, *, lasting: bool, most_bytes: int = MOST_BYTES) -> None:
        self.trouble: str | None = None
        self._lasting, self._most_bytes = lasting, most_bytes
        self._waiting: dict[bytes, bytes] = {}
        self._saved_at = time.monotonic()
        self._database = _connect(None)
        if lasting:
            with self._surviving():
                self._database = _connect(cache_folder() / _FILE)

    def __enter__(self) -> "Cache":
        return self

    def __exit__(self, *_error: object) -> None:
        self.save()
        with self._surviving():
            self._trim()
        self._database.close()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        self.save()
        found: dict[bytes, bytes] = {}
        with self._surviving(), self._database:
            for at in range(0, len(keys), _KEYS_PER_QUERY):
                part, hour = keys[at : at + _KEYS_PER_QUERY], int(time.time() / _HOUR)
                among = f"key IN ({', '.join('?' * len(part))})"
                found.update(
                    self._database.execute(f"SELECT key, value FROM entries WHERE {among}", part)
                )
                touch = f"UPDATE entries SET used = ? WHERE used < ? AND {among}"
                self._database.execute(touch, [hour, hour, *part])
        return found

    def put(self, key: bytes, value: bytes) -> None:
        self._waiting[key] = value
        if time.monotonic() - self._saved_at > _SAVE_EVERY:
            self.save()

    def remember(self, key: bytes | None, work_out: Callable[[], bytes]) -> bytes:
        """With no key, the value cannot be known by its content, and is not kept."""
        if key is None:
            return work_out()
        if (value := self.get([key]).get(key)) is None:
            self.put(key, value := work_out())
        return value

    def save(self) -> None:
        hour, self._saved_at = int(time.time() / _HOUR), time.monotonic()
        rows, self._waiting = [(key, hour, value) for key, value in self._waiting.items()], {}
        if rows:
            with self._surviving(), self._database:
                self._database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
                self._trim()

    def _trim(self) -> None:
        """Drop the quarter that was used longest ago, until it fits."""

        def number(query: str) -> int:
            return int(self._database.execute(query).fetchone()[0])

        def size() -> int:
            pages = number("PRAGMA page_count") - number("PRAGMA freelist_count")
            return pages * number("PRAGMA page_size")

        while self._lasting and size() > self._most_bytes:
            if not (count := number("SELECT count(*) FROM entries")):
                break
            oldest = "SELECT rowid FROM entries ORDER BY used, rowid LIMIT ?"
            self._database.execute(
                f"DELETE FROM entries WHERE rowid IN ({oldest})", [count // 4 + 1]
            )
            self._database.executescript("PRAGMA incremental_vacuum")

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.trouble = getattr(error, "strerror", None) or str(error)
            self._database.close()
            self._database, self._lasting = _connect(None), False


def cache_size() -> int:
    return sum(file.stat().st_size for file in cache_folder().glob(f"{_FILE}*"))


def clear_cache() -> None:
    """It is emptied in place, which is safe while an audit uses it. A damaged one is deleted."""
    file = cache_folder() / _FILE
    try:
        with closing(_connect(file)) as database:
            database.executescript("DELETE FROM entries; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
    except (sqlite3.OperationalError, OSError) as error:
        raise InputError(
            f"The cache {file} could not be cleared: {error}.", "Wait for any audit to end."
        ) from error
    except sqlite3.DatabaseError:
        for part in cache_folder().glob(f"{_FILE}*"):
            part.unlink()


def _connect(file: Path | None) -> sqlite3.Connection:
    """With no file, SQLite makes one that nothing else can open, and that goes when it closes."""
    if file:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = sqlite3.connect(file or "", timeout=10)
    try:
        database.executescript(_SCHEMA)
    except sqlite3.Error:
        database.close()
        raise
    return database
