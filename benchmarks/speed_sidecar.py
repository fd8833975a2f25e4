"""From JSON Lines to metrics: the sidecar beside a hand-written river loop, and its memory."""

import functools
import json
import time

from prometheus_client import CollectorRegistry, Counter, Gauge
from river import anomaly, drift

from benchmarks.common import arguments, print_table
from benchmarks.sidecar_load import BLOCK_ROWS, CHANNELS, Rows, sidecar


def river_loop(lines):
    """What one would write without the sidecar. Returns the same figures as `Measured.timed`."""
    registry = CollectorRegistry()
    samples = Counter("samples", "Rows.", registry=registry)
    changes = Counter("changes", "Changes.", registry=registry)
    score = Gauge("outlier_score", "Latest score.", registry=registry)
    detectors = {name: drift.ADWIN() for name in CHANNELS}
    trees = anomaly.HalfSpaceTrees(limits=dict.fromkeys(CHANNELS, (25, 75)), seed=0)

    def watch(lines):
        for line in lines:
            row = json.loads(line)
            del row["time"]
            for name, detector in detectors.items():
                detector.update(row[name])
                if detector.drift_detected:
                    changes.inc()
            score.set(trees.score_one(row))
            trees.learn_one(row)
            samples.inc()

    watch(lines[:1000])
    started, used = time.perf_counter(), time.process_time()
    watch(lines)
    seconds, used = time.perf_counter() - started, time.process_time() - used
    return len(lines) / seconds, 1e6 * used / len(lines)


def piped_beside_the_loop(count, turns=5):
    """The best of several turns each, so that all three meet the same load."""
    rows, loop, in_memory, storing = Rows(), [], [], []
    with sidecar("--stdin") as first, sidecar("--stdin", stores=True) as second:
        for _ in range(turns):
            lines = rows.take(count // 2)
            loop.append(river_loop(lines.splitlines()[: count // 20]))
            for served, figures in ((first, in_memory), (second, storing)):
                figures.append(served.timed(functools.partial(served.pipe, lines)))
    return max(loop), max(in_memory), max(storing)


def posted(count, stores):
    rows = Rows()
    with sidecar(stores=stores) as served:
        served.post_each("/v1/streams/pump", [rows.take(BLOCK_ROWS)])
        bodies = [rows.take(1000) for _ in range(count // 2000)]
        return served.timed(functools.partial(served.post_each, "/v1/streams/pump", bodies))


def speed(count):
    peer, *piped = piped_beside_the_loop(count)
    table = [["river loop", "", *peer, 1.0]]
    for stores in (False, True):
        rates = {"standard input": piped[stores], "HTTP, 1,000 a request": posted(count, stores)}
        for title, figures in rates.items():
            table.append([title, "yes" if stores else "no", *figures, figures[0] / peer[0]])
    header = ["Input", "State", "Rows a second", "Processor µs a row", "Times the loop"]
    print_table("JSON Lines of 8 channels, to metrics", header, table)


def memory(count):
    rows, table = Rows(), []
    with sidecar("--stdin", stores=True) as served:
        for mark in (count // 10, count // 2, count):
            while served.sent < mark:
                served.pipe(rows.take(BLOCK_ROWS))
            served.catch_up()
            on_disk = sum(path.stat().st_size for path in served.folder.iterdir())
            table.append([f"{mark:,}", served.memory() / 1e6, on_disk / 1e6])
    print_table("One stream, for long", ["Rows", "Resident MB", "State folder MB"], table)


if __name__ == "__main__":
    quick = arguments(__doc__).parse_args().quick
    speed(200_000 if quick else 500_000)
    memory(1_000_000 if quick else 10_000_000)
