"""Flags at the times when a stream does its habitual things, after a week to learn them."""

import numpy as np

from benchmarks.common import arguments, print_table
from stream_dre import OutlierDetector

MONDAY = 1_704_067_200
RATE = 0.001


def idle_at_night(rng, hours):
    """Three measures of a shop that opens at 08:00. The mornings are its first hour."""
    is_open = (hours % 24 >= 8) & (hours % 24 < 18)
    load = is_open[:, None] * (50 + 5 * rng.standard_normal((len(hours), 3)))
    return load + 0.1 * rng.standard_normal(load.shape), is_open & (hours % 24 < 9)


def requests(rng, hours):
    """Counts that rise from 06:00, and are 0 at night."""
    level = 200 * np.maximum(np.sin(np.pi * (hours % 24 - 6) / 14), 0) * (hours % 24 < 20)
    return rng.poisson(level)[:, None].astype(float), (hours % 24 >= 6) & (hours % 24 < 9)


def nightly_job(rng, hours):
    """A load with a half-hour job at 02:00."""
    is_running = (hours % 24 >= 2) & (hours % 24 < 2.5)
    size = len(hours)
    load = 20 + rng.standard_normal(size) + is_running * (60 + 4 * rng.standard_normal(size))
    return load[:, None], (hours % 24 >= 2) & (hours % 24 < 3)


def late_job(rng, hours):
    """The same on two channels, with a start that varies by ten minutes either way."""
    since = (
        hours % 24
        - 2
        - rng.uniform(-1 / 6, 1 / 6, int(hours[-1] / 24) + 1)[(hours // 24).astype(int)]
    )
    is_running = ((since >= 0) & (since < 0.5))[:, None]
    noise = rng.standard_normal((len(hours), 2))
    return 20 + noise + is_running * (60 + 3 * noise), (hours % 24 >= 1.75) & (hours % 24 < 3)


HABITS = {
    "idle at night (3)": idle_at_night,
    "requests by day (1)": requests,
    "nightly job (1)": nightly_job,
    "nightly job, starting unevenly (2)": late_job,
}


def flag_ratios(make, minutes, is_timed, runs, days=28):
    """Flags over those promised from the eighth day on: during the habit, and in all."""
    hours = np.arange(days * 1440 // minutes) * minutes / 60
    during, overall, is_late = [], [], hours >= 7 * 24
    for seed in range(runs):
        values, is_habit = make(np.random.default_rng(seed), hours)
        detector = OutlierDetector(false_flag_rate=RATE)
        scores = detector.update_many(values, MONDAY + 3600 * hours if is_timed else None).scores
        during.append((scores[is_late & is_habit] > detector.threshold).mean())
        overall.append((scores[is_late] > detector.threshold).mean())
    return np.mean(during) / RATE, np.mean(overall) / RATE


def spikes_flagged(make, minutes, runs, days=14):
    """The share flagged of spikes of ten local deviations, one a run, on the last afternoon."""
    hours, hits = np.arange(days * 1440 // minutes) * minutes / 60, []
    for seed in range(runs):
        values, row = make(np.random.default_rng(seed), hours)[0], len(hours) - 600 // minutes
        values[row, 0] += 10 * np.diff(values[row - 12 : row + 12, 0]).std() / np.sqrt(2)
        scores = OutlierDetector().update_many(values, MONDAY + 3600 * hours).scores
        hits.append(scores[row] > 3)
    return np.mean(hits)


def main():
    runs = 4 if arguments(__doc__).parse_args().quick else 20
    rows = [
        [name, minutes]
        + [f"{x:.1f}" for timed in (True, False) for x in flag_ratios(make, minutes, timed, runs)]
        + [f"{spikes_flagged(make, minutes, runs):.0%}"]
        for name, make in HABITS.items()
        for minutes in (1, 5)
    ]
    header = ["With times: the habit", "all rows", "Without times: the habit", "all rows"]
    header.append("Spikes flagged")
    print_table("Flags over those promised", ["Stream (channels)", "Minutes a row", *header], rows)


if __name__ == "__main__":
    main()
