"""One entry of the log: everything that a delivery does to the streams, and its stored form."""

import struct
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from stream_dre.readers import Batch

_PREFIX = struct.Struct("<II")
_FLOAT = np.dtype("<f8")


@dataclass(slots=True)
class Record:
    """Rows are logged as numbers, so a replay depends on neither the parser nor its settings."""

    # The stream of the batches that do not name one for each row.
    stream: str | None = None
    batches: list[Batch] = field(default_factory=list)
    # (stream, reason, count). The stream is None for input that reached none.
    rejected: list[tuple[str | None, str, int]] = field(default_factory=list)
    # Likewise, for cells that were read as missing in rows that were kept.
    blanked: list[tuple[str | None, str, int]] = field(default_factory=list)
    # (stream, command, *arguments), as `Fleet` obeys them.
    commands: list[tuple[Any, ...]] = field(default_factory=list)
    # What a source must remember if, and only if, these rows were stored: {source: {key: value}}.
    receipts: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The settings of the streams that start here, return from disk, or are configured anew.
    opened: dict[str, dict[str, Any]] = field(default_factory=dict)
    # New members of a group of peers, and in base 64 the checkpoint that they start from.
    heirs: list[tuple[list[str], str]] = field(default_factory=list)
    max_channels: int = 0
    # The streams for whose new channels there is no memory.
    cramped: list[str] = field(default_factory=list)
    arrived: float = 0.0
    number: int = 0

    @property
    def rows(self) -> int:
        return sum(map(len, self.batches))

    def streams_of(self, batch: Batch) -> list[Any]:
        """Each row's stream."""
        return [self.stream] * len(batch) if batch.streams is None else batch.streams

    def streams_in(self, batch: Batch) -> Iterable[Any]:
        """The batch's streams, each once."""
        return [self.stream] if batch.streams is None else dict.fromkeys(batch.streams)

    def streams(self) -> dict[str, None]:
        """Every stream that it concerns."""
        names: dict[Any, None] = dict.fromkeys(self.streams_beyond_rows())
        for batch in self.batches:
            names.update(dict.fromkeys(self.streams_in(batch)))
        return names

    def streams_beyond_rows(self) -> list[str]:
        """The streams to which it does more than give rows."""
        entries: list[Any] = [*self.rejected, *self.blanked, *self.commands]
        return [*self.opened, *(entry[0] for entry in entries if entry[0] is not None)]

    def drop_streams(self, names: Collection[str | None]) -> list[str]:
        """Take out all that concerns these streams, and return each dropped row's stream."""
        dropped: list[Any] = []
        if not names:
            return dropped
        batches, self.batches = self.batches, []
        for batch in batches:
            streams = self.streams_of(batch)
            keep = [name not in names for name in streams]
            dropped += (name for name in streams if name in names)
            if any(keep):
                self.batches.append(batch if all(keep) else batch.take(np.flatnonzero(keep)))
        self.rejected = [entry for entry in self.rejected if entry[0] not in names]
        self.blanked = [entry for entry in self.blanked if entry[0] not in names]
        self.commands = [entry for entry in self.commands if entry[0] not in names]
        self.opened = {name: each for name, each in self.opened.items() if name not in names}
        return dropped

    def to_bytes(self) -> bytes:
        """A checksum, the length of a JSON header, the header, and each batch's numbers."""
        header = {name: value for name in self.__slots__ if (value := getattr(self, name))}
        header["batches"] = [
            (each.names, len(each), each.times is not None, each.streams, each.extras, each.units)
            for each in self.batches
        ]
        text = orjson.dumps(header)
        arrays = [
            np.ascontiguousarray(array, _FLOAT).reshape(-1).data
            for batch in self.batches
            for array in (batch.values, batch.times)
            if array is not None
        ]
        content = b"".join([text, *arrays])
        return _PREFIX.pack(zlib.crc32(content), len(text)) + content

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Record":
        content = memoryview(stored)[_PREFIX.size :]
        checksum, length = _PREFIX.unpack_from(stored.ljust(_PREFIX.size, b"\xff"))
        if zlib.crc32(content) != checksum:
            raise ValueError("its checksum does not match")
        header = orjson.loads(content[:length])
        numbers = np.frombuffer(content[length:], _FLOAT).astype(np.float64)
        batches = []
        # In format 1, a batch ends with its streams.
        for names, rows, timed, *streams_extras_units in header.pop("batches"):
            cells = rows * len(names)
            values = numbers[:cells].reshape(rows, len(names))
            times = numbers[cells : cells + rows] if timed else None
            numbers = numbers[cells + rows * timed :]
            batches.append(Batch(tuple(names), values, times, *streams_extras_units))
        return cls(batches=batches, **header)
