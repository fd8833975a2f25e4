"""The SQLite file in the state folder: a log of rows, checkpoints of streams, and events."""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import orjson

FORMAT = 1
_APPLICATION = int.from_bytes(b"sDRE")
_TABLES = (
    "log (number INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "checkpoints (stream TEXT PRIMARY KEY, covers INTEGER NOT NULL, checkpoint BLOB NOT NULL)",
    "events (id INTEGER PRIMARY KEY, event BLOB NOT NULL)",
    "notes (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL, note BLOB NOT NULL)",
)


class StorageError(OSError):
    """The state folder cannot be read or written. The message is fit for users."""


class Store:
    """Each write is one transaction, synced to the disk. One thread uses it at a time."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder) / "state.sqlite"
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"cannot make the state folder {folder}: {error.strerror}") from None
        with self._explained():
            self._db = sqlite3.connect(
                self.path, timeout=0, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        db = self._db
        # The lock is held until the process ends, however it ends.
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        is_new = not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        if is_new:
            db.execute("PRAGMA page_size = 16384")
        elif db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise StorageError(f"{self.path} belongs to another program; choose another folder")
        elif (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise StorageError(
                f"{self.path} was written by a newer stream-dre (format {version}; this one "
                f"reads up to {FORMAT}). Upgrade, or choose another folder. Nothing was changed."
            )
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "secure_delete = OFF",
            "temp_store = MEMORY",
            "journal_size_limit = 33554432",
            "wal_autocheckpoint = 256",
        ):
            db.execute(f"PRAGMA {pragma}")
        with self._transaction():
            if is_new:
                db.execute(f"PRAGMA application_id = {_APPLICATION}")
                db.execute(f"PRAGMA user_version = {FORMAT}")
                for table in _TABLES:
                    db.execute(f"CREATE TABLE {table}")

    def close(self) -> None:
        self._db.close()

    def damaged(self, detail: str) -> StorageError:
        return StorageError(
            f"{self.path} is damaged: {detail}. Nothing was changed. Restore the folder from a "
            "backup, or move it away to start afresh."
        )

    def note(self, name: str, default: Any) -> Any:
        for checksum, note in self._select("SELECT checksum, note FROM notes WHERE name = ?", name):
            if zlib.crc32(note) != checksum:
                raise self.damaged(f"the checksum of its {name} does not match")
            return orjson.loads(note)
        return default

    def checkpoints(self) -> Iterator[tuple[str, int, bytes]]:
        """Each stream, the last record that its checkpoint includes, and the checkpoint."""
        return self._select("SELECT stream, covers, checkpoint FROM checkpoints")

    def log(self) -> Iterator[tuple[int, bytes]]:
        return self._select("SELECT number, record FROM log ORDER BY number")

    def events(self) -> Iterator[tuple[int, bytes]]:
        return self._select("SELECT id, event FROM events ORDER BY id")

    def append(self, records: Iterable[tuple[int, bytes]]) -> None:
        with self._transaction():
            self._db.executemany("INSERT OR REPLACE INTO log VALUES (?, ?)", records)

    def save(
        self,
        notes: Mapping[str, Any],
        *,
        checkpoints: Iterable[tuple[str, int, bytes | None]] = (),
        events: Iterable[tuple[int, bytes]] = (),
        drop_events: int = 0,
        drop_log: int = 0,
    ) -> None:
        """A checkpoint of None deletes its stream. Events and records go up to the given number."""
        db = self._db
        with self._transaction():
            for name, value in notes.items():
                note = orjson.dumps(value)
                db.execute("REPLACE INTO notes VALUES (?, ?, ?)", (name, zlib.crc32(note), note))
            for entry in checkpoints:
                if entry[2] is None:
                    db.execute("DELETE FROM checkpoints WHERE stream = ?", entry[:1])
                else:
                    db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?)", entry)
            db.executemany("REPLACE INTO events VALUES (?, ?)", events)
            db.execute("DELETE FROM events WHERE id <= ?", (drop_events,))
            db.execute("DELETE FROM log WHERE number <= ?", (drop_log,))

    def _select(self, query: str, *parameters: Any) -> Iterator[Any]:
        with self._explained():
            for row in self._db.execute(query, parameters):  # noqa: UP028 (must not close it late)
                yield row

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            cause = getattr(error, "sqlite_errorcode", 0) & 0xFF
            folder = self.path.parent
            if cause in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self.damaged(str(error)) from None
            if cause == sqlite3.SQLITE_BUSY:
                message = f"the state folder {folder} is in use by another process"
            elif cause == sqlite3.SQLITE_FULL:
                message = f"the disk that holds {folder} is full; what was stored is intact"
            elif not os.access(folder, os.W_OK):
                message = f"the state folder {folder} is read-only for this user"
            elif cause == sqlite3.SQLITE_IOERR:
                message = f"cannot write to {folder} ({error}): is the disk full, or over quota?"
            else:
                message = f"cannot write to the state folder {folder}: {error}"
            raise StorageError(message) from None
