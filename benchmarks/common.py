"""What the benchmarks share: their arguments, their clock and their tables."""

import argparse
import time
from pathlib import Path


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
