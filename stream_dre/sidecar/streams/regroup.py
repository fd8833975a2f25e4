"""Puts rows in another order: by stream, so that each is watched in runs, and by time.

A stream's state is cold when its turn comes, and a call has a fixed cost: both are paid once a
run instead of once a row.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dre.readers import Batch
from stream_dre.readers.batch import concatenate

Codes = NDArray[np.intp]

# With this many rows for each stream, the fixed cost of a call no longer counts.
RUN_ROWS = 32
# Half the steps in time go back in shuffled rows, and all in rows that are newest first. Far fewer
# do where a clock was set back, and those rows are in their true order already.
_BACKWARD_SHARE = 0.25


def runs(addressed: Sequence[tuple[str | None, Batch]]) -> Iterator[tuple[Any, Batch]]:
    """Every row once, stream after stream, each in its order. A run has one set of channels.

    Each batch comes with the stream of its rows, which counts unless they name their own.
    """
    batches = [batch for _, batch in addressed]
    is_one_stream = len(dict(addressed)) < 2 and not any(batch.streams for batch in batches)
    if is_one_stream and sum(map(len, batches)) >= RUN_ROWS * (len(batches) - 1):
        yield from addressed
        return
    streams, names = _coded(
        itertools.chain.from_iterable(b.streams or [stream] * len(b) for stream, b in addressed)
    )
    order = np.argsort(streams, kind="stable")
    unnamed = [dataclasses.replace(batch, streams=None) for batch in batches]
    for first_row, run in _rearranged(unnamed, order, streams):
        yield names[streams[first_row]], run


def in_time_order(batches: list[Batch]) -> list[Batch]:
    """The rows of one request, with those of each stream sorted by time if they are jumbled."""
    if not any(batch.times is not None and len(batch) for batch in batches):
        return batches
    times = np.concatenate(
        [np.full(len(b), np.nan) if b.times is None else b.times for b in batches]
    )
    if not (times[1:] < times[:-1]).any():
        return batches
    streams, _ = _coded(itertools.chain.from_iterable(b.streams or [""] * len(b) for b in batches))
    order = np.argsort(streams, kind="stable")
    stream, time = streams[order], times[order]
    is_step = stream[1:] == stream[:-1]
    backward = np.bincount(stream[1:], is_step & (time[1:] < time[:-1]))
    forward = np.bincount(stream[1:], is_step & (time[1:] > time[:-1]))
    is_jumbled = backward > _BACKWARD_SHARE * (backward + forward)
    is_jumbled[streams[np.isnan(times)]] = False
    if not is_jumbled.any():
        return batches
    order = np.lexsort((np.where(is_jumbled[streams], times, 0), streams))
    return [run for _, run in _rearranged(batches, order, np.zeros_like(streams))]


def rows_of(batch: Batch, rows: slice) -> Batch:
    """Some rows, with no copy of their numbers."""
    times = None if batch.times is None else batch.times[rows]
    streams, extras = batch.streams and batch.streams[rows], batch.extras and batch.extras[rows]
    return Batch(batch.names, batch.values[rows], times, streams, extras, batch.units)


def _coded(keys: Iterable[Any]) -> tuple[Codes, list[Any]]:
    """A number for each key, counted in order of appearance, and the key of each number."""
    codes: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
    return np.fromiter(map(codes.__getitem__, keys), np.intp), list(codes)


def _rearranged(batches: list[Batch], order: Codes, groups: Codes) -> Iterator[tuple[int, Batch]]:
    """The rows in this order, cut where their layout or group changes; and each run's first row."""
    layout_of, _ = _coded(
        (b.names, b.times is None, b.streams is None, *(b.units or {}).items()) for b in batches
    )
    members = defaultdict(list)
    for layout, batch in zip(layout_of.tolist(), batches, strict=True):
        members[layout].append(batch)
    layouts = np.repeat(layout_of, list(map(len, batches)))

    # The rows of each layout are stacked in one table, in their new order.
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    ranks = rank[np.argsort(layouts, kind="stable")]
    tables, start = [], 0
    for alike in members.values():
        table = concatenate(alike)
        tables.append(table.take(np.argsort(ranks[start : start + len(table)])))
        start += len(table)

    layouts = layouts[order]
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1) | np.diff(layouts, prepend=-1))
    lengths = np.diff(starts, append=len(order))
    taken = [0] * len(tables)
    for first_row, layout, length in zip(
        order[starts].tolist(), layouts[starts].tolist(), lengths.tolist(), strict=True
    ):
        yield first_row, rows_of(tables[layout], slice(taken[layout], taken[layout] + length))
        taken[layout] += length
