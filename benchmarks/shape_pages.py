"""Pages for a channel of the kind "waveform": on bearings, generated waves and labelled series.

`--choose` compares values of `NEW_SHAPE`, on generated waves of other periods than those reported.
"""

import itertools
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.common import arguments, compare, print_table
from benchmarks.shape_streams import cycles, labelled_series, quiet_streams
from stream_dre import Monitor
from stream_dre.shapes import comparison

PERIODS, CHOOSING_PERIODS = (5, 9.3, 18, 41.7, 100, 200, 500), (7, 12, 29.4, 64, 130.6, 240, 400)
NOISES = 0.03, 0.3  # of the wave's RMS
# Each has the shortest period at which the readings can show it.
HEALTHY = {"sine": 5, "square": 12, "sawtooth": 12, "pulse": 12, "press": 12, "heartbeat": 40}
CONDITIONS = {
    "steady": {},
    "jitter of 5%": {"jitter": 0.05},
    "speed swings by 15%": {"jitter": 0.01, "speed": 0.15},
    "amplitude swings by 30%": {"jitter": 0.01, "amplitude": 0.3},
}
FAULTS = (
    ("sine", "square"),
    ("square", "sine"),
    ("sine", "sawtooth"),
    ("sine", "sine with a harmonic"),
    ("sine", "clipped sine"),
    ("press", "press with a notch"),
    ("heartbeat", "heartbeat with a wide QRS"),
    ("heartbeat", "heartbeat with an inverted T"),
)
HEALTHY_ROWS, FAULTY_ROWS = 4000, 6000
SERIES_BASELINE = 1024
LEVELS = 0.1, 0.125, 0.15, 0.2, 0.25, 0.3


def watched(values, **settings):
    monitor = Monitor(rules={0: {"kind": "waveform"}}, **settings)
    return monitor.update_many(values[:, None])


def pages(values, **settings):
    events = watched(values, **settings).events
    return np.array([event.row for event in events if event.kind in ("incident", "worsened")], int)


def bearings(table):
    """One record, then another at the same RMS, joined at ten places."""
    lines = []
    for first, second in itertools.permutations(table, 2):
        delays, others = [], 0
        for join in range(2500, 25_001, 2500):
            found = pages(np.r_[table[first][:join], table[second][join : join + 5000]]) - join
            delays += found[found >= 0][:1].tolist()
            others += len(found) - (found >= 0).any()
        spread = np.quantile(delays, [0, 0.5, 1]).astype(int) if delays else "---"
        lines.append([first, second, len(delays), *spread, others])
    header = ["First", "Then", "Paged, of 10", "Soonest", "Median", "Latest", "Other pages"]
    print_table("Bearings: samples to the page", header, lines)


def healthy_waves(periods, rows, rng):
    """For each condition, its streams."""
    kinds = [(n, p, s) for n in HEALTHY for p in periods for s in NOISES if p >= HEALTHY[n]]
    for condition, changes in CONDITIONS.items():
        yield condition, [cycles(name, p, rows, noise, rng, **changes) for name, p, noise in kinds]


def false_pages(table, rows):
    rng = np.random.default_rng(1)
    groups = {
        f"the bearing {name}, from five starts": [
            table[name].to_numpy()[start:] for start in range(0, 10_000, 2000)
        ]
        for name in table
    }
    groups |= {n: group for n, group in quiet_streams(5 * rows, (), rng).items() if group}
    lines = []
    for name, group in itertools.chain(groups.items(), healthy_waves(PERIODS, rows, rng)):
        counts = [len(pages(values)) for values in group]
        lines.append([name, len(group), sum(map(len, group)), sum(counts), max(counts)])
    print_table("False pages", ["Streams", "Count", "Rows", "Pages", "Most in one"], lines)


def faulty_waves(periods, rng):
    """For each fault and period, a stream's pages, in rows from the start of its fault."""
    for (healthy, faulty), period, noise in itertools.product(FAULTS, periods, NOISES):
        if period >= max(HEALTHY[healthy], 9):
            parts = (healthy, HEALTHY_ROWS), (faulty, FAULTY_ROWS)
            values = np.hstack([cycles(name, period, n, noise, rng, 0.02) for name, n in parts])
            found = pages(values) - HEALTHY_ROWS
            yield f"{healthy} to {faulty}", period, noise, found[found >= 0]


def new_shapes():
    found = faulty_waves(PERIODS, np.random.default_rng(1))
    table = pd.DataFrame(found, columns=["Fault", "Period", "Noise", "pages"])
    table["delay"] = [rows[0] if len(rows) else np.nan for rows in table["pages"]]
    table["again"] = [len(rows[1:]) for rows in table["pages"]]
    for key in "Fault", "Period", "Noise":
        lines = [
            [name, len(own), own["delay"].count(), own["delay"].median(), own["again"].sum()]
            for name, own in table.groupby(key, sort=False)
        ]
        header = [key, "Streams", "Paged", "Median delay", "Further pages"]
        print_table("Generated faults", header, lines)


def series(data):
    """Each long segment, with its start as the baseline, and then each other long one."""
    chosen_on, left_out = labelled_series(data)
    pairs = paged = healthy_rows = false = 0
    for values, changes in chosen_on + left_out:
        segments = [part for part in np.split(values, changes) if len(part) >= SERIES_BASELINE]
        for first in segments:
            healthy_rows += len(first) - SERIES_BASELINE
            false += len(pages(first, baseline=SERIES_BASELINE))
        for first, second in itertools.permutations(segments, 2):
            found = pages(np.r_[first, second], baseline=SERIES_BASELINE)
            pairs, paged = pairs + 1, paged + (found >= len(first)).any()
    header = ["Pairs of segments", "New shapes paged", "Healthy rows judged", "False pages"]
    print_table("Labelled series", header, [[pairs, paged, healthy_rows, false]])


def speed(table):
    healthy = table["Normal"].to_numpy()
    faulty = np.r_[healthy[:3000], table["IR007"][3000:]]
    jobs = {
        "Without the rule": lambda: Monitor().update_many(healthy[:, None]),
        "A known shape": lambda: watched(healthy),
        "An open incident": lambda: watched(faulty),
    }
    compare("A monitor of one channel, in a batch", jobs, [len(healthy)] * len(jobs))


def choose(rows):
    lines = []
    for level in LEVELS:
        rng = np.random.default_rng(0)
        with mock.patch.object(comparison, "NEW_SHAPE", level):
            groups = healthy_waves(CHOOSING_PERIODS, rows, rng)
            false = [len(pages(values)) > 0 for _, group in groups for values in group]
            paged = [len(found) > 0 for *_, found in faulty_waves(CHOOSING_PERIODS, rng)]
        lines.append([level, np.mean(false), np.mean(paged)])
    header = ["Level", "Healthy streams that page", "Faults that page"]
    print_table("The mean log ratio that pages", header, lines)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--choose", action="store_true", help="compare levels instead")
    options = parser.parse_args()
    rows = 4000 if options.quick else 20_000
    if options.choose:
        return choose(rows)
    table = pd.read_csv(options.data / "shapes" / "bearings.csv.gz")
    table /= np.sqrt((table**2).mean())
    bearings(table)
    false_pages(table, rows)
    new_shapes()
    series(options.data)
    speed(table)


if __name__ == "__main__":
    main()
