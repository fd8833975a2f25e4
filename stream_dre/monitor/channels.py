"""Which name holds which of the detectors' channels."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from stream_dre._cells import NARROW, is_count
from stream_dre._durations import DAY
from stream_dre._numerics.records import Floats
from stream_dre.monitor.kernels.timeline import TARGET, UNSEEN
from stream_dre.monitor.timeline import Timeline

# A channel has stopped once it has had no reading for both of these.
STOPPED_ROWS = 100
STOPPED_SECONDS = DAY
STOPPED_ROWS_WITHOUT_TIMES = 10_000
# Growing copies every detector's state, so a wide stream grows by an eighth and keeps spares.
GROWTH = 1.125
USUAL_WORD_COUNT = 3  # at most


def capacity_for(width: int, capacity: int, limit: int) -> int:
    """How many channels the detectors should have, now that `width` are in use."""
    if width <= capacity:
        return capacity
    return width if width <= NARROW else max(width, min(int(GROWTH * capacity), limit))


def with_spares(names: Sequence[Hashable], capacity: int) -> list[Hashable]:
    return [*names, *(f"\0spare {place}" for place in range(len(names), capacity))]


def roles_of(columns: Sequence[Hashable], channels: Sequence[Hashable], target: Any) -> Any:
    """What each column is to the timeline's kernel."""
    role = dict(zip(channels, range(len(channels)), strict=True))
    if target is not None:
        role[target] = TARGET
    return np.fromiter(map(role.get, columns, itertools.repeat(UNSEEN)), np.int32, len(columns))


def stopped(timeline: Timeline, width: int, count: int) -> list[int]:
    """Up to `count` of the first `width` channels that stopped long ago, the longest first."""
    latest, locator = timeline.present()
    last_seen, found = timeline.slots["last_seen"][:width], []
    for place in np.argsort(last_seen, kind="stable")[:count].tolist():
        position = last_seen.item(place)
        if latest - position < STOPPED_ROWS:
            break
        silence = timeline.clock["time"] - locator.find(position, latest)[1]
        if silence != silence:
            silence = (latest - position) * STOPPED_SECONDS / STOPPED_ROWS_WITHOUT_TIMES
        if silence > STOPPED_SECONDS:
            found.append(place)
    return found


def words_among(recent: Floats) -> list[int]:
    """The channels whose recent values are small counts, left out rather than given as 0."""
    words = []
    for place, column in enumerate(recent.T):
        seen = column[~np.isnan(column)].tolist()
        are_counts = all(value and is_count(value) for value in seen)
        if 0 < len(seen) < len(column) and are_counts and np.median(seen) <= USUAL_WORD_COUNT:
            words.append(place)
    return words
