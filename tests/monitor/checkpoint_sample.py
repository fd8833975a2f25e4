"""Write the installed release's samples: `python tests/monitor/checkpoint_sample.py NAME...`.

A sample of a released format is never written again: it is the proof that old state opens.
"""

import lzma
import sys
from pathlib import Path

import numpy as np

from stream_dre import Monitor, checkpoint

NAMES = ("flow", "pressure", "lab")
SAVED_ROWS = 1500
STEP_AT = 1600
FIXED_ROWS = 2600


def path(version, name=""):
    return Path(__file__).with_name(f"checkpoint-v{version}{name and '-'}{name}.xz")


def stream():
    # The legacy generator is the one whose numbers NumPy promises to keep.
    table = np.random.RandomState(0).normal(size=(1800, 3)).round(2)
    table[STEP_AT:, 1] += 4
    table[:, 2] = np.where(np.arange(1800) % 10, np.nan, 2 * table[:, 0])
    return table, 1_700_000_000.0 + np.arange(1800)


def drifting():
    """Numbered columns: an empty one, a meter's total, one that slowly drifts, and its label."""
    rows = np.arange(8000)
    noise = np.random.RandomState(1).normal(size=(8000, 2))
    level = noise[:, 0] + np.maximum(rows - FIXED_ROWS, 0) / 4000
    table = np.c_[np.full(8000, np.nan), np.cumsum(10 + noise[:, 1]), level, 3 * level]
    return table.round(2), 1_700_000_000.0 + 60 * rows


def plain():
    table, times = stream()
    monitor = Monitor(false_alarm_interval=50_000, target="lab", label_wait=100)
    monitor.update_many(table[:SAVED_ROWS], NAMES, times[:SAVED_ROWS], now=1_700_001_500.0)
    monitor.reject("malformed", 2, now=1_700_001_500.0)
    return monitor


def fixed():
    table, times = drifting()
    monitor = Monitor(reference="fixed", target=3, label_wait=100)
    monitor.update_many(table[:FIXED_ROWS], times=times[:FIXED_ROWS], now=times[FIXED_ROWS])
    return monitor


def plant(start, stop, **levels):
    """Rows of ten minutes between two days: a bearing, a flow and a load with a nightly job."""
    rows = np.arange(round(144 * start), round(144 * stop))
    usual = {"bearing": 60, "flow": 30, "load": 20 + 50 * (rows % 144 // 3 == 4)} | levels
    noise = np.random.RandomState(rows[0]).normal(0, [0.5, 1, 1], (len(rows), 3))
    table = noise + np.column_stack(np.broadcast_arrays(*usual.values()))
    return table.round(2), tuple(usual), 1_704_672_000.0 + 600 * rows


def with_verdicts():
    """For the bearing, 120 is normal and 40 real. The flow is in an incident and in maintenance."""
    monitor = Monitor()
    monitor.update_many(*plant(0, 21.5))
    for day, level, verdict in ((21.5, 120, "normal"), (23.5, 40, "real")):
        monitor.update_many(*plant(day, day + 0.1, bearing=level))
        monitor.update_many(*plant(day + 0.1, day + 2))
        monitor.mark(monitor.incidents[-1].number, verdict)
    monitor.update_many(*plant(25.5, 26, flow=100))
    monitor.maintain("3h")
    monitor.update_many(*plant(26, 26.0625, flow=100))
    return monitor


def machine(start, stop, heat=0.0):
    """Rows of ten minutes between two days: a load, a bearing that follows it, and a disk."""
    rows = np.arange(round(144 * start), round(144 * stop))
    noise = np.random.RandomState(rows[0]).normal(0, [10, 0.3, 0.2], (len(rows), 3))
    table = noise + np.c_[np.full(len(rows), 60), 50 + heat + noise[:, 0] / 2, rows / 72]
    return table.round(2), ("load", "bearing", "disk"), 1_704_672_000.0 + 600 * rows


def with_a_baseline():
    monitor = Monitor(inputs=["load"], baseline="30d", rules={"disk": {"high": 100}})
    monitor.update_many(*machine(0, 31))
    return monitor


def scored(start, stop, spread=1.0):
    """A model's rows, each with a key and a label."""
    random = np.random.RandomState(start)
    risks = random.normal(0, spread, stop - start).round(2)
    scores = (1 / (1 + np.exp(-4 * risks))).round(3)
    return np.c_[np.arange(start, stop), risks, scores, random.rand(len(risks)) < scores]


def of_a_model():
    """The last 100 rows wait for their labels."""
    monitor, table = Monitor(target="y", prediction="p", key="id"), scored(0, 2100)
    table[2000:, 3] = np.nan
    monitor.update_many(table, ("id", "risk", "p", "y"))
    return monitor


def vibration(start, stop, is_square=False):
    rows = np.arange(start, stop)
    wave = np.sign(np.sin(rows / 5)) / 2**0.5 if is_square else np.sin(rows / 5)
    return (wave + np.random.RandomState(start).normal(0, 0.1, len(rows))).round(2)[:, None]


def of_a_waveform():
    """It has learnt a sine, and a square wave is its open incident."""
    monitor = Monitor(rules={0: {"kind": "waveform"}})
    monitor.update_many(np.r_[vibration(0, 2500), vibration(2500, 4500, is_square=True)])
    return monitor


if __name__ == "__main__":
    for name in sys.argv[1:]:
        samples = {"plain": plain, "fixed": fixed, "empty": Monitor, "verdicts": with_verdicts}
        samples |= {"machine": with_a_baseline, "model": of_a_model, "waveform": of_a_waveform}
        saved = checkpoint.dumps(samples[name]())
        path(checkpoint.VERSION, name.removeprefix("plain")).write_bytes(lzma.compress(saved))
