"""Alarms on streams that never change."""

import numpy as np

from benchmarks.change_peers import adwin, ours
from benchmarks.common import arguments, print_table
from benchmarks.streams import MORE_QUIET, QUIET
from stream_dre import ChangeDetector

UNCOUNTED = 3000
METHODS = ("ulsif", "kliep")


def count(alarms, values):
    return sum(row >= UNCOUNTED for row in alarms(values))


def by_kind(rows):
    detectors = [*(ours(method=m, false_alarm_interval=10_000) for m in METHODS), adwin]
    table = []
    for name, make in (QUIET | MORE_QUIET).items():
        values = make(np.random.default_rng(2027), UNCOUNTED + rows)
        starts = [make(np.random.default_rng(seed), UNCOUNTED) for seed in range(20)]
        early = float(np.mean([len(ours()(start)) for start in starts]))
        table.append([name, *(count(alarms, values) for alarms in detectors), early])
    header = ["Stream (channels)", "uLSIF", "KLIEP", "ADWIN", "Cold start"]
    print_table(f"Alarms in {rows:,} rows, {rows // 10_000} promised", header, table)


def by_interval(intervals):
    table = []
    for name in ("Gaussian (1)", "Gaussian (8)", "AR(0.9) (4)"):
        for method in METHODS:
            counts = []
            for interval in intervals:
                rng = np.random.default_rng(interval)
                detector = ChangeDetector(method=method, false_alarm_interval=interval)
                # In pieces, to bound memory. A joint in the AR stream may cost an alarm.
                piece = min(30 * interval, 3_000_000)
                pieces = (QUIET[name](rng, piece) for _ in range(30 * interval // piece))
                counts.append(sum(len(detector.update_many(rows).changes) for rows in pieces))
            table.append([name, method, *counts])
    header = ["Stream (channels)", "Method", *(f"{interval:,}" for interval in intervals)]
    print_table("Alarms in 30 intervals, by `false_alarm_interval`", header, table)


if __name__ == "__main__":
    quick = arguments(__doc__).parse_args().quick
    by_kind(30_000 if quick else 300_000)
    by_interval([1000, 10_000] if quick else [1000, 10_000, 100_000, 1_000_000])
