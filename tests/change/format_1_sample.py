"""The stream behind format-1.npz. Run this file with release 0.1 installed to write it again."""

from pathlib import Path

import numpy as np

from stream_dre import ChangeDetector

PATH = Path(__file__).with_name("format-1.npz")
SETTINGS = {"reference": "fixed", "window": 512}
STORED = 3000


def stream():
    """A level that drifts, two channels that move together, a cycle and a constant."""
    rows = np.random.default_rng(0).standard_normal((9000, 5))
    rows[:, 0] += np.maximum(np.arange(9000) - 2600, 0) / 3000
    rows[:, 2] += 2 * rows[:, 1]
    rows[:, 3] += 5 * np.sin(2 * np.pi * np.arange(9000) / 80)
    rows[:, 4] = 7
    return rows


if __name__ == "__main__":
    detector = ChangeDetector(**SETTINGS)
    assert not detector.update_many(stream()[:STORED]).changes
    np.savez_compressed(PATH, **detector._dump()["engine"])
