"""Sources of lines, and standard input."""

import contextlib
import logging
import os
import select
import sys

from stream_dre.readers import InputError, LineReader
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.sources.source import Source
from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.streams.admission import BAD_NAME, is_stream_name

log = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 19
POLL_SECONDS = 0.1


class LineSource(Source):
    def __init__(self, dispatcher: Dispatcher, title: str, default_stream: str) -> None:
        super().__init__(dispatcher)
        self._title = title
        self._stream = dispatcher.settings.stream or default_stream
        if not is_stream_name(self._stream):
            raise ValueError(f"stream {self._stream!r}: {BAD_NAME}")
        self._begin()

    def _begin(self, header: str | None = None) -> None:
        options = self.dispatcher.admission.read_options(self._stream)
        # Two files may have the same tags, but there is only one standard input.
        source = None if self._stream == "stdin" else self._stream
        self._reader = LineReader(
            self.dispatcher.settings.format, options, header=header, source=source
        )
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

    def _deliver_and_wait(self, record: Record) -> None:
        if record.batches or record.rejected or record.receipts:
            self.deliver(record)
        # Unlike a live sensor, this input can wait for whoever reads the events.
        while self.dispatcher.events.is_behind and not self.stopping.wait(POLL_SECONDS):
            pass


class StandardInput(LineSource):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher, "standard input", "stdin")

    def read(self) -> None:
        if sys.platform == "linux":
            import fcntl

            # A pipe's usual 64 KB would cost a sync, and two changes of thread, for each 400 rows.
            with contextlib.suppress(OSError):
                fcntl.fcntl(sys.stdin.fileno(), fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
        is_open, is_last = True, False
        while is_open and not is_last:
            # One more turn after the order to stop empties the pipe.
            is_last = self.stopping.is_set()
            chunk, is_open = _available(sys.stdin.fileno(), 0 if is_last else POLL_SECONDS)
            if chunk:
                self._deliver_and_wait(self._parse(chunk))
        if is_open:
            return
        self._deliver_and_wait(self._parse(None))
        if not self.dispatcher.settings.exit_at_end:
            log.info("standard input has ended; still serving (--exit-at-end would stop)")
            self.stopping.wait()
        elif self._problem:
            raise self._problem


def _available(descriptor: int, patience: float) -> tuple[bytes, bool]:
    """What can be read without waiting again, and whether more can come."""
    chunk = bytearray()
    while len(chunk) < CHUNK_BYTES and select.select([descriptor], [], [], patience)[0]:
        if not (more := os.read(descriptor, CHUNK_BYTES)):
            return bytes(chunk), False
        chunk += more
        patience = 0
    return bytes(chunk), True
