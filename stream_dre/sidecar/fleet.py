"""The streams of one sidecar, and what records do to them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from stream_dre.monitor import Monitor
from stream_dre.sidecar.notices import notice
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.regroup import Run, runs

# Interleaved rows wait until there are this many for each stream, but no longer than this.
_RUN_ROWS = 32
_LONGEST_WAIT = 2.0
# A call on this many cells takes about ten milliseconds.
_SLICE_CELLS = 1 << 15


class Fleet:
    """Given the same records, it reaches the same state, wherever it was told to settle."""

    def __init__(self) -> None:
        self.monitors: dict[str, Monitor] = {}
        # Input that no stream can be blamed for.
        self.refused: Counter[str] = Counter()
        self.blanked: Counter[str] = Counter()
        self.expired = 0
        # The number of the last record that is applied.
        self.applied = 0
        self.backlog: list[Record] = []
        self.backlog_rows = 0
        # Whoever stores or reports these empties them.
        self.events: list[dict[str, Any]] = []
        self.unsaved: set[str] = set()

    def totals(self) -> dict[str, Any]:
        """The counts that are in no stream's checkpoint."""
        return {"refused": {**self.refused}, "blanked": {**self.blanked}, "expired": self.expired}

    def restore_totals(self, totals: dict[str, Any]) -> None:
        self.refused = Counter(totals.get("refused"))
        self.blanked = Counter(totals.get("blanked"))
        self.expired = totals.get("expired", 0)

    def take(self, record: Record) -> None:
        """Add a record to the backlog. One with commands must be settled on its own."""
        for name, settings in record.opened.items():
            if name not in self.monitors:
                self.monitors[name] = Monitor(**settings)
                self.unsaved.add(name)
        self.backlog.append(record)
        self.backlog_rows += record.rows

    def can_join(self, record: Record) -> bool:
        """Whether the backlog may wait for this record, to be settled together with it."""
        if not self.backlog:
            return True
        first = self.backlog[0]
        return (
            record.is_interleaved
            and self.backlog[-1].is_interleaved
            and record.max_channels == first.max_channels
            and 0 <= record.arrived - first.arrived < _LONGEST_WAIT
            and self.backlog_rows < _RUN_ROWS * len(self.monitors)
        )

    def settle(self) -> Iterator[None]:
        """Apply the backlog, yielding wherever it is safe to read the monitors."""
        if not self.backlog:
            return
        last = self.backlog[-1]
        for name, channels, values, times in runs(self.backlog):
            step = max(_SLICE_CELLS // max(len(channels), 8), 1)
            for start in range(0, len(values), step):
                rows = slice(start, start + step)
                self._watch(
                    (name, channels, values[rows], None if times is None else times[rows]), last
                )
                yield
            self.backlog_rows -= len(values)
        for record in self.backlog:
            self._count_and_obey(record)
        self.applied = last.number
        self.backlog = []

    def _watch(self, run: Run, last: Record) -> None:
        name, channels, values, times = run
        monitor, limit = self.monitors[name], last.max_channels
        self.unsaved.add(name)
        if len(channels) + len(monitor.channels) > limit < len({*channels, *monitor.channels}):
            monitor.reject("too_large", len(values), last.arrived)
            notice("too wide", "stream %r would have more than max_channels (%d)", name, limit)
            return
        try:
            for event in monitor.update_many(values, channels, times, last.arrived).events:
                self.events.append({"stream": name, **event.to_dict()})
        except Exception as error:
            # The rows are in the log already: were this fatal, no restart could get past them.
            monitor.reject("malformed", len(values), last.arrived)
            notice("fault", "stream %r: %d rows rejected: %r", name, len(values), error)

    def _count_and_obey(self, record: Record) -> None:
        for stream, reason, count in record.rejected:
            if stream is None:
                self.refused[reason] += count
            else:
                self.monitors[stream].reject(reason, count, record.arrived)
                self.unsaved.add(stream)
        for stream, reason, count in record.blanked:
            if stream is None:
                self.blanked[reason] += count
            else:
                self.monitors[stream].blank(reason, count)
                self.unsaved.add(stream)
        for name, command in record.commands:
            if name not in self.monitors:
                continue
            self.unsaved.add(name)
            if command == "accept":
                self.monitors[name].accept()
                continue
            rows = self.monitors.pop(name).rows
            if command == "expire":
                self.expired += 1
                self.events.append({"stream": name, "event": "expired", "rows": rows})
