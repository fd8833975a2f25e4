"""How soon changes are found, how well they are dated, and whether the right channel is named."""

import numpy as np

from benchmarks.change_peers import adwin, ours, timer
from benchmarks.common import arguments, print_table
from benchmarks.streams import BEFORE, CHANGES, DEPENDENT_CHANGES, delays
from stream_dre import ChangeDetector

INTERVAL = 10_000
OURS = [ours(method=method, false_alarm_interval=INTERVAL) for method in ("ulsif", "kliep")]


def located(make, runs):
    """The median error of the start, the share that ranks channel 0 first, and events a change."""
    found = []
    for seed in range(runs):
        values = make(np.random.default_rng(seed))
        changes = ChangeDetector(false_alarm_interval=INTERVAL).update_many(values).changes
        if changes and changes[0].detected_at >= BEFORE:
            found.append(changes)
    return (
        float(np.median([abs(changes[0].started_at - BEFORE) for changes in found])),
        float(np.mean([changes[0].channels[0] == 0 for changes in found])),
        float(np.mean([len(changes) for changes in found])),
    )


def main():
    runs = 20 if arguments(__doc__).parse_args().quick else 100
    detectors = [*OURS, adwin, timer(INTERVAL)]
    table = [
        [name, *(float(np.mean(delays(alarms, make, runs))) for alarms in detectors)]
        for name, make in CHANGES.items()
    ]
    means = np.exp(np.log([row[1:] for row in table]).mean(axis=0))
    header = ["Change (channels)", "uLSIF", "KLIEP", "ADWIN", "Blind timer"]
    print_table("Mean delay in rows", header, [*table, ["geometric mean", *means.tolist()]])

    table = [
        [name, limit, *(float(np.mean(np.array(delays(a, make, runs)) <= limit)) for a in OURS)]
        for name, (make, limit) in DEPENDENT_CHANGES.items()
    ]
    print_table("Share found in time", ["Change (channels)", "Rows", "uLSIF", "KLIEP"], table)

    makers = {name: make for name, make in CHANGES.items() if not name.startswith(("all", "corr"))}
    makers |= {name: make for name, (make, _) in DEPENDENT_CHANGES.items()}
    header = ["Change (channels)", "Median error of the start", "Right channel first", "Events"]
    print_table("Start and channel", header, [[n, *located(m, runs)] for n, m in makers.items()])


if __name__ == "__main__":
    main()
