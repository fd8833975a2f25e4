"""Run with release 0.1 on the path, this writes the sample that test_stored_state.py opens."""

import lzma
from pathlib import Path

import numpy as np

from stream_dre import Monitor, checkpoint

SAMPLE = Path(__file__).with_name("format-1.xz")
NAMES, LABELLED, SAVED, START = ("a", "b", "lab"), 400, 440, 1.7e9


def stream():
    # The legacy generator is the one whose numbers NumPy promises to keep.
    a, b = np.random.RandomState(0).uniform(-2, 2, (1500, 2)).round(1).T
    return np.c_[a, b, 3 * a + b**2], START + np.arange(1500)


def saved_monitor():
    """Its last 40 rows have no label, but for one that came late."""
    (table, times), monitor = stream(), Monitor(target="lab", label_wait=30)
    late = table[420, 2]
    table[LABELLED:, 2] = np.nan
    monitor.update_many(table[:SAVED], NAMES, times[:SAVED])
    monitor.label(late, row=420)
    return monitor


if __name__ == "__main__":
    monitor, (table, times) = saved_monitor(), stream()
    SAMPLE.write_bytes(lzma.compress(checkpoint.dumps(monitor)))
    later = slice(SAVED, SAVED + 50)
    errors = monitor.update_many(table[later], NAMES, times[later]).predictions - table[later, 2]
    print("The error on the next 50 rows:", np.sqrt(np.mean(errors**2)))
