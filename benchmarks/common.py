"""What the benchmarks share: their arguments, their clock and their tables."""

import argparse
import time
from pathlib import Path

import numpy as np


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, nargs="?", help="folder with skab/, nab/, outlier/, ...")
    parser.add_argument("--quick", action="store_true", help="fewer rows and runs")
    return parser


def fastest(jobs, repeats=5):
    """Each job's least processor time in seconds. Jobs take turns, so all meet the same load."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            best[name] = min(best[name], time.process_time() - start)
    return best


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = [
            (f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}")
            if isinstance(cell, float)
            else str(cell)
            for cell in row
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


def settled(model, data):
    model.update_many(data)
    return model


def feed(rows, *calls):
    def job():
        for row in rows:
            for call in calls:
                call(row)

    return job


def compare(title, jobs, rows):
    """Each job beside the first, which is the peer. `rows` says how many rows each one does."""
    times = [1e6 * seconds / n for seconds, n in zip(fastest(jobs).values(), rows, strict=True)]
    table = [[name, each, times[0] / each] for name, each in zip(jobs, times, strict=True)]
    print_table(title, ["Call", "µs a row", "Times as fast"], table)


def row_times(make, values, settling):
    """Each row's least time in three equal runs, which leaves out what the machine adds."""
    runs = np.empty((3, len(values) - settling))
    for run in runs:
        update = settled(make(), values[:settling]).update
        for place, row in enumerate(values[settling:]):
            start = time.perf_counter()
            update(row)
            run[place] = time.perf_counter() - start
    return 1e6 * runs.min(axis=0)
