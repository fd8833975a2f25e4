"""Timestamps as seconds since 1970, and back as text."""

import math
from datetime import UTC, datetime
from numbers import Real
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats

_FLOAT = np.dtype(np.float64)


def to_seconds(time: Any) -> float:
    """NaN for no time. A time without a zone is taken as UTC."""
    if time is None or time != time:
        return math.nan
    if isinstance(time, Real):
        return float(time)
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if isinstance(time, np.datetime64):
        return float(all_to_seconds(np.array([time]), 1)[0])
    raise ValueError(f"a time must be a datetime or seconds since 1970, not {time!r}")


def is_plain(array: Any, dimensions: int, last_length: int | None = None) -> bool:
    """Whether a kernel can take the array as it is."""
    return (
        type(array) is np.ndarray
        and array.dtype is _FLOAT
        and array.ndim == dimensions
        and array.flags.carray
        and (last_length is None or array.shape[-1] == last_length)
    )


def all_to_seconds(times: Any, count: int) -> Floats:
    if is_plain(times, 1, count):
        return times
    if times is None:
        return np.full(count, np.nan)
    # pandas would give times with a zone as objects, which are slow to read.
    has_zone = getattr(getattr(times, "dtype", None), "tz", None) is not None
    array = np.asarray(times, "M8[us]" if has_zone else None)
    if array.shape != (count,):
        raise ValueError(f"times must have shape ({count},), one for each row, not {array.shape}")
    if array.dtype.kind == "M":
        return (array.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    if array.dtype.kind in "fiu":
        return np.require(array, np.float64, ["C", "A", "W"])
    return np.array([to_seconds(time) for time in array.tolist()], np.float64)


def time_index(X: Any) -> Any:
    """A DataFrame's or Series's index if it holds times, or else None."""
    index = getattr(X, "index", None)
    return index if getattr(getattr(index, "dtype", None), "kind", "") == "M" else None


def zone_name(times: Any) -> str | None:
    """The IANA name of a DatetimeIndex's zone, be it from zoneinfo or from pytz."""
    zone = getattr(times, "tz", None)
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def iso_utc(seconds: float) -> str | float:
    """ISO 8601 text, or the number itself when it is beyond the calendar."""
    try:
        return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
    except (OverflowError, OSError, ValueError):
        return seconds


def known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
