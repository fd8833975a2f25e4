"""Turns the interleaved rows of many streams into a few runs of rows for each.

A stream's state is cold when its turn comes, and a call has a fixed cost: both are paid once a
run instead of once a row.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stream_dre.sidecar.record import Record

Floats = NDArray[np.float64]
# Stream, channels, values, times.
Run = tuple[str, tuple[str, ...], Floats, Floats | None]


def runs(records: Sequence[Record]) -> Iterator[Run]:
    """Every row once. Each stream's rows keep their order, and a run has one set of channels."""
    batches = [(record, batch) for record in records for batch in record.batches]
    if not any(batch.streams for _, batch in batches):
        for record, batch in batches:
            assert record.stream is not None
            yield record.stream, batch.names, batch.values, batch.times
        return

    stream_codes: defaultdict = defaultdict(itertools.count().__next__)
    layout_codes: defaultdict = defaultdict(itertools.count().__next__)
    members = defaultdict(list)
    stream_of: list[int] = []
    layout_of = []
    for record, batch in batches:
        layout = layout_codes[batch.names, batch.times is not None]
        members[layout].append(batch)
        layout_of.append(layout)
        stream_of += map(stream_codes.__getitem__, record.streams_of(batch))

    streams = np.array(stream_of)
    layouts = np.repeat(layout_of, [len(batch) for _, batch in batches])
    # Each layout's rows are stacked in one table, which is sorted by stream.
    tables = []
    by_layout = np.argsort(layouts, kind="stable")
    ends = np.cumsum(np.bincount(layouts, minlength=len(layout_codes)))
    for ((names, timed), layout), rows in zip(
        layout_codes.items(), np.split(by_layout, ends[:-1]), strict=True
    ):
        order = np.argsort(streams[rows], kind="stable")
        values = np.concatenate([batch.values for batch in members[layout]])[order]
        times = np.concatenate([batch.times for batch in members[layout]])[order] if timed else None
        tables.append((names, values, times))

    order = np.argsort(streams, kind="stable")
    streams, layouts = streams[order], layouts[order]
    starts = np.flatnonzero(np.diff(streams, prepend=-1) | np.diff(layouts, prepend=-1))
    lengths = np.diff(starts, append=len(streams))
    stream_names = list(stream_codes)
    taken = [0] * len(tables)
    for code, layout, length in zip(
        streams[starts].tolist(), layouts[starts].tolist(), lengths.tolist(), strict=True
    ):
        names, values, times = tables[layout]
        span = slice(taken[layout], taken[layout] + length)
        taken[layout] = span.stop
        yield stream_names[code], names, values[span], None if times is None else times[span]
