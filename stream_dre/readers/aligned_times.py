"""ISO 8601 times that are all written alike, read as a table of digits.

NumPy's own cast to datetime64 is slower, and crashes the process on a long array with a bad date.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stream_dre.readers.batch import Floats

_TO_THE_SECOND = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.(\d{1,6})\d*)?(.*)")


def read_aligned(cells: Any, read_iso: Callable[[Sequence[str]], Floats]) -> Floats:
    """Epoch seconds from an array of bytes. ValueError unless all are times of one form.

    `read_iso` is given only the first of each run of times that share their day and zone.
    """
    if (form := _TO_THE_SECOND.fullmatch(cells[0].ljust(cells.itemsize))) is None:
        raise ValueError("not ISO 8601")
    places = np.ascontiguousarray(cells.view(np.uint8).reshape(len(cells), -1).T)
    zone = form.start(2)
    digits = places[[11, 12, 14, 15, 17, 18, *range(20, zone)]] - np.uint8(ord("0"))
    clock = digits[0:6:2] * np.uint8(10) + digits[1:6:2]
    if digits.max() > 9 or clock[0].max() > 23 or clock[1:].max() > 59:
        raise ValueError("not a time of day")
    others = places[[*range(11), 13, 16, *range(19, min(20, zone)), *range(zone, len(places))]]
    starts = [0, *(np.flatnonzero((others[:, 1:] != others[:, :-1]).any(axis=0)) + 1).tolist()]
    firsts = [cell.decode() for cell in cells[starts].tolist()]
    if any(first[13:17:3] != "::" or first[19:20] != firsts[0][19:20] for first in firsts):
        raise ValueError("not all of one form")
    midnights = read_iso([f"{first[:11]}00:00:00{first[zone:]}" for first in firsts])
    times = np.repeat(midnights, np.diff(starts, append=len(cells)))
    times += (clock[0].astype(np.int32) * 60 + clock[1]) * 60 + clock[2]
    if form[1]:
        # In whole microseconds first, so that the one rounding is the same as datetime's.
        micros = 10.0 ** np.arange(5, 5 - len(form[1]), -1) @ digits[6 : 6 + len(form[1])]
        times = (times * 1e6 + micros) / 1e6
    return times
