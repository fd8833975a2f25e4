"""Simulated machines with habits. Each is a function of a seed and of whether it has its fault."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

MONDAY = 1_704_672_000.0  # 2024-01-08
DAY = 86_400


class Run(NamedTuple):
    rows: np.ndarray
    times: np.ndarray
    learnt: int  # the row from which pages count
    fault: int  # the row at which it begins, or would
    limit: int  # rows within which it must page


def _clock(days, step, start=MONDAY):
    """Times, hours of the day and numbers of the day."""
    seconds = np.arange(0, days * DAY, step, dtype=float)
    return start + seconds, seconds % DAY / 3600, (seconds // DAY).astype(int)


def _run(columns, times, learning_days, fault, limit):
    learnt = int(np.searchsorted(times, times[0] + learning_days * DAY))
    return Run(np.column_stack(columns).astype(float), times, learnt, int(fault), limit)


def _duty(rng, length, speeds=(1.0,)):
    parts = []
    while sum(map(len, parts)) < length:
        parts += [
            np.full(rng.integers(40, 300), rng.choice(speeds)),
            np.zeros(rng.integers(60, 400)),
        ]
    return np.concatenate(parts)[:length]


def _start_of_a_run(speed, wanted, after):
    starts = np.flatnonzero((speed[1:] == wanted) & (speed[:-1] == 0)) + 1
    return starts[starts < after][-1]


def _pump_readings(rng, speed):
    noise = rng.normal(size=(3, len(speed))) * (0.15 + 0.85 * speed)
    return [12 * speed**2 + 0.3 * noise[0], 40 * speed + noise[1], 1 + 3 * speed + 0.1 * noise[2]]


def pump(rng, faulty, speeds=(1.0,)):
    times, _, _ = _clock(20, 60)
    speed = _duty(rng, len(times), speeds)
    fault = _start_of_a_run(speed, speeds[0], len(times) - 600) + 5
    columns = _pump_readings(rng, speed)
    columns[0][fault:] *= 1 + 0.5 * faulty * (speed[fault:] > 0)
    return _run(columns, times, 3, fault, 30)


def pump_with_three_speeds(rng, faulty):
    """Its fault comes at the middle speed, where the current stays within the overall range."""
    return pump(rng, faulty, (0.75, 0.5, 1.0))


def pump_that_runs_too_long(rng, faulty):
    times, _, _ = _clock(20, 60)
    speed = _duty(rng, len(times))
    fault = _start_of_a_run(speed, 1, len(times) - 1000)
    speed[fault:] = 1 if faulty else speed[fault:]
    return _run(_pump_readings(rng, speed), times, 3, fault, 700)


def working_hours(rng, faulty, start=MONDAY, summer_time_from=np.inf):
    times, hours, days = _clock(35, 60, start)
    hours = hours + (days >= summer_time_from)
    busy = (days % 7 < 5) * np.clip(np.minimum(hours - 7.5, 18 - hours) * 2, 0, 1)
    busy *= (1 + 0.25 * np.sin(hours)) * rng.normal(1, 0.08, 35)[days] * ~((days == 30) & faulty)
    fault = np.argmax((days == 30) & (hours >= 7.5))
    return _run([rng.poisson(0.2 + 50 * busy)], times, 15, fault, 60)


def working_hours_through_daylight_saving(rng, faulty):
    """Stamps are in UTC, and the office's clocks go forward on 31 March.

    With no zone given, both the old hours and the new are usual, so the limit is longer.
    """
    return working_hours(rng, faulty, MONDAY + 63 * DAY, summer_time_from=20)._replace(limit=300)


def nightly_job(rng, faulty, every=1, learning_days=7):
    times, hours, days = _clock(28, 300)
    load = 20 + 3 * np.sin(hours / 24 * 2 * np.pi) + rng.normal(0, 1.5, len(times))
    load += 50 * ((hours >= 2) & (hours < 2.5) & (days % every == every // 2))
    fault = np.argmax((days == 26) & (hours >= 14))
    load[fault : fault + 6] += 50 * faulty
    return _run([load], times, learning_days, fault, 6)


def weekly_job(rng, faulty):
    return nightly_job(rng, faulty, every=7, learning_days=8)


def plant_that_stops_for_weekends(rng, faulty):
    """Its fault is a stop on a Wednesday."""
    times, hours, days = _clock(42, 300)
    fault = np.argmax((days == 37) & (hours >= 10))
    running = (days % 7 < 5) & ~((np.arange(len(times)) >= fault) & faulty)
    readings = rng.normal([50, 20, 80], 1, (len(times), 3)) * running[:, None]
    return _run(readings.T, times, 15, fault, 12)


def meter(rng, faulty):
    times, hours, days = _clock(28, 300)
    load = (1 + 0.4 * np.sin(hours / 24 * 2 * np.pi)) * rng.lognormal(0, 0.15, len(times))
    fault = np.argmax((days == 26) & (hours >= rng.uniform(0, 20)))
    load[fault:] *= 1 + 2 * faulty
    used = (0.02 * load).reshape(28, -1).cumsum(axis=1)
    yesterday = np.r_[5.8, used[:-1, -1]][days]
    columns = [1500 + 0.02 * load.cumsum(), used.ravel(), yesterday]
    return _run(np.round(columns, 3), times, 7, fault, 24)


def solar_panel(rng, faulty):
    """Days lengthen and clouds pass. Its fault is a morning with no power."""
    times, hours, days = _clock(28, 300)
    sun = np.maximum(np.cos((hours - 12) / (10 + days / 20) * np.pi), 0) * (abs(hours - 12) < 7)
    clouds = lfilter([0.2], [1, -0.98], rng.normal(size=len(times)))
    fault = np.argmax((days == 26) & (hours >= 10))
    power = 5 * sun * (0.65 + 0.3 * np.tanh(clouds))
    power[fault:] *= not faulty
    return _run([power], times, 7, fault, 24)


def broken_relation(rng, faulty):
    """Flow follows a wandering valve, until it runs against it within its usual range."""
    times, _, _ = _clock(14, 60)
    valve = np.tanh(lfilter([0.1], [1, -0.995], rng.normal(size=len(times))))
    fault = np.flatnonzero(abs(valve[:-500]) > 0.6)[-1] - 10
    flow = 30 + 10 * np.where((np.arange(len(times)) >= fault) & faulty, -valve, valve)
    return _run([50 + 40 * valve, flow + rng.normal(0, 0.4, len(times))], times, 3, fault, 60)


def slow_slide(rng, faulty):
    """A temperature with a daily swing climbs by a fifth of its range each day."""
    times, hours, days = _clock(28, 300)
    fault = np.argmax(days == 21)
    heat = 60 + 2 * np.sin(hours / 24 * 2 * np.pi) + rng.normal(0, 0.5, len(times))
    heat[fault:] += 1.4 * faulty * np.arange(len(times) - fault) / 288
    return _run([heat], times, 7, fault, 4 * 288)


def rare_errors(rng, faulty):
    """One row in a thousand has an error, until every one has."""
    times, _, _ = _clock(14, 60)
    errors, fault = rng.random(len(times)) < 0.001, len(times) - 60
    errors[fault:] |= faulty
    return _run([errors], times, 7, fault, 30)


def server_that_stalls(rng, faulty):
    """Twelve channels swing slowly and share a nightly job. All dip briefly, within range."""
    times, hours, _ = _clock(12, 300)
    swings = 10 * np.sin(2 * np.pi * (times - MONDAY)[:, None] / rng.uniform(2, 3, 12) / DAY)
    rows = 50 + swings + rng.normal(0, 0.2, swings.shape) + 5 * (hours // 0.25 == 12)[:, None]
    fault = len(times) - 140
    rows[fault : fault + 2] -= 2.5 * faulty
    return _run(rows.T, times, 7, fault, 6)


def plain_noise(rng, faulty):
    """Four channels at one row a second. One moves by eight deviations."""
    rows = rng.normal(size=(30_000, 4))
    rows[29_000:, 2] += 8 * faulty
    return Run(rows, MONDAY + np.arange(30_000.0), 0, 29_000, 30)


MACHINES = [pump, working_hours, nightly_job, meter]
OTHER_KINDS = [
    pump_with_three_speeds,
    pump_that_runs_too_long,
    weekly_job,
    plant_that_stops_for_weekends,
    working_hours_through_daylight_saving,
    solar_panel,
    broken_relation,
    slow_slide,
    rare_errors,
    server_that_stalls,
    plain_noise,
]
BREAKS_AT = (5000, 6100, 7200)
BROKEN_ROWS = 36


def broken_sensors(stream):
    """For each way to break the liveliest channel: the kind, the row, the rows and their times."""
    channel = (np.diff(stream.rows, axis=0) != 0).sum(axis=0).argmax()
    for start in BREAKS_AT:
        past, present = np.split(stream.rows[: start + BROKEN_ROWS, channel], [start])
        span = np.ptp(past)
        readings = {
            "dead": past.min() - 0.1 * span,
            "frozen": past[-1],
            "absent": np.nan,
            "offset": present + span,
        }
        for kind, values in readings.items():
            rows = stream.rows[: start + BROKEN_ROWS].copy()
            rows[start:, channel] = values
            yield kind, start, rows, stream.times[: len(rows)]
