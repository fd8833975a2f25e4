"""Standard input and growing files."""

import contextlib
import logging
import os
import select
import sys
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from stream_dre.readers import MAX_LINE_BYTES, InputError, LineReader
from stream_dre.sidecar.admission import BAD_NAME, is_stream_name
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.notices import notice
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.source import Source

log = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 19
_HEAD_BYTES = 1 << 16
# This much of what was read last tells a file from one that took its place.
_MARK_BYTES = 1024
_POLL_SECONDS = 0.1


class _Lines(Source):
    def __init__(self, dispatcher: Dispatcher, title: str, default_stream: str) -> None:
        super().__init__(dispatcher)
        self._title = title
        self._stream = dispatcher.settings.stream or default_stream
        if not is_stream_name(self._stream):
            raise ValueError(f"stream {self._stream!r}: {BAD_NAME}")
        self._begin()

    def _begin(self) -> None:
        options = self.dispatcher.admission.read_options(self._stream)
        self._reader = LineReader(self.dispatcher.settings.format, options)
        self._problem: InputError | None = None

    def _parse(self, chunk: bytes | None) -> Record:
        """None ends the input."""
        if self._problem is None:
            try:
                parsed = self._reader.close() if chunk is None else self._reader.feed(chunk)
                return self.dispatcher.admission.record(parsed, self._stream)
            except InputError as error:
                self._problem = error
                log.error("%s cannot be read, and its lines are rejected: %s", self._title, error)
        lines = chunk.count(b"\n") if chunk else 0
        return Record(rejected=[(self._stream, "malformed", lines)] if lines else [])

    def _pass_on(self, record: Record) -> None:
        if record.batches or record.rejected or record.receipts:
            self.deliver(record)
        # Unlike a live sensor, this input can wait for whoever reads the events.
        while self.dispatcher.events.is_behind and not self.stopping.wait(_POLL_SECONDS):
            pass


class StandardInput(_Lines):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher, "standard input", "stdin")

    def read(self) -> None:
        if sys.platform == "linux":
            import fcntl

            # A pipe's usual 64 KB would cost a sync, and two changes of thread, for each 400 rows.
            with contextlib.suppress(OSError):
                fcntl.fcntl(sys.stdin.fileno(), fcntl.F_SETPIPE_SZ, _CHUNK_BYTES)
        is_open, is_last = True, False
        while is_open and not is_last:
            # One more turn after the order to stop empties the pipe.
            is_last = self.stopping.is_set()
            chunk, is_open = _available(sys.stdin.fileno(), 0 if is_last else _POLL_SECONDS)
            if chunk:
                self._pass_on(self._parse(chunk))
        if is_open:
            return
        self._pass_on(self._parse(None))
        if not self.dispatcher.settings.exit_at_end:
            log.info("standard input has ended; still serving (--exit-at-end would stop)")
            self.stopping.wait()
        elif self._problem:
            raise self._problem


def _available(descriptor: int, patience: float) -> tuple[bytes, bool]:
    """What can be read without waiting again, and whether more can come."""
    chunk = bytearray()
    while len(chunk) < _CHUNK_BYTES and select.select([descriptor], [], [], patience)[0]:
        if not (more := os.read(descriptor, _CHUNK_BYTES)):
            return bytes(chunk), False
        chunk += more
        patience = 0
    return bytes(chunk), True


class GrowingFile(_Lines):
    """Follows a path through rotations. Its place is stored in the same write as its rows."""

    def __init__(self, dispatcher: Dispatcher, path: str) -> None:
        self._path = Path(path).absolute()
        if self._path.exists() and not self._path.is_file():
            raise ValueError(f"{path} is not a regular file, so it cannot be followed")
        super().__init__(dispatcher, path, self._path.stem)
        self._offset = 0
        self._mark = _mark_of(b"")

    def read(self) -> None:
        file = self._resume()
        while file := file or self._wait_for_file():
            with file:
                self._follow(file)
            file = None

    def _resume(self) -> BinaryIO | None:
        """The file that the last run was reading, even if it has been rotated since."""
        place = self.dispatcher.receipts.get("files", str(self._path))
        if not place:
            return None
        self._offset, self._mark = place["offset"], place["mark"]
        for path in [self._path, *self._path.parent.glob("*")]:
            with contextlib.suppress(OSError):
                if path.is_file() and (path == self._path or path.stat().st_ino == place["inode"]):
                    file = path.open("rb", buffering=0)
                    if self._is_unchanged(file):
                        file.seek(0)
                        with contextlib.suppress(InputError):
                            self._reader.prime(file.read(min(self._offset, _HEAD_BYTES)))
                        return file
                    file.close()
        log.warning("%s is not the file it was, so it is read from its start", self._title)
        self._begin_again()
        return None

    def _wait_for_file(self) -> BinaryIO | None:
        while not self.stopping.is_set():
            try:
                return self._path.open("rb", buffering=0)
            except OSError as error:
                notice(f"open {self._path}", "waiting for %s: %s", self._title, error.strerror)
                self.stopping.wait(_POLL_SECONDS)
        return None

    def _follow(self, file: BinaryIO) -> None:
        while not self.stopping.is_set():
            if not self._is_unchanged(file):
                log.info("%s was cut short, so it is read from its start", self._title)
                self._begin_again()
            # Asked before reading, so that the old file's last lines are not missed.
            was_replaced = self._was_replaced(file)
            file.seek(self._offset)
            chunk = file.read(_CHUNK_BYTES)
            if b"\n" not in chunk:
                chunk += file.read(MAX_LINE_BYTES)
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
            if end or len(chunk) > MAX_LINE_BYTES or (chunk and was_replaced):
                self._take(file, chunk[: end or None], ends_line=bool(end))
            elif was_replaced:
                self._pass_on(self._parse(None))
                self._begin_again()
                return
            else:
                self.stopping.wait(_POLL_SECONDS)

    def _take(self, file: BinaryIO, chunk: bytes, ends_line: bool) -> None:
        self._offset += len(chunk)
        self._mark = _mark_of(chunk[-_MARK_BYTES:])
        record = self._parse(chunk)
        if ends_line and self._reader.settled and not self._problem:
            inode = os.fstat(file.fileno()).st_ino
            place = {"inode": inode, "offset": self._offset, "mark": self._mark}
            record.receipts = {"files": {str(self._path): place}}
        self._pass_on(record)

    def _begin_again(self) -> None:
        self._begin()
        self._offset, self._mark = 0, _mark_of(b"")

    def _is_unchanged(self, file: BinaryIO) -> bool:
        length, _ = self._mark
        file.seek(self._offset - length)
        return _mark_of(file.read(length)) == self._mark

    def _was_replaced(self, file: BinaryIO) -> bool:
        """True once its successor has content: until then the writer may still use the old one."""
        try:
            successor = self._path.stat()
        except OSError:
            return False
        return successor.st_size > 0 and not os.path.samestat(successor, os.fstat(file.fileno()))


def _mark_of(data: bytes) -> list[Any]:
    return [len(data), zlib.crc32(data)]
