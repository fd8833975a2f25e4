"""Flag three faults on a simulated pump, two of which no fixed limit could catch."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from stream_dre import OutlierDetector

random = np.random.default_rng(0)
rows = 5000
flow = random.normal(30, 2, rows)
pump = pd.DataFrame(
    {
        "flow": flow,
        "current": 0.1 * flow + random.normal(0, 0.01, rows),
        "temperature": 70 + lfilter([1], [1, -0.99], random.normal(0, 0.1, rows)),
        "vibration": random.normal(2, 0.1, rows),
    }
)
pump.loc[2000, "vibration"] = 3.5
pump.loc[3000, ["flow", "current"]] = 27, 3.3  # each is ordinary, but not the two together
pump.loc[4000, "temperature"] += 1  # within its range, but ten times its usual step
faults = {2000: "a spike", 3000: "a broken relation", 4000: "a jump out of context"}

detector = OutlierDetector(false_flag_rate=0.0001)
for outlier in detector.update_many(pump).outliers:
    channels, cause = ", ".join(outlier.channels), faults.get(outlier.row, "a false flag")
    print(f"row {outlier.row}: score {outlier.score:.1f}, blame {channels} ({cause})")
