"""How often clean rows are flagged, and how often a spike is found and its channel blamed."""

import itertools

import numpy as np

from benchmarks.common import arguments, print_table
from benchmarks.outlier_habits import MONDAY
from benchmarks.streams import MORE_QUIET, QUIET, ar, normal, sine
from stream_dre import OutlierDetector

SETTLING = 3000
SETTINGS = [("ulsif", 0.01), ("ulsif", 0.001), ("ulsif", 0.0001), ("kliep", 0.001)]

# Each with the deviation of its first channel's unpredictable part.
SPIKED = {
    "Gaussian (1)": (normal(1), 1.0),
    "Gaussian (8)": (normal(8), 1.0),
    "Gaussian (64)": (normal(64), 1.0),
    "AR(0.99) (4)": (lambda rng, rows: ar(rng, rows, 4, 0.99), np.sqrt(1 - 0.99**2)),
    "sine, period 288 (1)": (sine, 1.0),
}


PERIODS, AMPLITUDES = (24, 50, 97.3, 288, 700, 1440), (1, 3, 10, 30, 100)


def flagged(values, method="ulsif", rate=0.001, times=None):
    detector = OutlierDetector(method, rate)
    return detector.update_many(values, times).scores > detector.threshold


def clean_rates(make, rows):
    values = make(np.random.default_rng(0), SETTLING + rows)
    settled = [flagged(values, method, rate)[SETTLING:].mean() / rate for method, rate in SETTINGS]
    early = [flagged(make(np.random.default_rng(seed), SETTLING)).mean() for seed in range(10)]
    return [f"{ratio:.1f}" for ratio in (*settled, np.mean(early) / 0.001)]


def spikes_blamed(make, deviation, size):
    rng, hits = np.random.default_rng(0), []
    for _ in range(4):
        values, rows = make(rng, 11_000), np.arange(1000, 11_000, 400)
        values[rows, 0] += size * deviation * rng.choice([-1, 1], len(rows))
        blamed = {o.row: o.channels[0] for o in OutlierDetector().update_many(values).outliers}
        hits += [blamed.get(row) == 0 for row in rows]
    return f"{np.mean(hits):.0%}"


def on_waves(period, amplitude, is_timed, runs):
    """The share flagged of spikes of five deviations, and a clean run's flags over the promise.

    With times, the wave's period is a day.
    """
    hits, clean = [], []
    times = MONDAY + np.arange(11_000) * 86_400 / period if is_timed else None
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        values = sine(rng, 11_000, period, amplitude)
        clean.append(flagged(values, times=times)[1000:].mean() / 0.001)
        rows = np.arange(1000, 11_000, 400) + rng.integers(0, 100, 25)
        values[rows, 0] += 5 * rng.choice([-1, 1], len(rows))
        hits.append(flagged(values, times=times)[rows].mean())
    return np.mean(hits), np.mean(clean)


def print_waves(runs):
    table = []
    for is_timed, period in itertools.product((False, True), PERIODS):
        hits, clean = np.transpose([on_waves(period, a, is_timed, runs) for a in AMPLITUDES])
        table.append([period, "yes" if is_timed else "no", *hits, hits.mean(), clean.mean()])
    table.append(["**mean**", "", *np.mean([row[2:] for row in table], axis=0)])
    print_table(
        "Spikes of five deviations flagged on noisy sines, by amplitude in deviations",
        ["Period", "Times", *AMPLITUDES, "Mean", "Clean flags over those promised"],
        table,
    )


def main():
    quick = arguments(__doc__).parse_args().quick
    rows = 30_000 if quick else 300_000
    print_table(
        f"Flags over those promised, in {rows:,} clean rows",
        ["Stream (channels)", *(f"{m}, {rate:g}" for m, rate in SETTINGS), "first 3,000 rows"],
        [[name, *clean_rates(make, rows)] for name, make in (QUIET | MORE_QUIET).items()],
    )
    sizes = (4, 5, 6, 8)
    print_table(
        "Spikes flagged with the right channel first",
        ["Stream (channels)", *(f"{size} deviations" for size in sizes)],
        [[name, *(spikes_blamed(*kind, size) for size in sizes)] for name, kind in SPIKED.items()],
    )
    print_waves(2 if quick else 8)


if __name__ == "__main__":
    main()
