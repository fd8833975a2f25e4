"""A growing file, followed through its rotations."""

import contextlib
import logging
import os
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from stream_dre.readers import MAX_LINE_BYTES, InputError
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.notices import notice
from stream_dre.sidecar.sources.lines import CHUNK_BYTES, POLL_SECONDS, LineSource
from stream_dre.sidecar.sources.rotation import Rotated, rotations_of
from stream_dre.sidecar.storage.record import Record

log = logging.getLogger(__name__)

_HEAD_BYTES = 1 << 16
# This much of what was read last tells a file from one that took its place.
_FINGERPRINT_BYTES = 1024
# Packing a file may round its time down to a second.
_MTIME_RESOLUTION_NS = 10**9


class GrowingFile(LineSource):
    """Follows a path through rotations. Its place is stored in the same write as its rows."""

    def __init__(self, dispatcher: Dispatcher, path: str) -> None:
        self._path = Path(path).absolute()
        if self._path.exists() and not self._path.is_file():
            raise ValueError(f"{path} is not a regular file, so it cannot be followed")
        super().__init__(dispatcher, path, self._path.stem)
        self._followed = {Path(each).absolute() for each in dispatcher.settings.follow}
        self._offset = 0
        self._fingerprint = _fingerprint_of(b"")
        self._last_end: tuple[int, list[Any]] = 0, [0, None]
        # Of the file that is being read, or else of the last one.
        self._inode: int | None = None
        self._modified: int | None = None

    def read(self) -> None:
        file = self._resume()
        while file := file or self._next_file():
            with file:
                is_finished = self._follow(file)
            file = None if is_finished else self._find_place()

    def _resume(self) -> BinaryIO | None:
        place = self.dispatcher.receipts.get("files", str(self._path))
        if not place:
            return None
        self._offset, self._fingerprint, self._inode = (
            place["offset"],
            place["mark"],
            place["inode"],
        )
        self._modified = place.get("modified")
        self._begin(place.get("header"))
        if file := self._find_place():
            file.seek(0)
            with contextlib.suppress(InputError):
                self._reader.prime(file.read(min(self._offset, _HEAD_BYTES)).lstrip(b"\0"))
        return file

    def _find_place(self) -> BinaryIO | None:
        """The file that holds what was read last, though it was renamed, copied or packed since."""
        with contextlib.suppress(OSError):
            if file := self._if_unchanged(self._path.open("rb", buffering=0)):
                self._inode = os.fstat(file.fileno()).st_ino
                return file
        for rotated in self._rotations():
            with contextlib.suppress(OSError):
                is_recent = rotated.modified >= (self._modified or 0) - _MTIME_RESOLUTION_NS
                if is_recent and (file := self._if_unchanged(rotated.open())):
                    self._inode, self._modified = rotated.inode, rotated.modified
                    return file
        log.warning("%s was cut short or replaced; any lines not yet read are gone", self._title)
        self._inode = None
        self._begin_again()
        return None

    def _rotations(self) -> list[Rotated]:
        return rotations_of(self._path, self._inode, self._followed)

    def _later_rotations(self) -> list[Rotated]:
        if self._modified is None:
            return []
        rotations = self._rotations()
        for at, rotated in enumerate(rotations):
            if rotated.inode == self._inode:
                return rotations[at + 1 :]
        return [each for each in rotations if each.modified > self._modified]

    def _next_file(self) -> BinaryIO | None:
        """The oldest file that was rotated out unread, or else the path's own."""
        while not self.stopping.is_set():
            # Opened before the others are listed, so that a rotation in between loses none.
            file = self._open_path()
            if later := self._later_rotations():
                if file:
                    file.close()
                self._inode, self._modified = later[0].inode, later[0].modified
                try:
                    file = later[0].open()
                except OSError as error:
                    log.error("%s cannot be read, and its rows are lost: %s", later[0].path, error)
                    self._deliver_and_wait(Record(rejected=[(self._stream, "malformed", 1)]))
                    continue
                # Some tools give a packed copy of the file just read a later time.
                if not (later[0].path.suffix == ".gz" and _has_fingerprint(file, *self._last_end)):
                    return file
                file.close()
            elif file:
                self._inode = os.fstat(file.fileno()).st_ino
                return file
            else:
                self.stopping.wait(POLL_SECONDS)
        return None

    def _open_path(self) -> BinaryIO | None:
        try:
            return self._path.open("rb", buffering=0)
        except OSError as error:
            notice(f"open {self._path}", "waiting for %s: %s", self._title, error.strerror)
            return None

    def _follow(self, file: BinaryIO) -> bool:
        """Read a file to its end. False if it is cut short on the way."""
        while not self.stopping.is_set():
            # Asked before reading, so that the old file's last lines are not missed.
            status = os.fstat(file.fileno())
            was_replaced = self._was_replaced(status)
            file.seek(self._offset)
            chunk = file.read(CHUNK_BYTES)
            if b"\n" not in chunk:
                chunk += file.read(MAX_LINE_BYTES)
            if not _has_fingerprint(file, self._offset, self._fingerprint):
                return False
            if status.st_ino == self._inode:
                self._modified = os.fstat(file.fileno()).st_mtime_ns
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
            if end or len(chunk) > MAX_LINE_BYTES or (chunk and was_replaced):
                self._take(chunk[: end or None], ends_line=bool(end))
            elif was_replaced:
                self._deliver_and_wait(self._parse(None))
                self._begin_again()
                break
            else:
                self.stopping.wait(POLL_SECONDS)
        return True

    def _take(self, chunk: bytes, ends_line: bool) -> None:
        self._offset += len(chunk)
        self._fingerprint = _fingerprint_of(chunk[-_FINGERPRINT_BYTES:])
        # A writer that keeps its place in a truncated file leaves zeros before it.
        record = self._parse(chunk if self._reader.settled else chunk.lstrip(b"\0"))
        if ends_line and self._reader.settled and not self._problem:
            place: dict[str, Any] = {
                "inode": self._inode,
                "offset": self._offset,
                "mark": self._fingerprint,
            }
            place |= {"modified": self._modified, "header": self._reader.header}
            record.receipts = {"files": {str(self._path): place}}
        self._deliver_and_wait(record)

    def _begin_again(self) -> None:
        self._begin(self._reader.header)
        self._last_end = (self._offset, self._fingerprint) if self._offset else self._last_end
        self._offset, self._fingerprint = 0, _fingerprint_of(b"")

    def _if_unchanged(self, file: BinaryIO) -> BinaryIO | None:
        if _has_fingerprint(file, self._offset, self._fingerprint):
            return file
        file.close()
        return None

    def _was_replaced(self, status: os.stat_result) -> bool:
        """True once a successor has content: until then the writer may still use the old file."""
        with contextlib.suppress(OSError):
            successor = self._path.stat()
            if os.path.samestat(successor, status):
                return False
            if successor.st_size:
                return True
        return bool(self._later_rotations())


def _has_fingerprint(file: BinaryIO, offset: int, fingerprint: list[Any]) -> bool:
    file.seek(offset - fingerprint[0])
    return _fingerprint_of(file.read(fingerprint[0])) == fingerprint


def _fingerprint_of(data: bytes) -> list[Any]:
    return [len(data), zlib.crc32(data)]
