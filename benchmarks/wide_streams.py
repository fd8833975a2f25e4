"""Streams of many channels: quiet starts, an embedding that moves, and a far pair's relation."""

import numpy as np

from benchmarks.change_peers import adwin, ours
from benchmarks.common import arguments, print_table

WITHIN, AFTER = 200, 400


def embedding(rng, start, rank=0):
    """256 channels, of which `rank` factors give half the variance, that move two deviations."""
    rows = rng.standard_normal((start + AFTER, 256))
    if rank:
        rows += rng.standard_normal((len(rows), rank)) @ rng.normal(0, rank**-0.5, (rank, 256))
    direction = rng.standard_normal(256)
    rows[start:] += 2 * rows.std() * direction / np.linalg.norm(direction)
    return rows


def relation(rng, start, before, after):
    """Sixty channels, of which the third and the third from last are correlated."""
    rows = rng.standard_normal((start + AFTER, 60))
    correlation = np.repeat([before, after], [start, AFTER])
    rows[:, 57] = correlation * rows[:, 2] + np.sqrt(1 - correlation**2) * rows[:, 57]
    return rows


CHANGES = {
    "embedding, at row 500": (embedding, 500),
    "embedding, at row 1,000": (embedding, 1000),
    "correlated embedding, at row 1,200": (embedding, 1200, 30),
    "correlation 0.8 to -0.8": (relation, 1200, 0.8, -0.8),
    "correlation 0.8 to 0": (relation, 1200, 0.8, 0),
    "correlation 0 to 0.8": (relation, 1200, 0, 0.8),
}


def outcome(alarms, runs, make, start, *settings):
    found = [alarms(make(np.random.default_rng(seed), start, *settings)) for seed in range(runs)]
    in_time = [any(0 <= row - start < WITHIN for row in rows) for rows in found]
    return float(np.mean(in_time)), float(np.mean([len(rows) for rows in found]))


def main():
    runs = 5 if arguments(__doc__).parse_args().quick else 20
    starts = (np.random.default_rng(seed).standard_normal((1000, 700)) for seed in range(5 * runs))
    row = [5 * runs, sum(len(ours()(start)) for start in starts), runs / 20]
    print_table("700 quiet channels, 1,000 rows", ["Starts", "Changes", "Promised"], [row])
    table = [
        [name, *outcome(ours(), runs, *case), *outcome(adwin, runs, *case)]
        for name, case in CHANGES.items()
    ]
    header = ["Change", "uLSIF", "Its alarms a run", "ADWINs", "Their alarms a run"]
    print_table(f"Share found within {WITHIN} rows", header, table)


if __name__ == "__main__":
    main()
