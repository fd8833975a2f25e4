"""A monitor's state of an earlier checkpoint format, as the present one has it."""

import math
from typing import Any

import numpy as np

from stream_dre._cells import as_key
from stream_dre._durations import Duration
from stream_dre._stream import State
from stream_dre.change import migration as change
from stream_dre.incidents import IncidentDetector
from stream_dre.incidents import migration as incidents
from stream_dre.monitor import soft_sensor
from stream_dre.monitor.kernels import copies
from stream_dre.monitor.matching import Keys
from stream_dre.monitor.timeline import Timeline
from stream_dre.outliers import migration as outliers

# Where format 1 kept the marks of every row, every 32nd and every 1,024th: start, size, stride.
_OLD_RINGS = ((0, 512, 1), (512, 128, 32), (640, 128, 1024))
_SAME_FIELDS = ("step", "steps", "pace", "irregularity", "owed", "gaps", "resets")


def upgraded(state: State, version: int, target: Any, period: Duration | None) -> State:
    if version < 5:
        state = _as_format_5(state, version, target, period)
    return _from_format_5(state, version) if version < 6 else state


def _from_format_5(state: State, version: int) -> State:
    """Format 6 added the shapes of waveforms."""
    _check_lacks(state, "waveforms", version)
    return state | {"waveforms": None}


def _check_lacks(state: State, part: str, version: int) -> None:
    if part in state:  # the checksum does not cover the format's number
        raise ValueError(f"it is damaged, since it is not of format {version}")


def _as_format_5(state: State, version: int, target: Any, period: Duration | None) -> State:
    # Format 5 added the keys of the rows that wait, and what is known of a user's own model.
    _check_lacks(state, "labels", version)
    labels = None if target is None else {"keys": Keys(0).dump()}
    return _with_present_parts(state, version, target, period) | {"labels": labels}


def _with_present_parts(state: State, version: int, target: Any, period: Duration | None) -> State:
    if version == 1:
        return _from_format_1(state, target, period)
    if version == 2:
        clock = state["timeline"]["arrays"]["progress"]["clock"]
        return state | {"incidents": incidents.from_format_2(state["incidents"], clock)}
    if version == 3:
        return state | {"incidents": incidents.from_format_3(state["incidents"])}
    return state | {"incidents": incidents.from_format_4(state["incidents"])}


def _from_format_1(state: State, target: Any, period: Duration | None) -> State:
    names = [state["channels"][column] for column in state["watched"]]
    # Format 1 also listed named columns that never had a reading.
    columns = [name for name in state["channels"] if state["numbered"] or name in (*names, target)]
    named: State = {"channels": names, "numbered": False}
    changes: State = change.from_format_1(state["changes"]) | named | {"finds_rates": False}
    if last := changes["last_change"]:
        changes["last_change"] = last | {"channels": [names[place] for place in last["channels"]]}
    return state | {
        "channels": columns,
        "watched": [columns.index(name) for name in names],
        "capacity": len(names),
        "refused": [],
        "units": [],
        "timeline": _timeline(state["timeline"], len(names)),
        "pictures": {"trace": None, "incidents": []},
        **_long_memory(state, names, period),
        "changes": changes,
        "sensor": state["sensor"] and soft_sensor.from_format_1(state["sensor"]),
        "outliers": outliers.from_format_1(state["outliers"]) | named,
    }


def _long_memory(state: State, names: list[Any], period: Duration | None) -> State:
    """Format 1 had none. It is built from the readings that the change detector stored."""
    readings, clock = change.readings_of_format_1(state["changes"]), state["timeline"]["clock"][0]
    times = clock["newest"] - (clock["pace"] or math.nan) * np.arange(len(readings))[::-1]
    detector = IncidentDetector(period=period)
    if len(readings):
        detector.name_channels(list(map(as_key, names)))
        detector.learn(readings, times)
    # The other detectors have learnt a counter's totals, and will now be given its rate.
    return {"incidents": detector.dump(), "turned_to_rates": detector.counters}


def _timeline(old: State, width: int) -> State:
    clock, marks = old["clock"][0], old["marks"]
    rows, passed = int(clock["rows"]), int(clock["passed"])
    arrays = Timeline().dump()["arrays"]
    arrays["slots"] = np.zeros(width, arrays["slots"].dtype)
    arrays["slots"][["last_seen", "last_time"]] = max(passed - 1, 0), clock["newest"]
    progress = arrays["progress"][0]
    progress["has_channel"] = width > 0
    for name in _SAME_FIELDS:
        progress["clock"][name] = clock[name]
    progress["clock"]["time"] = progress["run"]["time"] = clock["newest"]
    progress["run"]["highest_time"] = np.fmax.reduce(marks["time"], initial=-math.inf)
    progress["run"]["digest"], progress["run"]["stamps"] = clock["newest_digest"], passed
    progress["run"]["start"] = max(passed - 1, 0)

    remembered = {
        position: marks[start + position // stride % size].item()
        for start, size, stride in _OLD_RINGS
        for position in range(0, passed, stride)[-size:]
    }
    new_marks = arrays["marks"].view(np.recarray)
    with np.errstate(over="ignore"):
        for position, (time, row_modulo, digest) in sorted(remembered.items()):
            row = rows - (rows - row_modulo) % 2**32
            copies.remember(new_marks, arrays["keys"], position, row, time, digest)
    return {"rows": rows, "passed": passed, "arrays": arrays}
