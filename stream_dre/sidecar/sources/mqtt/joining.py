"""Joining the values that a machine sends on separate topics into rows."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from stream_dre.readers import Row

# A machine sends a round of values within milliseconds, and most wait a second for the next.
_PAUSE_SECONDS = 0.5
_MOST_CHANNELS_KNOWN = 500_000


class Joiner:
    """A row ends when it has every channel of its stream, when one comes again, or at a pause.

    An unfinished row is plain JSON, to be stored with the receipts of the messages in it.
    """

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._rows: dict[str, Any] = {stream: row for stream, row in stored.items() if row}
        self._due: dict[str, float] = dict.fromkeys(self._rows, math.inf)
        self._channels: dict[str, dict[str, None]] = {}
        self._known = 0
        self._changed: set[str] = set()

    @property
    def next_due(self) -> float:
        return next(iter(self._due.values()), math.inf)

    def resume(self, now: float) -> None:
        """Give the unfinished rows their time, now that messages can come again."""
        self._due = dict.fromkeys(self._due, now + _PAUSE_SECONDS)

    def add(self, part: Row, now: float) -> Iterator[Row]:
        """The rows that this part of one finishes."""
        stream, values = part.stream, [None if math.isnan(each) else each for each in part.values]
        cells = {**dict(zip(part.names, values, strict=True)), **(part.extras or {})}
        row = self._rows.get(stream)
        time = None if math.isnan(part.time) else part.time
        if row and (row["cells"].keys() & cells or _far_apart(row["time"], time)):
            yield self._finish(stream)
        row = self._rows.setdefault(stream, {"cells": {}, "units": {}, "time": time})
        row["cells"].update(cells)
        row["units"].update(part.units or {})
        self._changed.add(stream)
        self._due.pop(stream, None)
        self._due[stream] = now + _PAUSE_SECONDS
        if row["cells"].keys() == self._channels.get(stream, {}).keys():
            yield self._finish(stream)

    def overdue(self, now: float) -> Iterator[Row]:
        while self._due and self.next_due <= now:
            yield self._finish(next(iter(self._due)))

    def take_changes(self) -> dict[str, Any]:
        """The unfinished rows that must be stored anew, and None for those that are finished."""
        changed, self._changed = self._changed, set()
        rows = {stream: self._rows.get(stream) for stream in changed}
        return {
            stream: row and {**row, "cells": {**row["cells"]}, "units": {**row["units"]}}
            for stream, row in rows.items()
        }

    def _finish(self, stream: str) -> Row:
        row = self._rows.pop(stream)
        del self._due[stream]
        self._changed.add(stream)
        if self._known > _MOST_CHANNELS_KNOWN:
            self._channels, self._known = {}, 0
        cells, channels = row["cells"], self._channels.setdefault(stream, {})
        self._known += len(cells.keys() - channels.keys())
        channels.update(dict.fromkeys(cells))
        texts: Any = {name: cell for name, cell in cells.items() if isinstance(cell, str)}
        names = tuple(sorted(cells.keys() - texts.keys()))
        values = [math.nan if cells[name] is None else cells[name] for name in names]
        time = math.nan if row["time"] is None else row["time"]
        return Row(stream, names, values, time, texts or None, row["units"] or None)


def _far_apart(time: float | None, other: float | None) -> bool:
    return time is not None and other is not None and abs(time - other) > _PAUSE_SECONDS
