"""Events on their way out: numbered, kept for HTTP, and written as JSON Lines."""

import contextlib
import io
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from stream_dre.sidecar.notices import notice

EVENTS_KEPT = 10_000
_MOST_UNWRITTEN = 100_000
_TAIL_BYTES = 1 << 21


class Entry(NamedTuple):
    id: int
    stream: str | None
    kind: str
    text: bytes


def entry(event: dict[str, Any]) -> Entry:
    # orjson's result holds on to a buffer of 4 KB, so what is kept is a copy.
    text = memoryview(orjson.dumps(event, option=orjson.OPT_SERIALIZE_NUMPY)).tobytes()
    return Entry(event["id"], event["stream"], event["event"], text)


class EventLog:
    """A thread does the writing, so that a reader who stops reading does not stop the watching."""

    def __init__(self, target: str) -> None:
        self.recent: deque[Entry] = deque(maxlen=EVENTS_KEPT)
        self.last_id = 0
        self.written_id = 0
        self._target = target
        self._unwritten: deque[Entry] = deque()
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._write_all, name="events", daemon=True)
        if target != "-":
            self._write(b"")

    @property
    def is_behind(self) -> bool:
        return len(self._unwritten) > _MOST_UNWRITTEN // 10

    def start(self) -> None:
        self._thread.start()

    def resume(self, stored: list[Entry], written_id: int) -> None:
        """Take up stored events, and write those that the last run had not."""
        tail = self._tail()
        # The file may be a few events ahead of what the last run had noted.
        in_file = (each.id for each in stored if each.id > written_id and each.text in tail)
        self.written_id = max(in_file, default=written_id)
        self.publish(stored)

    def numbered(self, events: Iterable[dict[str, Any]]) -> list[Entry]:
        return [entry({"id": id, **event}) for id, event in enumerate(events, self.last_id + 1)]

    def publish(self, entries: list[Entry]) -> None:
        for each in entries:
            self.last_id = each.id
            self.recent.append(each)
            if len(self._unwritten) >= _MOST_UNWRITTEN:
                notice("events", "events are not being read: event %d is not written", each.id)
            elif each.id > self.written_id:
                self._unwritten.append(each)
        self._wake.set()

    def close(self) -> None:
        """Wait for the rest to be written, for as long as the reader takes any."""
        self._closing = True
        self._wake.set()
        before = None
        while self._thread.is_alive() and before != self.written_id:
            before = self.written_id
            self._thread.join(3)
        if self._unwritten:
            notice("unwritten", "%d events could not be written", len(self._unwritten))

    def _write_all(self) -> None:
        while self._unwritten or not self._closing:
            if not self._unwritten:
                self._wake.wait()
                self._wake.clear()
                continue
            entries = [self._unwritten[i] for i in range(min(len(self._unwritten), 64))]
            try:
                self._write(b"".join(each.text + b"\n" for each in entries))
            except OSError as error:
                notice("event output", "cannot write events to %s: %s", self._target, error)
                if self._closing:
                    return
                time.sleep(1)
                continue
            self.written_id = entries[-1].id
            for _ in entries:
                self._unwritten.popleft()

    def _write(self, lines: bytes) -> None:
        if self._target != "-":
            # Opened for each write, so that it can be rotated at any moment.
            with open(self._target, "ab", buffering=0) as file:
                size = os.fstat(file.fileno()).st_size
                try:
                    _write_fully(file.fileno(), lines)
                except OSError:
                    with contextlib.suppress(OSError):
                        file.truncate(size)
                    raise
            return
        try:
            # Past sys.stdout's lock, which a blocked thread would still hold at exit.
            _write_fully(sys.stdout.fileno(), lines)
        except io.UnsupportedOperation:
            sys.stdout.write(lines.decode())

    def _tail(self) -> set[bytes]:
        if self._target == "-" or not os.path.isfile(self._target):
            return set()
        with open(self._target, "rb") as file:
            file.seek(max(0, os.path.getsize(self._target) - _TAIL_BYTES))
            lines = file.read().split(b"\n")
        if lines[-1]:
            self._write(b"\n")
        return set(lines)


def _write_fully(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
