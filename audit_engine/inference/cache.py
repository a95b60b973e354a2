"""The cache: bytes under keys that are made from content, so that nothing in it can go stale."""

import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.folders import cache_folder

RESULTS, PATCHES = "cache.sqlite", "patches.sqlite"
MOST_BYTES = {RESULTS: 1_000_000_000, PATCHES: 3_000_000_000}
"""By file. The finder's features are large, and have their own so as not to push scores out."""

_SAVE_EVERY, _KEYS_PER_QUERY, _HOUR = 0.5, 500, 3600
_CHECKSUM_BYTES, _MOST_TRIMS = 16, 50
_NOT_DAMAGE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
)
_FAULTS = (sqlite3.Error, OSError, UnicodeDecodeError, MemoryError)
"""A damaged schema can garble SQLite's own message, and a damaged length exhaust its memory."""
_EMPTY = "DELETE FROM entries; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);"
_SCHEMA = """
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used INTEGER, value BLOB);
"""


class Cache:
    """Checksummed bytes on disk, for one thread. A run of puts is saved every half second.

    No audit fails for the cache's sake, or believes a damaged one. A file that SQLite cannot read,
    or in which an entry fails its checksum, is deleted and begun again.
    """

    def __init__(
        self, *, persistent: bool = True, file: str = RESULTS, most_bytes: int | None = None
    ) -> None:
        self.persistent, self._most_bytes = persistent, most_bytes or MOST_BYTES[file]
        self._file = cache_folder() / file
        self.was_damaged = False
        self.trouble: str | None = None
        """Why the cache on disk was given up for a temporary one."""
        self._waiting: dict[bytes, bytes] = {}
        self._saved_at = time.monotonic()
        self._rebuilt = False
        self._database = _connect(None)
        if persistent:
            with self._surviving():
                self._database = _connect(self._file)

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
                select = f"SELECT key, value FROM entries WHERE {among}"
                for key, sealed in self._database.execute(select, part).fetchall():
                    if (value := _unsealed(key, sealed)) is None:
                        raise sqlite3.DatabaseError("an entry fails its checksum")
                    found[key] = value
                touch = f"UPDATE entries SET used = ? WHERE used < ? AND {among}"
                self._database.execute(touch, [hour, hour, *part])
        return {key: found[key] for key in keys if key in found}

    def holds(self, key: bytes) -> bool:
        """Return whether there is an entry, without reading it."""
        with self._surviving():
            found = self._database.execute("SELECT 1 FROM entries WHERE key = ?", [key])
            return key in self._waiting or bool(found.fetchall())
        return False

    def put(self, key: bytes, value: bytes) -> None:
        self._waiting[key] = value
        if time.monotonic() - self._saved_at > _SAVE_EVERY:
            self.save()

    def remember(self, key: bytes | None, work_out: Callable[[], bytes]) -> bytes:
        """Return the cached value, or work it out and keep it. With no key, it is not kept."""
        if key is None:
            return work_out()
        if (value := self.get([key]).get(key)) is None:
            self.put(key, value := work_out())
        return value

    def save(self) -> None:
        hour, self._saved_at = int(time.time() / _HOUR), time.monotonic()
        rows, self._waiting = (
            [(k, hour, _sealed(k, value)) for k, value in self._waiting.items()],
            {},
        )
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

        for _ in range(_MOST_TRIMS):  # A damaged file can misstate its size.
            if not self.persistent or size() <= self._most_bytes:
                break
            count = number("SELECT count(*) FROM entries")
            oldest = "SELECT rowid FROM entries ORDER BY used, rowid LIMIT ?"
            self._database.execute(
                f"DELETE FROM entries WHERE rowid IN ({oldest})", [count // 4 + 1]
            )
            self._database.executescript("PRAGMA incremental_vacuum")

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Catch a fault, and go on with a new file if the old was damaged, or else a
        temporary one.
        """
        try:
            yield
        except _FAULTS as error:
            self._database.close()
            if self.persistent and not self._rebuilt and _is_damage(error):
                self._rebuilt = True
                with self._surviving():
                    _delete(self._file)
                    self._database, self.was_damaged = _connect(self._file), True
            else:
                self.trouble = getattr(error, "strerror", None) or str(error)
                self._database, self.persistent = _connect(None), False


def _sealed(key: bytes, value: bytes) -> bytes:
    """Put a checksum before the value. It covers the key, so a value cannot change its key."""
    return hashlib.sha256(key + value).digest()[:_CHECKSUM_BYTES] + value


def _unsealed(key: object, sealed: object) -> bytes | None:
    if not isinstance(key, bytes) or not isinstance(sealed, bytes):
        return None
    value = sealed[_CHECKSUM_BYTES:]
    return value if _sealed(key, value) == sealed else None


def _is_damage(error: BaseException) -> bool:
    """Tell a damaged file from a busy one, or from a fault of the disk."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return not isinstance(error, OSError) and code not in _NOT_DAMAGE


def _delete(file: Path) -> None:
    for part in file.parent.glob(f"{file.name}*"):
        part.unlink(missing_ok=True)


def cache_size() -> int:
    return sum(file.stat().st_size for file in cache_folder().glob("*.sqlite*"))


def clear_cache() -> None:
    """Empty the cache in place, which is safe while an audit uses it. Delete a damaged one."""
    for name in MOST_BYTES:
        _clear(cache_folder() / name)


def _clear(file: Path) -> None:
    try:
        try:
            with closing(_connect(file)) as database:
                database.executescript(_EMPTY)
        except _FAULTS as error:
            if not _is_damage(error):
                raise
            _delete(file)
    except _FAULTS as error:
        raise InputError(
            f"The cache {file} could not be cleared: {error}.", "Wait for any audit to end."
        ) from error


def _connect(file: Path | None) -> sqlite3.Connection:
    """Open the database.

    With no file, SQLite makes one that nothing else can open, and that goes when it closes.
    """
    if file:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = sqlite3.connect(file or "", timeout=10)
    try:
        database.executescript(_SCHEMA)
    except _FAULTS:
        database.close()
        raise
    return database
