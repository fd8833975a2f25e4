"""Rows that come one at a time, gathered into few batches."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_dre.readers.batch import Batch, Extras, concatenate


class Row(NamedTuple):
    """One row of a `Batch`. Its time is NaN if it has none."""

    stream: str
    names: tuple[str, ...]
    values: Sequence[float]
    time: float
    extras: Extras | None = None
    units: dict[str, str] | None = None

    def as_batch(self) -> Batch:
        values = np.array([self.values], float)
        times = None if math.isnan(self.time) else np.array([self.time])
        extras: list[Extras | None] | None = [self.extras] if self.extras else None
        return Batch(self.names, values, times, [self.stream], extras, self.units)


def stack(items: Iterable[Row | Batch]) -> list[Batch]:
    """Rows, and batches with `streams`, as few batches in which each stream keeps its order."""
    groups: list[list[Batch]] = []
    group_of_layout: dict[Any, int] = {}
    group_of_stream: dict[str, int] = {}
    for item in items:
        batch = item if isinstance(item, Batch) else item.as_batch()
        layout = batch.names, batch.times is None, tuple((batch.units or {}).items())
        streams = set(batch.streams or ())
        group = group_of_layout.get(layout)
        if group is None or any(group < group_of_stream.get(name, 0) for name in streams):
            group = group_of_layout[layout] = len(groups)
            groups.append([])
        groups[group].append(batch)
        group_of_stream.update(dict.fromkeys(streams, group))
    return list(map(concatenate, groups))
