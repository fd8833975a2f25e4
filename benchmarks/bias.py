"""Whether a soft sensor's labels, made 30% larger, page as a bias, and real labels do not."""

import pickle

import numpy as np

from benchmarks.common import arguments, print_table
from benchmarks.late_labels import read_files
from stream_dre import Monitor

FACTOR, FIRST, WITHIN, TRIALS = 1.3, 1000, 1000, 6


def bias_events(monitor, X, y):
    events = monitor.update_many(np.column_stack([y, X])).events
    return [event for event in events if event.kind == "incident" and event.channels == (0,)]


def measure(X, y):
    monitor, false_pages, delays, done = Monitor(target=0), 0, [], 0
    for start in np.linspace(FIRST, len(y) - WITHIN, TRIALS).astype(int):
        false_pages += len(bias_events(monitor, X[done:start], y[done:start]))
        rows, done = slice(start, start + WITHIN), start
        found = bias_events(pickle.loads(pickle.dumps(monitor)), X[rows], FACTOR * y[rows])
        delays += [event.row - start for event in found[:1]]
    false_pages += len(bias_events(monitor, X[done:], y[done:]))
    return len(y), false_pages, f"{len(delays)} of {TRIALS}", np.median(delays) if delays else "-"


def main():
    files = read_files(arguments(__doc__), rows=None)
    table = [[name, *measure(X, y)] for name, (X, y) in files.items()]
    header = ["file", "rows", "pages as it is", "paged within 1,000 labels", "median delay"]
    print_table("A bias of 30% in the label", header, table)


if __name__ == "__main__":
    main()
