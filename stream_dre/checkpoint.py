"""A monitor as versioned bytes. Reading them runs no stored code.

>>> from stream_dre import Monitor
>>> monitor = Monitor()
>>> _ = monitor.update({"flow": 1.5})
>>> loads(dumps(monitor)).channels
('flow',)
"""

import functools
import inspect
import json
import math
import struct
import zlib
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from stream_dre._cells import as_key
from stream_dre.monitor import ADJUSTABLE, Monitor
from stream_dre.monitor.migration import upgraded

VERSION = 6

# Magic, version and checksum keep their places in every version. The checksum covers the rest:
# the lengths of two JSON texts (settings, then state), the texts, and the arrays' bytes.
_MAGIC = b"STRMDRE\n"
_PREFIX = struct.Struct("<8sII")
_LENGTHS = struct.Struct("<II")
_ARRAY = "$array"
# An earlier format lacks the settings that came later.
_DEFAULTS = {name: each.default for name, each in inspect.signature(Monitor).parameters.items()}


class CheckpointError(ValueError):
    """The bytes cannot be restored; the message says why."""


class SettingsChanged(CheckpointError):
    """The checkpoint is sound, but was made with other values of settings that cannot change."""


def dumps(monitor: Monitor) -> bytes:
    """Everything the monitor has learnt and counted."""
    arrays: list[Any] = []
    offset = 0

    def set_aside(value: Any) -> Any:
        nonlocal offset
        if not isinstance(value, np.ndarray):
            return _plain(value)
        arrays.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        offset += value.nbytes
        return {_ARRAY: [_describe(value.dtype), value.shape, offset - value.nbytes]}

    parameters = monitor._parameters()
    # JSON would make text of the keys that are numbers.
    parameters["rules"] = monitor.rules and list(monitor.rules.items())
    header = json.dumps(parameters, default=_plain).encode()
    state = json.dumps(monitor._dump(), default=set_aside, separators=(",", ":")).encode()
    parts = [_LENGTHS.pack(len(header), len(state)), header, state, *arrays]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([_PREFIX.pack(_MAGIC, VERSION, checksum), *parts])


def loads(data: bytes, like: Monitor | None = None) -> Monitor:
    """The monitor that `dumps` saved, in this release or an earlier one.

    With `like`, it takes those of that monitor's settings that `Monitor.configure` can change, and
    the others must be equal.
    """
    try:
        version, saved, state = _read(data, like)
        monitor = Monitor(**saved)
        monitor._load(upgraded(state, version, monitor.target, monitor.period))
    except CheckpointError:
        raise
    except (ValueError, TypeError, LookupError) as error:
        raise CheckpointError(f"the checkpoint does not hold a monitor's state: {error}") from error
    if like is not None:
        wanted = {name: getattr(like, name) for name in ADJUSTABLE}
        if any(getattr(monitor, name) != value for name, value in wanted.items()):
            monitor.configure(**wanted)
    return monitor


def verify(data: bytes, like: Monitor | None = None) -> None:
    """Check version, checksum and settings, as `loads` does, without building the monitor."""
    _open(data, like)


def settings(data: bytes) -> dict[str, Any]:
    """The `Monitor` keywords that a sound checkpoint was made with."""
    return _open(data, None)[1]


def _read(data: bytes, like: Monitor | None) -> tuple[int, dict[str, Any], dict[str, Any]]:
    """The format, the settings and the state."""
    version, saved, state_text, arrays = _open(data, like)

    def fetch(entry: dict[str, Any]) -> Any:
        if not isinstance(entry.get(_ARRAY), list):
            return entry
        description, shape, offset = entry[_ARRAY]
        return np.frombuffer(arrays, _dtype(description), math.prod(shape), offset).reshape(shape)

    return version, saved, json.loads(state_text, object_hook=fetch)


def _open(data: bytes, like: Monitor | None) -> tuple[int, dict[str, Any], bytes, memoryview]:
    view = memoryview(data)
    if not _MAGIC.startswith(view[: len(_MAGIC)]):
        raise CheckpointError("this is not a stream_dre checkpoint, or its start is damaged")
    start = _PREFIX.size + _LENGTHS.size
    if len(view) < start:
        raise CheckpointError(f"the checkpoint is damaged: it ends after {len(view)} bytes")
    _, version, checksum = _PREFIX.unpack_from(view)
    if version > VERSION:
        raise CheckpointError(
            f"the checkpoint has format {version}, from a newer release; this one reads up to "
            f"format {VERSION}: upgrade stream-dre"
        )
    if not version or zlib.crc32(view[_PREFIX.size :]) != checksum:
        raise CheckpointError("the checkpoint is damaged: its checksum does not match")
    settings_length, state_length = _LENGTHS.unpack_from(view, _PREFIX.size)
    middle, end = start + settings_length, start + settings_length + state_length
    saved = json.loads(bytes(view[start:middle]))
    if saved.get("rules"):
        saved["rules"] = {as_key(name): rule for name, rule in saved["rules"]}
    if like is not None:
        _compare(_DEFAULTS | saved, like._parameters())
    return version, saved, bytes(view[middle:end]), view[end:]


def _compare(saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    changed = [
        f"{name} was {saved[name]!r} and is now {value!r}"
        for name, value in wanted.items()
        if name not in ADJUSTABLE
        and saved[name] != (_plain(value) if isinstance(value, timedelta) else value)
    ]
    if changed:
        raise SettingsChanged(f"the checkpoint was made with other settings: {'; '.join(changed)}")


def _plain(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    raise TypeError(f"a checkpoint cannot hold {value!r}: name channels with text or numbers")


@functools.lru_cache(maxsize=256)
def _describe(dtype: np.dtype[Any]) -> str:
    return json.dumps(dtype_to_descr(dtype), separators=(",", ":"))


@functools.lru_cache(maxsize=256)
def _dtype(description: str) -> np.dtype[Any]:
    return descr_to_dtype(json.loads(description))
