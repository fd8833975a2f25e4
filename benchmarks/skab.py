"""Event F1 on the SKAB pump recordings (Katser and Kozitsin), and alarms on the healthy run."""

import numpy as np
import pandas as pd

from benchmarks.change_peers import adwin, ours, page_hinkley, timer
from benchmarks.common import arguments, print_table
from stream_dre import Monitor

UNCOUNTED, SAME_EVENT_SECONDS, GRACE_SECONDS = 400, 120, 60


def read(path):
    frame = pd.read_csv(path, sep=";", parse_dates=["datetime"])
    seconds = (frame["datetime"] - frame["datetime"][0]).dt.total_seconds().to_numpy()
    return frame.iloc[:, 1:9].to_numpy(), seconds, np.flatnonzero(frame.get("changepoint", []))


def judge(alarms, seconds, labels):
    """Hits, false alarms and misses. An event excuses as many alarms as it has labels."""
    alarms = seconds[[row for row in alarms if row >= UNCOUNTED]]
    labels = seconds[labels[labels >= UNCOUNTED]]
    events = np.split(labels, np.flatnonzero(np.diff(labels) > SAME_EVENT_SECONDS) + 1)
    excused = [
        min(len(event), ((alarms >= event[0]) & (alarms <= event[-1] + GRACE_SECONDS)).sum())
        for event in events
        if len(event)
    ]
    return np.count_nonzero(excused), len(alarms) - sum(excused), excused.count(0)


def with_times(values, seconds):
    events = Monitor().update_many(values, times=seconds).events
    return [event.row for event in events if event.kind == "change"]


def without_times(alarms):
    return lambda values, seconds: alarms(values)


def main():
    data = arguments(__doc__).parse_args().data
    files = [read(path) for path in sorted((data / "skab").glob("*.csv"))]
    healthy = read(data / "skab-anomaly-free.csv")[:2]
    detectors = {
        "uLSIF": without_times(ours()),
        "uLSIF in a Monitor, with timestamps": with_times,
        "KLIEP": without_times(ours(method="kliep")),
        "ADWIN": without_times(adwin),
        "Page-Hinkley": without_times(page_hinkley),
        "Blind timer, every 200 rows": without_times(timer(200)),
    }
    table = []
    for name, alarms in detectors.items():
        hits, false, missed = np.sum([judge(alarms(x, t), t, y) for x, t, y in files], axis=0)
        f1 = float(2 * hits / (2 * hits + false + missed))
        table.append([name, f1, hits, false, missed, len(alarms(*healthy))])
    header = ["Detector", "F1", "Hits", "False", "Missed", "Alarms on the healthy run"]
    print_table(f"SKAB, {len(files)} files", header, table)


if __name__ == "__main__":
    main()
