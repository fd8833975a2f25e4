"""From a wall clock's times in some zone to UTC."""

import functools
from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from stream_dre.readers.batch import Floats
from stream_dre.readers.cells.memory import Columns
from stream_dre.readers.cells.times import FIRST_EPOCH, LAST_EPOCH, UTC_EPOCH

# Clocks are changed only on the quarter hour.
_QUARTER = 900
# Rows this close to a change of the clocks show a stream's pace as it meets the change.
_NEAR = 3 * 3600


def from_local(times: Floats, zone: str) -> Floats:
    """Elapsed times stay as they are. An hour that comes twice is read as its first."""
    is_date = (times >= FIRST_EPOCH) & (times < LAST_EPOCH)
    quarters, places = np.unique(times[is_date] // _QUARTER, return_inverse=True)
    offsets = np.array([_offset(quarter, zone) for quarter in quarters.tolist()])
    times = times.copy()
    times[is_date] -= offsets[places]
    return times


def one_from_local(time: float, zone: str) -> float | None:
    """None near an hour that comes twice, which needs `choose_passes`."""
    if not FIRST_EPOCH <= time < LAST_EPOCH:
        return time
    time -= _offset(time // _QUARTER, zone)
    return None if _setback_near(time // _NEAR, zone) else time


def choose_passes(times: Floats, zone: str, stream_of: Callable[[int], Columns]) -> None:
    """Move a row to its hour's second pass, if that is nearer to where its stream was heading.

    `times` are as `from_local` gives them, and `stream_of` gives the memory of a row's stream.
    """
    periods = np.where((times >= FIRST_EPOCH) & (times < LAST_EPOCH), times // _NEAR, 0)
    if not any(_setback_near(period, zone) for period in np.unique(periods).tolist()):
        return
    for row, (time, period) in enumerate(zip(times.tolist(), periods.tolist(), strict=True)):
        if setback := _setback_near(period, zone):
            stream, second = stream_of(row), time + setback
            heading = stream.latest_time + stream.latest_step
            comes_twice = _offset_at(time, zone) > _offset_at(second, zone)
            if comes_twice and abs(second - heading) < min(abs(time - heading), _NEAR):
                times[row] = time = second
            step = time - stream.latest_time
            stream.latest_time, stream.latest_step = time, step if abs(step) <= setback else 0.0


@functools.lru_cache(maxsize=1024)
def _setback_near(period: float, zone: str) -> float:
    """The seconds by which clocks go back in this period or one beside it."""
    return max(_offset_at((period - 1) * _NEAR, zone) - _offset_at((period + 2) * _NEAR, zone), 0)


def _offset_at(time: float, zone: str) -> float:
    offset = (UTC_EPOCH + timedelta(seconds=time)).astimezone(ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


@functools.lru_cache(maxsize=1024)
def _offset(quarter: float, zone: str) -> float:
    offset = ZoneInfo(zone).utcoffset(datetime(1970, 1, 1) + timedelta(seconds=quarter * _QUARTER))
    return offset.total_seconds() if offset else 0.0
