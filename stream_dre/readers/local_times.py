"""From a wall clock's times in some zone to UTC."""

import functools
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from stream_dre.readers.batch import Floats
from stream_dre.readers.times import FIRST_EPOCH, LAST_EPOCH

# Clocks are changed only on the quarter hour.
_QUARTER = 900


def from_local(times: Floats, zone: str) -> Floats:
    """Elapsed times stay as they are. An hour that comes twice is read as its first."""
    is_date = (times >= FIRST_EPOCH) & (times < LAST_EPOCH)
    quarters, places = np.unique(times[is_date] // _QUARTER, return_inverse=True)
    offsets = np.array([_offset(quarter, zone) for quarter in quarters.tolist()])
    times = times.copy()
    times[is_date] -= offsets[places]
    return times


def one_from_local(time: float, zone: str) -> float:
    return time - _offset(time // _QUARTER, zone) if FIRST_EPOCH <= time < LAST_EPOCH else time


@functools.lru_cache(maxsize=1024)
def _offset(quarter: float, zone: str) -> float:
    offset = ZoneInfo(zone).utcoffset(datetime(1970, 1, 1) + timedelta(seconds=quarter * _QUARTER))
    return offset.total_seconds() if offset else 0.0
