"""ChangeDetector on real files beside an ADWIN on each channel, and its slowest rows."""

import numpy as np

from benchmarks import labelled
from benchmarks.change_peers import feed_adwins
from benchmarks.common import arguments, fastest, print_table, row_times
from benchmarks.streams import ar
from stream_dre import ChangeDetector

MODELS = {
    "uLSIF": ChangeDetector,
    "uLSIF, window × 10": lambda: ChangeDetector(window=20_480),
    "KLIEP": lambda: ChangeDetector("kliep"),
}


def real_streams(data):
    for prefix in ("smd", "asd"):
        yield from ((each.name, each.rows) for each in labelled.field(data, prefix))
    table, _ = labelled.read(data / "skab-anomaly-free.csv", ";")
    yield "SKAB's healthy run", np.array(table, float, order="C")
    yield from ((name, labelled.routine(data, name).rows) for name in ("office", "transformer"))


def beside_adwins(name, values):
    """Each job starts afresh, so warm-up, refits and alarms are paid for."""
    names = [f"c{number:02}" for number in range(values.shape[1])]
    dicts = [dict(zip(names, row, strict=True)) for row in values.tolist()]

    def by_dict():
        detector, alarms = ChangeDetector(), 0
        for row in dicts:
            detector.update(row)
            alarms += detector.drift_detected

    jobs = {
        "peer": lambda: feed_adwins(names, dicts),
        "batch": lambda: ChangeDetector().update_many(values),
        "dict": by_dict,
        "kliep": lambda: ChangeDetector("kliep").update_many(values),
    }
    peer, *others = fastest(jobs, repeats=3).values()
    return [f"{name} ({len(names)})", 1e9 * peer / values.size, *(peer / each for each in others)]


def across_widths(widths):
    table = []
    for name, make in MODELS.items():
        for width in widths:
            # Long enough to hold a refit of a full window.
            settling = 2 * make().window
            values = ar(np.random.default_rng(width), 3 * settling + 1000, width, 0.9)
            if width * len(values) < 2e7:
                times = row_times(make, values, settling)
                table.append([name, width, times.mean(), np.quantile(times, 0.999), times.max()])
    header = ["Model", "Channels", "Mean", "99.9th percentile", "Worst"]
    print_table("µs for `ChangeDetector.update` of one array row", header, table)


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    streams = [("Gaussian", np.random.default_rng(0).standard_normal((50_000, 8)))]
    streams += real_streams(options.data) if options.data else []
    table = [
        beside_adwins(name, rows[: 10_000 if options.quick else None]) for name, rows in streams
    ]
    header = ["Stream (channels)", "ADWIN, ns a reading", "update_many", "By dict", "KLIEP's batch"]
    print_table("Times as fast as ADWINs", header, table)
    across_widths((8,) if options.quick else (1, 8, 64, 512))
