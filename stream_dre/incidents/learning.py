"""What a channel learns from an incident once it leaves it."""

import math

import numpy as np

from stream_dre.conditioning.kernels.memory import modes, signals
from stream_dre.incidents.arrays import Arrays
from stream_dre.incidents.kernels import excursions, spans
from stream_dre.incidents.kernels.state import ABSENT, FROZEN, GROSS, LONG_RUN, SEVERITY_LIMIT
from stream_dre.incidents.verdicts import Conduct

# A lasting grave state is an operating mode, usual at any hour, once it has filled this share of a
# new channel's rows.
MODE_SHARE = 0.15


def release(arrays: Arrays, position: int, how: str) -> None:
    """Let a channel learn again. Its readings in the incident count as one epoch's, or not at all.

    One epoch makes nothing usual, but the next like it does: that is how new habits are learnt.
    """
    watch, channel = arrays.watches[position], arrays.memory.channels[position]
    excursion, group = watch["excursion"], arrays.groups[watch["group"]]
    reasons, (rows, age) = int(excursion["reasons"]), arrays.mark
    watch["incident_rows"] += max(excursion["latest"]["rows"] - group["opened"]["rows"], 0)

    if how != "recovered" or group["is_real"] or excursion["resembles_real"]:
        is_learnt = False  # a verdict speaks for these readings
    elif excursion["in_habit_learning"]:
        is_learnt = not reasons & (GROSS | LONG_RUN) or watch["incident_rows"] >= MODE_SHARE * rows
    else:
        is_learnt = not excursions.is_grave(reasons, excursion["seconds"])
    if not is_learnt:
        channel["epochs"]["pending"] = excursion["pending"]
        channel["modes"]["extremes"][modes.PENDING] = -math.inf
        peaks = watch["peaks"]
        peaks["pending"] = peaks["latest"] = peaks["straying"]["pending"] = 0.0
        if reasons & LONG_RUN:  # which began before it stood out
            channel["epochs"]["pending"][signals.REPEATS :] = -math.inf

    if how != "recovered":
        _take_as_it_is(watch, channel)
    elif excursion["usual"]["unit"] and not excursion["in_habit_learning"]:
        # So a fault that grows a little each time cannot stretch the range ahead of itself.
        watch["baseline"], watch["baseline_until"] = excursion["usual"], age + spans.BASELINE

    latest = channel["signals"]["latest"]
    latest[signals.MEAN] = latest[signals.VALUE] - latest[signals.JUMP]  # it still holds the fault
    channel["held"] = channel["stays_gauge"] = False
    excursion["latest"] = 0, 0.0


def begin_new_normal(arrays: Arrays, conduct: Conduct) -> None:
    position = conduct.channel
    _move_baseline(arrays.watches[position], conduct, arrays.age)
    channel = arrays.memory.channels[position]
    channel["settling_until"], channel["is_stale"] = arrays.age + spans.ACCEPTANCE, True


def _move_baseline(watch: np.void, conduct: Conduct, age: float) -> None:
    """The range will span the old level and the new, but a severe step is no part of its width."""
    baseline = watch["baseline"]
    baseline["limits"], baseline["unit"] = conduct.limits, conduct.unit
    watch["baseline_until"] = 0.0
    if watch["excursion"]["in_habit_learning"]:
        return
    for values in conduct.values:
        baseline["limits"][values.side] = max(values.farthest, conduct.limits[values.side])
        baseline["unit"] = max(baseline["unit"], values.farthest - values.nearest)
        if values.typical - conduct.limits[values.side] >= SEVERITY_LIMIT * conduct.unit > 0:
            watch["baseline_until"] = age + spans.BASELINE


def _take_as_it_is(watch: np.void, channel: np.void) -> None:
    """Whatever has stopped does not page again before it has started."""
    watch["is_muted"] = watch["reasons"] & (ABSENT | FROZEN) != 0
    if watch["reasons"] & LONG_RUN:
        channel["signals"]["has_two_states"] = channel["job"]["is_awaited"] = False
    watch["ratio"] = watch["distance"] = watch["reasons"] = 0
    watch["persisting"] = watch["lasting"] = 0.0
