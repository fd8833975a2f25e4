"""From a wall clock's times in some zone to UTC."""

import functools
from collections.abc import Callable
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from stream_dre._durations import FIRST_EPOCH
from stream_dre._numerics.records import Floats
from stream_dre.readers.cells.dates import EPOCH
from stream_dre.readers.cells.memory import StreamMemory
from stream_dre.readers.cells.times import LAST_EPOCH, UTC_EPOCH, Times

# Clocks are changed only on the quarter hour.
_QUARTER = 900
# Rows this close to a change of the clocks show a stream's pace as it meets the change.
_NEAR = 3 * 3600


def in_utc(times: Times, zone: str, stream_of: Callable[[int], StreamMemory]) -> Floats:
    """The times, of which the local ones are in this zone. Elapsed times stay as they are.

    `stream_of` gives the memory of a row's stream.
    """
    seconds = times.seconds.copy()
    rows = np.flatnonzero(times.is_local & (seconds >= FIRST_EPOCH) & (seconds < LAST_EPOCH))
    quarters, places = np.unique(seconds[rows] // _QUARTER, return_inverse=True)
    offsets = np.array([_wall_clock_offset(quarter, zone) for quarter in quarters.tolist()])
    seconds[rows] -= offsets[places]
    periods = seconds[rows] // _NEAR
    near_setback = [period for period in set(periods.tolist()) if _setback_near(period, zone)]
    for row in rows[np.isin(periods, near_setback)].tolist():
        seconds[row] = _choose_pass(seconds.item(row), zone, stream_of(row))
    return seconds


def _choose_pass(time: float, zone: str, stream: StreamMemory) -> float:
    """The first pass of a repeated hour, or the second if the stream was heading nearer to it."""
    setback = _setback_near(time // _NEAR, zone)
    second, heading = time + setback, stream.latest_time + stream.latest_step
    comes_twice = _offset_at(time, zone) > _offset_at(second, zone)
    if comes_twice and abs(second - heading) < min(abs(time - heading), _NEAR):
        time = second
    step = time - stream.latest_time
    stream.latest_time, stream.latest_step = time, step if abs(step) <= setback else 0.0
    return time


@functools.lru_cache(maxsize=1024)
def _setback_near(period: float, zone: str) -> float:
    """The seconds by which clocks go back in this period or one beside it."""
    return max(_offset_at((period - 1) * _NEAR, zone) - _offset_at((period + 2) * _NEAR, zone), 0)


def _offset_at(time: float, zone: str) -> float:
    offset = (UTC_EPOCH + timedelta(seconds=time)).astimezone(ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


@functools.lru_cache(maxsize=1024)
def _wall_clock_offset(quarter: float, zone: str) -> float:
    """An hour that comes twice has the offset of its first pass."""
    offset = ZoneInfo(zone).utcoffset(EPOCH + timedelta(seconds=quarter * _QUARTER))
    return offset.total_seconds() if offset else 0.0
