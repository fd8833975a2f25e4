"""Lengths of time, as people and Prometheus write them."""

import math
import re
from datetime import timedelta
from numbers import Real

MINUTE, HOUR, DAY, WEEK = 60.0, 3600.0, 86_400.0, 604_800.0
# A smaller number of seconds is the time since some start, and no date.
FIRST_EPOCH = 1e8

Duration = str | float | timedelta

_UNITS = {"y": 365 * DAY, "w": WEEK, "d": DAY, "h": HOUR, "ms": 0.001, "m": MINUTE, "s": 1.0}
_PART = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)}) ?")


def duration_seconds(name: str, value: object) -> float:
    """The seconds in the setting `name`. A bare number is seconds.

    >>> duration_seconds("page_interval", "1d12h")
    129600.0
    """
    seconds = math.nan
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, Real | str) and re.fullmatch(r"\d+(\.\d+)?(e[+-]\d+)?", str(value)):
        seconds = float(value)
    elif isinstance(value, str) and not _PART.sub("", value):
        seconds = sum(float(count) * _UNITS[unit] for count, unit in _PART.findall(value))
    if not 0 < seconds < math.inf:
        raise ValueError(f"{name} must be a duration such as 90s, 30m, 12h or 7d, not {value!r}")
    return seconds


def duration_text(seconds: float) -> str:
    """A rounded duration in words.

    >>> duration_text(5400), duration_text(3 * DAY)
    ('90 minutes', '3 days')
    """
    for unit, length in (("day", DAY), ("hour", HOUR), ("minute", MINUTE)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}s"
    return f"{seconds:.3g} second{'' if seconds == 1 else 's'}"
