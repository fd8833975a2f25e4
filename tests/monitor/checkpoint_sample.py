"""Write the sample of the present format: `python -m tests.monitor.checkpoint_sample`.

The sample of a released format is never written again: it is the proof that old state opens.
"""

import lzma
from pathlib import Path

import numpy as np

from stream_dre import Monitor, checkpoint

NAMES = ("flow", "pressure", "lab")
SAVED_ROWS = 1500
STEP_AT = 1600


def path(version):
    return Path(__file__).with_name(f"checkpoint-v{version}.xz")


def stream():
    # The legacy generator is the one whose numbers NumPy promises to keep.
    table = np.random.RandomState(0).normal(size=(1800, 3)).round(2)
    table[STEP_AT:, 1] += 4
    table[:, 2] = np.where(np.arange(1800) % 10, np.nan, 2 * table[:, 0])
    return table, 1_700_000_000.0 + np.arange(1800)


if __name__ == "__main__":
    table, times = stream()
    monitor = Monitor(false_alarm_interval=50_000, target="lab", label_wait=100)
    monitor.update_many(table[:SAVED_ROWS], NAMES, times[:SAVED_ROWS], now=1_700_001_500.0)
    monitor.reject("malformed", 2, now=1_700_001_500.0)
    path(checkpoint.VERSION).write_bytes(lzma.compress(checkpoint.dumps(monitor)))
