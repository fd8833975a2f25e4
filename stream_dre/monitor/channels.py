"""Which name holds which of the detectors' channels."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from stream_dre._cells import NARROW, is_count
from stream_dre._durations import DAY, WEEK
from stream_dre._numerics.records import Floats
from stream_dre.monitor.kernels.timeline import TARGET, UNSEEN
from stream_dre.monitor.timeline import Timeline

# A new channel takes the place of one that has had no reading for so long: soon if there is no
# other room, and in a wide stream once the long memory would have forgotten it.
STOPPED_AT_THE_LIMIT, STOPPED_FOR_GOOD = DAY, 5 * WEEK
STOPPED_ROWS = 100  # so that a pause of the whole stream does not count
ROWS_A_DAY = 10_000  # where there are no times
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


def stopped(timeline: Timeline, width: int, seconds: float) -> list[int]:
    """Which of the first `width` channels have been silent for so long, the longest first."""
    slots = timeline.slots[:width]
    rows = timeline.passed - slots["last_seen"]
    silence = np.abs(timeline.clock["time"] - slots["last_time"])
    silence = np.where(np.isnan(silence), rows * DAY / ROWS_A_DAY, silence)
    places = np.flatnonzero((rows > STOPPED_ROWS) & (silence > seconds))
    return places[np.argsort(-rows[places], kind="stable")].tolist()


def words_among(recent: Floats) -> list[int]:
    """The channels whose recent values are small counts, left out rather than given as 0."""
    words = []
    for place, column in enumerate(recent.T):
        seen = column[~np.isnan(column)].tolist()
        are_counts = all(value and is_count(value) for value in seen)
        if 0 < len(seen) < len(column) and are_counts and np.median(seen) <= USUAL_WORD_COUNT:
            words.append(place)
    return words
