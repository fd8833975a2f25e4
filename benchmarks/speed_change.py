"""Time a row of ChangeDetector through each interface, beside an ADWIN on each channel."""

import numpy as np
import pandas as pd
from river import drift

from benchmarks.common import arguments, compare, feed, print_table, row_times, settled
from benchmarks.streams import ar
from stream_dre import ChangeDetector

MODELS = {
    "uLSIF": ChangeDetector,
    "uLSIF, window × 10": lambda: ChangeDetector(window=20_480),
    "KLIEP": lambda: ChangeDetector("kliep"),
}


def beside_adwin(title, values):
    frame = pd.DataFrame(values, columns=list("abcdefgh"))
    rows = frame.to_dict("records")
    adwins = [(name, drift.ADWIN()) for name in frame]

    def update_adwins(row):
        for name, adwin in adwins:
            adwin.update(row[name])

    jobs = {"eight ADWINs": feed(rows, update_adwins)}
    for method in ("ulsif", "kliep"):
        named, numbered = (settled(ChangeDetector(method), data) for data in (frame, values))
        jobs[f"{method}: update_many(array)"] = feed([values], numbered.update_many)
        jobs[f"{method}: update_many(DataFrame)"] = feed([frame], named.update_many)
        jobs[f"{method}: update(dict)"] = feed(rows, named.update)
    compare(f"Changes, 8 channels of {title}", jobs, [len(values)] * len(jobs))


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
    quick = arguments(__doc__).parse_args().quick
    rng, count = np.random.default_rng(0), 20_000 if quick else 100_000
    beside_adwin("Gaussian noise", rng.standard_normal((count, 8)))
    beside_adwin("AR(0.9) noise", ar(rng, count, 8, 0.9))
    across_widths((8,) if quick else (1, 8, 64, 512))
