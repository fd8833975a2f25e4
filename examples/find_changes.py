"""Watch three autocorrelated sensors, one of which gets noisier at row 3,000."""

import numpy as np

from stream_dre import ChangeDetector

rng = np.random.default_rng(0)
detector = ChangeDetector()
state = np.zeros(3)
for row in range(4000):
    state = 0.9 * state + rng.normal(size=3) * [1, 3 if row >= 3000 else 1, 1]
    detector.update({"flow": 120 + state[0], "vibration": state[1], "current": 2 + state[2] / 50})
    if detector.drift_detected:
        change = detector.last_change
        print(f"row {row}: {', '.join(change.channels)} changed at row {change.started_at}")
