"""What runs in Spark's Python workers.

Its input has the key, if streaming the arrival in two forms, and then only numbers: the time, the
rank among rows of that time, and the readings.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stream_dre import checkpoint
from stream_dre._stream import Floats
from stream_dre.monitor import REASONS, Monitor

COUNTS = ("samples", "changes", "outliers", "burst", "degraded", *REASONS)
OUTPUT = pa.schema(
    {
        "stream": pa.string(),
        "event": pa.string(),
        "row": pa.int64(),
        "time": pa.float64(),
        "started_row": pa.int64(),
        "started_time": pa.float64(),
        "size": pa.float64(),
        "shares": pa.list_(pa.float64()),
        "channels": pa.list_(pa.string()),
        "score": pa.float64(),
        "counts": pa.list_(pa.int64()),
    }
)
_FIELDS = OUTPUT.names
_COLUMNS = pd.Index(_FIELDS)


@dataclass(frozen=True)
class Worker:
    settings: dict[str, Any]
    channels: tuple[str, ...]
    expires: bool

    def resume(
        self, key: tuple[Any], frames: Iterable[pd.DataFrame], state: Any
    ) -> Iterator[pd.DataFrame]:
        """Take one key through one micro-batch."""
        if state.hasTimedOut:
            state.remove()
            return
        stream = None if pd.isna(key[0]) else key[0]
        monitor = Monitor(**self.settings)
        if state.exists:
            try:
                monitor = checkpoint.loads(state.get[0], like=monitor)
            except checkpoint.CheckpointError as error:
                raise type(error)(f"the state of {stream!r} cannot be used: {error}") from None
        frame = pd.concat(frames)
        numbers = frame.iloc[:, 3:].to_numpy(np.float64)
        order = np.lexsort((numbers[:, 1], numbers[:, 0]))
        run = _Run(stream, monitor, self.channels)
        rows = run.advance(numbers[order])
        state.update((checkpoint.dumps(monitor),))
        if self.expires:
            state.setTimeoutTimestamp(int(frame["arrival_ms"].iloc[0]))
        yield _as_frame([*rows, run.summary()])

    def backfill(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Take a partition that is sorted by key and time, holding one batch at a time."""
        run = None
        for batch in batches:
            keys = batch.column(0).dictionary_encode(null_encoding="encode")
            starts = np.flatnonzero(np.diff(keys.indices.to_numpy(), prepend=-1))
            columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns[1:]]
            pieces = np.split(np.column_stack(columns), starts[1:])
            rows: list[dict[str, Any]] = []
            for stream, numbers in zip(keys.dictionary.to_pylist(), pieces, strict=False):
                if run is None or run.stream != stream:
                    rows += [run.summary()] if run else []
                    run = _Run(stream, Monitor(**self.settings), self.channels)
                rows += run.advance(numbers)
            yield pa.RecordBatch.from_pylist(rows, OUTPUT)
        if run:
            yield pa.RecordBatch.from_pylist([run.summary()], OUTPUT)


class _Run:
    """A monitor, and what it has counted since it was taken up."""

    def __init__(self, stream: str | None, monitor: Monitor, channels: tuple[str, ...]) -> None:
        self.stream, self._monitor, self._channels = stream, monitor, channels
        self._before = self._counts()

    def advance(self, numbers: Floats) -> list[dict[str, Any]]:
        # A row without a key or a time has no place in any stream.
        placed = np.isfinite(numbers[:, 0]) & (self.stream is not None)
        self._monitor.reject("malformed", int(np.count_nonzero(~placed)))
        numbers = numbers[placed]
        report = self._monitor.update_many(numbers[:, 2:], self._channels, numbers[:, 0])
        return [{"stream": self.stream, **event.to_dict(float)} for event in report.events]

    def summary(self) -> dict[str, Any]:
        growth = self._counts() - self._before
        for incident in ("burst", "degraded"):
            growth[incident] = growth[incident] > 0
        counts = [int(growth[name]) for name in COUNTS]
        return {"stream": self.stream, "event": "summary", "counts": counts}

    def _counts(self) -> Counter[str]:
        tally = self._monitor.tally
        figures: dict[str, Any] = {
            "samples": tally.samples,
            "changes": tally.changes,
            "outliers": tally.outliers,
            "burst": tally.last_burst_at,
            "degraded": tally.last_degraded_at,
        }
        return Counter(figures | tally.rejected)


def _as_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    # pandas takes one block of objects far more quickly than a list of rows.
    cells = np.fromiter((row.get(name) for row in rows for name in _FIELDS), object)
    return pd.DataFrame(cells.reshape(len(rows), -1), columns=_COLUMNS, dtype=object)
