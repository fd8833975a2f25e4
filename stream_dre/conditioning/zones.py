"""When clocks change, as a table that kernels can read."""

import functools
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from stream_dre._durations import DAY
from stream_dre._numerics.records import Floats

# Between them, these change their clocks on the days when nearly all others do.
_TYPICAL_ZONES = ("America/New_York", "Europe/Berlin", "Australia/Sydney")
_FIRST, _LAST = 631_152_000, 3_155_760_000  # 1990 and 2070
_STRIDE = int(28 * DAY)  # no zone changes its clocks twice within this


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise ValueError(f"timezone must be a name such as Europe/Paris, not {name!r}") from None


@functools.lru_cache(maxsize=64)
def zone_table(name: str | None) -> Floats:
    """Rows: since when, the offset from UTC, and how far earlier habits may lie from today's.

    With no zone the stream is read in UTC, where habits move whenever the local clocks do.
    """
    if name is not None:
        return np.array([(since, offset, 0.0) for since, offset, _ in _changes(name)]).T.copy()
    shifts = sorted(change for zone in _TYPICAL_ZONES for change in _changes(zone))
    return np.array([(since, 0.0, shift) for since, _, shift in shifts]).T.copy()


def _changes(name: str) -> list[tuple[float, float, float]]:
    zone = find_zone(name)

    def offset(time: int) -> float:
        return datetime.fromtimestamp(time, zone).utcoffset().total_seconds()  # type: ignore[union-attr]

    changes = [(-np.inf, offset(_FIRST), 0.0)]
    for high in range(_FIRST + _STRIDE, _LAST, _STRIDE):
        before, low = changes[-1][1], high - _STRIDE
        if offset(high) != before:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == before else (low, middle)
            changes.append((high, offset(high), offset(high) - before))
    return changes
